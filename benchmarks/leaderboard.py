"""The leaderboard page, from the records of the experiment `field`."""

from dataclasses import replace
from statistics import fmean

from pllbench.reporting.metrics import TIME
from pllbench.reporting.notes import clock, mark_legend
from pllbench.reporting.phrases import listed
from pllbench.reporting.pivots import score_entry
from pllbench.reporting.ranks import rank_methods
from pllbench.reporting.report import build_report
from pllbench.reporting.table import BLANK, Column, Entry, Table
from pllbench.reporting.writers.markdown import markdown_table
from pllbench.results.store import RunStore

EXPERIMENT, PAGE = "field", "leaderboard.md"
CAPTION = [
    "Test accuracy in percent, mean±std over five folds, the best in bold.",
    "Each method is tuned with the same budget and without true labels.",
]
COST = "The cost is the mean {} of one run with its search, on a shared CPU. It can be off by a factor of three."
FOOT = """![Average ranks with the critical difference](critical-difference.png)

[The full report](report.md) has the set-up and the tests. `make reference ARGS=field` writes this page.
"""


def complete_methods(runs: RunStore) -> list[str]:
    """Return the methods to rank, so that one which declines a data set takes it from no other's rank."""
    report = build_report(runs.read_experiment(EXPERIMENT), runs.read_record)
    begun = {score.cell.dataset for score in report.scores if score.measured}
    scores = report.by_method(score for score in report.scores if score.cell.dataset in begun)
    return [method for method, own in scores.items() if all(score.status == "ok" for score in own)]


def leaderboard(runs: RunStore) -> str:
    report = build_report(runs.read_experiment(EXPERIMENT), runs.read_record)
    ranking = rank_methods(replace(report, methods=complete_methods(runs)))
    scores, timed = report.by_method(report.scores), replace(report, metric=TIME).scores
    rows, waiting = [], []
    for method in dict.fromkeys([*ranking.averages, *scores]):
        if all(run.status == "missing" for score in scores[method] for run in score.runs):
            waiting.append(report.titles[method])
            continue
        rank = ranking.averages.get(method)
        seconds = [each for score in timed if score.cell.method == method for each in score.values]
        rows.append(
            [
                Entry(report.titles[method]),
                Entry(f"{rank:.2f}" if rank else BLANK),
                *(replace(score_entry(score, is_judged=False), bold=score.is_best) for score in scores[method]),
                Entry(f"{fmean(seconds):,.1f}" if seconds else BLANK),
            ]
        )
    datasets = [Column(own[0].data.title) for own in report.by_dataset(report.scores).values()]
    columns = [Column("Method"), Column("Average rank", "right"), *datasets, Column("Cost, s", "right")]
    notes = [*mark_legend(report.scores), ranking.verdict]
    if len(rows) > len(ranking.averages):
        notes.append("A method has a rank only with a full result above chance on every data set.")
    notes += [f"Not measured yet: {listed(waiting)}."] if waiting else []
    cost = COST.format(listed(clock(score) for score in timed if score.measured))
    table = Table("leaderboard", "Leaderboard", [*CAPTION, cost], columns, [rows], notes)
    return f"{markdown_table(table).removeprefix('#')}\n\n{FOOT}"
