"""Tables as ASCII LaTeX, to `\\input` into a document that loads booktabs, amssymb and graphicx."""

from pllbench.names import folder_name
from pllbench.reporting.builders import build_tables
from pllbench.reporting.report import Report
from pllbench.reporting.table import Entry, Table
from pllbench.reporting.writers.latex_text import escape

PREAMBLE_HINT = r"% Needs \usepackage{booktabs,amssymb,graphicx}"
# LaTeX measures a caption as one line, and stops at a line of 16,384 pt.
LONGEST_CAPTION = 2000
MOST_FULL_SIZE_ROWS = 24  # More would not fit on a page with their caption.


def write_latex(report: Report) -> str:
    prefix = f"tab:{folder_name(report.experiment.name)}"
    tables = (_table(table, f"{prefix}:{table.key}") for table in build_tables(report))
    return "\n\n".join([PREAMBLE_HINT, *tables]) + "\n"


def _table(table: Table, label: str) -> str:
    title = escape(table.title)
    caption, overflow = f"{title}.", [*map(escape, table.caption)]
    while overflow and len(caption) + len(overflow[0]) < LONGEST_CAPTION:
        caption += f" {overflow.pop(0)}"
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption[{{{title}}}]{{{caption}}}",
        rf"\label{{{label}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        *[r"\footnotesize\renewcommand{\arraystretch}{0.9}%"] * (sum(map(len, table.sections)) > MOST_FULL_SIZE_ROWS),
        rf"\begin{{tabular}}{{{''.join(column.align[0] for column in table.columns)}}}",
        r"\toprule",
        _row([Entry(column.heading) for column in table.columns]),
    ]
    for section in table.sections:
        lines += [r"\midrule", *map(_row, section)]
    lines += [r"\bottomrule", r"\end{tabular}}"]
    if notes := [*overflow, *map(escape, table.notes)]:
        lines += [r"\par\smallskip{\footnotesize\raggedright", *(rf"{note}\par" for note in notes), "}"]
    return "\n".join([*lines, r"\end{table}"])


def _row(entries: list[Entry]) -> str:
    return " & ".join(map(_entry, entries)) + r" \\"


def _entry(entry: Entry) -> str:
    text = rf"\textbf{{{escape(entry.text)}}}" if entry.bold else escape(entry.text)
    return rf"{text}\,{escape(entry.marks)}" if entry.marks else text
