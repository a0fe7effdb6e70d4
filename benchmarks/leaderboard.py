"""The leaderboard page, from the records of the experiment `field`."""

from statistics import fmean

from pllbench.reporting.captions import mark_legend
from pllbench.reporting.grid_tables import score_entry
from pllbench.reporting.phrases import listed
from pllbench.reporting.ranks import friedman_sentence, rank_methods
from pllbench.reporting.report import build_report
from pllbench.reporting.table import BLANK, Column, Entry, Table
from pllbench.reporting.writers.markdown import markdown_table
from pllbench.results.store import RunStore

EXPERIMENT, PAGE = "field", "leaderboard.md"
CAPTION = [
    "Test accuracy in percent, mean±std over five folds, the best in bold.",
    "Each method is tuned with the same budget and without true labels.",
    "The cost is the mean seconds of one run with its search, on a shared CPU. It can be off by a factor of three.",
]
FOOT = """![Average ranks with the critical difference](critical-difference.png)

[The full report](report.md) has the set-up and the tests. `make reference ARGS=field` writes this page.
"""


def complete_methods(runs: RunStore) -> list[str]:
    """Return the methods to rank: those with a full result on every data set that has been begun."""
    (grid,) = build_report(runs.read_experiment(EXPERIMENT), runs.read_record).grids
    begun = {dataset for (dataset, _), score in grid.scores.items() if score.measured}
    return [method for method in grid.methods if all(grid.scores[name, method].status == "ok" for name in begun)]


def leaderboard(runs: RunStore) -> str:
    experiment = runs.read_experiment(EXPERIMENT)
    report = build_report(experiment, runs.read_record)
    ranking = rank_methods(build_report(experiment, runs.read_record, methods=complete_methods(runs)))
    (grid,) = report.grids
    rows, waiting = [], []
    for method in dict.fromkeys([*ranking.averages, *grid.methods]):
        scores, title = [grid.scores[dataset, method] for dataset in grid.datasets], report.method_titles[method]
        if all(score.missing == score.planned for score in scores):
            waiting.append(title)
            continue
        rank, seconds = ranking.averages.get(method), [each for score in scores for each in score.seconds.values]
        rows.append(
            [
                Entry(title),
                Entry(f"{rank:.2f}" if rank else BLANK),
                *(score_entry(report, score, score.accuracy, grid.is_best(score)) for score in scores),
                Entry(f"{fmean(seconds):,.1f}" if seconds else BLANK),
            ]
        )
    datasets = [Column(report.dataset_title(name)) for name in grid.datasets]
    columns = [Column("Method"), Column("Average rank", "right"), *datasets, Column("Cost, s", "right")]
    notes = [*mark_legend(report, [*grid.scores.values()]), friedman_sentence(ranking)]
    if len(rows) > len(ranking.averages):
        notes.append("A method without a full result on every data set has no rank.")
    notes += [f"Not measured yet: {listed(waiting)}."] if waiting else []
    table = Table("leaderboard", "Leaderboard", CAPTION, columns, [rows], notes)
    return f"{markdown_table(table).removeprefix('#')}\n\n{FOOT}"
