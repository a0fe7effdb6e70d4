"""The tables of a section's main text. Those of several studies have a column for each data set of each study."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from pllbench.reporting.bundle.findings import mean_gap, outcomes, seconds_text
from pllbench.reporting.frame import Score
from pllbench.reporting.metrics import RECOVERY
from pllbench.reporting.notes import clock_notes, mark_legend, marks_of, results_caption
from pllbench.reporting.phrases import capitalised, grouped, metric_title
from pllbench.reporting.pivots import results_table, score_entry
from pllbench.reporting.report import Report
from pllbench.reporting.table import BLANK, Column, Entry, Table, counts_entry
from pllbench.reporting.tables import facts_table
from pllbench.results.plan import DatasetFacts

Studies = Sequence[Sequence[Score]]
POOLED = "Where a data set has several candidate settings, the figure is the mean over them."
UNTESTED = "(k): k more comparisons are untested. They are not ties."


def data_table(datasets: Iterable[DatasetFacts]) -> Table:
    """Return the data sets' sizes, narrow enough for one column of two."""
    table = facts_table(datasets, "The data sets")
    rows = [row[:-1] for row in table.sections[0]]
    caption = ["n: examples; d: features; q: classes; |S|: the mean size of a data set's own candidate sets."]
    columns = [table.columns[0], *(Column(heading, "right") for heading in ("n", "d", "q", "|S|"))]
    return replace(table, caption=caption, columns=columns, sections=[rows])


def headline_table(report: Report, scores: Sequence[Score], phrase: str) -> Table:
    """Return the comparators' results, with the counts against each in a last column."""
    table, tallies = results_table(report, scores, report.keyed("main"), phrase, for_paper=True), report.tallies(scores)
    if not tallies:
        return table
    counts = {report.titles[method]: counts_entry(tally) for method, tally in tallies.items()}
    return replace(
        table,
        caption=[*table.caption, f"W/T/L: the wins, ties and losses of {report.titles[report.reference]}."],
        columns=[*table.columns, Column("W/T/L")],
        sections=[[[*row, counts.get(row[0].text, Entry(""))] for row in rows] for rows in table.sections],
        notes=table.notes + ([UNTESTED] if any(tally["untested"] for tally in tallies.values()) else []),
    )


def recovery_table(report: Report, studies: Studies) -> Table:
    scores = [score for study in studies for score in study]
    table = _summary("recovery", "Recovery of the true training labels", studies, _figure)
    rows = table.sections[0]
    for column in range(1, len(table.columns)):  # A mean over settings has no bold of its own.
        means = {
            index: float(row[column].text.partition("±")[0])
            for index, row in enumerate(rows)
            if row[column].text != BLANK
        }
        for index, mean in means.items():
            rows[index][column] = replace(rows[index][column], bold=mean == max(means.values()))
    caption = [sentence for sentence in results_caption(report, scores) if sentence != RECOVERY.remark]
    return replace(table, caption=[*caption, *table.caption], notes=mark_legend(scores))


def ablation_table(report: Report, studies: Studies) -> Table:
    """Return the full method's figures, and under them each variant's with its gap."""
    scores, ours = [score for study in studies for score in study], report.titles[report.reference]

    def entry(own: list[Score]) -> Entry:
        figure, gap = _figure(own), mean_gap(own)
        return replace(figure, bold=False, text=figure.text + ("" if gap is None else f" ({_signed(gap)})"))

    table = _summary(
        report.keyed("ablation"), f"{capitalised(metric_title(scores))} of the variants of {ours}", studies, entry
    )
    for row, own in zip(table.sections[0], grouped(scores, lambda score: score.cell.title).values(), strict=True):
        gap = mean_gap(own)
        row += [Entry(""), Entry("")] if gap is None else [Entry(_signed(gap)), counts_entry(outcomes(own))]
    caption = results_caption(report, [replace(score, is_best=False) for score in scores])
    return replace(
        table,
        caption=[*caption, f"In brackets: the gap to {ours}. W/T/L: its wins, ties and losses.", *table.caption],
        columns=[*table.columns, Column("Mean gap", "right"), Column("W/T/L")],
        notes=mark_legend(scores) + ([UNTESTED] if outcomes(scores)["untested"] else []),
    )


def cost_table(studies: Studies) -> Table:
    def entry(own: list[Score]) -> Entry:
        times = [value for score in own for value in score.values]
        return Entry(seconds_text(fmean(times)) if times else BLANK)

    table = _summary("cost", "Seconds for one run, with its search", studies, entry)
    columns = [table.columns[0], *(replace(column, align="right") for column in table.columns[1:])]
    return replace(table, columns=columns, notes=clock_notes([score for study in studies for score in study]))


def _summary(key: str, title: str, studies: Studies, entry: Callable[[list[Score]], Entry]) -> Table:
    columns = [own for study in studies for own in grouped(study, lambda score: score.cell.dataset).values()]
    cells = [grouped(column, lambda score: score.cell.title) for column in columns]
    rows = [
        [Entry(name), *(entry(column[name]) if name in column else Entry(BLANK) for column in cells)]
        for name in dict.fromkeys(score.cell.title for study in studies for score in study)
    ]
    caption = [POOLED] if any(len(own) > 1 for column in cells for own in column.values()) else []
    return Table(key, title, caption, [Column("Method"), *(Column(own[0].data.title) for own in columns)], [rows])


def _figure(scores: list[Score]) -> Entry:
    means = [score.mean for score in scores if score.mean is not None]
    if len(scores) == 1 or not means:
        return score_entry(scores[0])
    partial = [f"({len(means)}/{len(scores)} settings)"] if len(means) < len(scores) else []
    return Entry(f"{fmean(means):.2f}", marks=" ".join([*marks_of(scores), *partial]))


def _signed(gap: float) -> str:
    return f"{gap:+z.2f}".replace("-", "−")
