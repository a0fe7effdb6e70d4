"""The LaTeX of a bundle: a section to paste, and a document around it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pllbench.names import folder_name
from pllbench.reporting.bundle.bibliography import Reference, dataset_reference, method_reference
from pllbench.reporting.phrases import listed, row_name
from pllbench.reporting.report import Report
from pllbench.reporting.setup import compared, opening, setup_sentences
from pllbench.reporting.writers.latex import latex_files, latex_tables
from pllbench.reporting.writers.latex_text import escape
from pllbench.reporting.writers.pages import COLUMN_WIDTH

POINTS_PER_INCH = 72
DOCUMENT = r"""% pllbench bundle rewrites this folder's files. Copy what you edit.
% Compile with: pdflatex main; bibtex main; pdflatex main; pdflatex main
\documentclass{article}
\usepackage[margin=1in]{geometry}
\usepackage{booktabs,amssymb,graphicx}
\extrafloats{400}
\begin{document}
\input{section}
\clearpage
"""
BIBLIOGRAPHY = "\\bibliographystyle{plain}\n\\bibliography{references}\n"


class Illustration(NamedTuple):
    stem: str
    pdf: bytes
    caption: str
    notes: str
    inches: float


def manuscript(
    report: Report, figures: Sequence[Illustration], notify: Callable[[str], None]
) -> dict[str, str | bytes]:
    methods = {row_name(score): method_reference(score.cell) for score in compared(report)}
    datasets = {
        facts.title: dataset_reference(facts)
        for facts in map(report.experiment.datasets.__getitem__, report.shown_datasets())
    }
    if uncited := [title for title, reference in [*methods.items(), *datasets.items()] if reference is None]:
        notify(f"references.bib has no entry for {listed(uncited)}.")
    entries = dict.fromkeys(reference.entry for reference in [*methods.values(), *datasets.values()] if reference)
    first = opening(_cited(report, methods), _cited(report, datasets))
    rest = (escape(sentence, report.latex_titles) for sentence in setup_sentences(report))
    files: dict[str, str | bytes] = {
        **latex_files(report),
        "setup.tex": "\n".join([r"\paragraph{Set-up.}", first, *rest, ""]),
        "section.tex": _section(report, figures),
        "references.bib": "\n".join(f"{entry}\n" for entry in entries),
        "main.tex": DOCUMENT + (BIBLIOGRAPHY if entries else "") + "\\end{document}\n",
    }
    for figure in figures:
        files[f"figures/{figure.stem}.pdf"] = figure.pdf
        files[f"figures/{figure.stem}.tex"] = _float(report, figure)
    return files


def _cited(report: Report, references: dict[str, Reference | None]) -> list[str]:
    return [
        escape(title, report.latex_titles) + (rf"~\cite{{{reference.key}}}" if reference else "")
        for title, reference in references.items()
    ]


def _section(report: Report, figures: Sequence[Illustration]) -> str:
    tables = [table for table in latex_tables(report) if not table.is_repeat]
    shown = [_span("Table", [table.label for table in tables])]
    shown += [_span("Figure", [_label(report, figure) for figure in figures])] if figures else []
    lines = [
        r"\section{Experiments}",
        r"\suppressfloats[t]",
        r"\input{setup}",
        "",
        r"\paragraph{Results.}",
        f"The results are in {listed(shown)}.",
        "",
        *(rf"\input{{tables/{table.key}.tex}}" for table in tables),
        *(rf"\input{{figures/{figure.stem}.tex}}" for figure in figures),
    ]
    return "\n".join(lines) + "\n"


def _span(noun: str, labels: list[str]) -> str:
    if len(labels) == 1:
        return rf"{noun}~\ref{{{labels[0]}}}"
    return rf"{noun}s~\ref{{{labels[0]}}}--\ref{{{labels[-1]}}}"


def _label(report: Report, figure: Illustration) -> str:
    return f"fig:{folder_name(report.experiment.name)}:{figure.stem}"


def _float(report: Report, figure: Illustration) -> str:
    environment = "figure*" if figure.inches * POINTS_PER_INCH > COLUMN_WIDTH else "figure"
    lines = [
        rf"\begin{{{environment}}}[tp]",
        r"\centering",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\includegraphics{{figures/{figure.stem}.pdf}}}}",
        rf"\caption{{{escape(figure.caption)}}}",
        rf"\label{{{_label(report, figure)}}}",
        rf"\smallskip{{\footnotesize\raggedright {escape(figure.notes)}\par}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"
