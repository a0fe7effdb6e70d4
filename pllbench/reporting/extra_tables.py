"""The tables that `--extra` adds: label recovery, training time and average ranks."""

from pllbench.reporting.captions import mark_legend, provenance, tuning_sentences
from pllbench.reporting.grid_tables import grid_table, score_entry, score_marks
from pllbench.reporting.phrases import cell_names, counted, listed, varying
from pllbench.reporting.ranks import block_names, friedman_sentence, rank_methods, ranking_notes
from pllbench.reporting.report import Grid, Report
from pllbench.reporting.scores import Score
from pllbench.reporting.table import Column, Entry, Table


def extra_tables(report: Report) -> list[Table]:
    tables = []
    if "recovery" in report.extras:
        tables += [_recovery_table(report, grid) for grid in recovery_grids(report)]
    if "time" in report.extras:
        tables += [_time_table(report, grid) for grid in report.grids]
    if "ranks" in report.extras:
        tables.append(_rank_table(report))
    return tables


def recovery_grids(report: Report) -> list[Grid]:
    """A ceiling is given the true labels, and has none to recover. An external row hands in test predictions alone."""
    grids = (grid.narrowed(lambda cell: cell.role != "ceiling" and cell.family != "external") for grid in report.grids)
    return [grid for grid in grids if grid.scores]


def devices(score: Score) -> list[str]:
    return sorted({str(device) for record in score.measured.values() if (device := record.environment.get("device"))})


def _recovery_table(report: Report, grid: Grid) -> Table:
    def entry(score: Score) -> Entry:
        return score_entry(report, score, score.recovery)

    meaning = (
        "The percentage of training examples whose true label is the candidate that the method settles on, "
        "mean±std (divisor n−1)."
    )
    unknown = [score for score in grid.scores.values() if score.measured and score.recovery.mean is None]
    notes = [f"No true training label is known: {cell_names(report, unknown)}."] if unknown else []
    caption = [meaning, *_background(report, grid)]
    return grid_table(report, grid, "recovery", "Recovery of the true training labels", entry, caption, notes)


def _time_table(report: Report, grid: Grid) -> Table:
    def entry(score: Score) -> Entry:
        return score_entry(report, score, score.seconds)

    timed = [score for score in grid.scores.values() if devices(score)]
    caption = [
        "Seconds for one run, mean±std (divisor n−1).",
        "Models that train as one stack share its time equally, and a tuned run's time includes its search.",
        *([f"Device: {varying(report, timed, lambda score: listed(devices(score)))}."] if timed else []),
        *_background(report, grid),
    ]
    return grid_table(report, grid, "time", "Training time", entry, caption, [])


def _background(report: Report, grid: Grid) -> list[str]:
    scores = list(grid.scores.values())
    incomplete = any(score.status != "ok" for score in scores)
    pointer = ["The notes of the accuracy table explain the incomplete cells."] if incomplete else []
    return [*provenance(report, scores), *mark_legend(report, scores), *pointer]


def _rank_table(report: Report) -> Table:
    ranking = rank_methods(report)
    best = min(ranking.averages.values(), default=None)
    rows = [
        [
            Entry(report.method_titles[method]),
            Entry(f"{rank:.2f}", rank == best, " ".join(score_marks(report, ranking.scores[method]))),
        ]
        for method, rank in ranking.averages.items()
    ]
    caption = ["Comparators are ranked by mean accuracy in each block: one data set under one candidate setting."]
    if ranking.blocks:
        scores = [score for own in ranking.scores.values() for score in own]
        caption += [
            "1 is the best, and equal means share their ranks.",
            f"The average covers {counted(len(ranking.blocks), 'block')}: {block_names(report, [*ranking.blocks])}.",
            friedman_sentence(ranking),
            *tuning_sentences(report, scores),
            *mark_legend(report, scores),
        ]
    else:
        rows = [[Entry("No block is complete"), Entry("not tested")]]
    columns = [Column("Method"), Column("Average rank")]
    return Table("ranks", "Average ranks", caption, columns, [rows], ranking_notes(report, ranking))
