"""Average ranks of the comparators. A block is one data set under one candidate setting."""

from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from pllbench.reporting.comparison import obstacle
from pllbench.reporting.frame import Block, Score
from pllbench.reporting.phrases import block_names, counted, grouped, listed, listed_among, row_name
from pllbench.reporting.report import Report, comparators
from pllbench.reporting.statistics import LEVEL, Friedman, friedman_test, ranks_of

DEPENDENT_BLOCKS = "Blocks that share a data set are not independent, so tests overstate the evidence."


@dataclass(frozen=True)
class Ranking:
    blocks: dict[Block, dict[str, float]]  # Each method's rank in each complete block.
    scores: list[Score]  # Those ranked.
    averages: dict[str, float]  # The best first.
    friedman: Friedman | None
    left_out: dict[Block, str]  # With the reason.
    unranked: list[str]  # Methods that would leave no block complete, and those at or below chance in any.
    notes: list[str]  # On what was left out.

    @property
    def verdict(self) -> str:
        if self.friedman is None:
            return "Friedman test: not tested, as it needs three methods and two complete blocks."
        statistic, freedom, p_value = self.friedman
        verdict = "the ranks differ significantly" if p_value < LEVEL else "no significant difference"
        return (
            f"Friedman test: chi-square = {statistic:.2f} with {freedom} degrees of freedom, p = {p_value:.2g}; "
            f"{verdict} at {LEVEL}."
        )


def rank_methods(report: Report) -> Ranking:
    rivals = comparators(report.scores)
    by_method, by_block = report.by_method(rivals), grouped(rivals, lambda score: score.block)
    methods = [method for method, own in by_method.items() if not _why_unranked(own)]
    titles = {method: report.titles[method] for method in methods}
    blocks, left_out = {}, {}
    for block, own in by_block.items():
        cells = {score.cell.method: score for score in own if score.status == "ok" and score.cell.method in methods}
        if lacking := [title for method, title in titles.items() if method not in cells]:
            left_out[block] = f"no complete result of {listed_among(lacking, titles.values())}"
        elif cause := next(filter(None, (obstacle(*pair) for pair in combinations(cells.values(), 2))), ""):
            left_out[block] = cause
        elif cells:
            # Rounding keeps the error of a sum from breaking a tie.
            means = [cells[method].metric.sign * round(fmean(cells[method].values), 9) for method in methods]
            blocks[block] = dict(zip(methods, ranks_of(means), strict=True))
    averages = {method: fmean(ranks[method] for ranks in blocks.values()) for method in methods if blocks}
    ranked = [score for score in rivals if score.cell.method in blocks.get(score.block, ())]
    notes = [
        f"{counted(len(own), 'block')} left out ({reason}): {block_names(by_block[block][0] for block in own)}."
        for reason, own in grouped(left_out, left_out.__getitem__).items()
    ]
    for reason, rows in grouped(by_method.values(), _why_unranked).items():
        notes.append(f"Not ranked, {reason}: {listed(row_name(own[0]) for own in rows)}.")
    if len(averages) > 1 and len({dataset for dataset, _ in blocks}) < len(blocks):
        notes.append(DEPENDENT_BLOCKS)
    friedman = friedman_test([[*ranks.values()] for ranks in blocks.values()])
    averages = dict(sorted(averages.items(), key=lambda item: item[1]))
    return Ranking(blocks, ranked, averages, friedman, left_out, [m for m in by_method if m not in methods], notes)


def _why_unranked(scores: list[Score]) -> str:
    if any(score.is_at_chance for score in scores):
        return "with a result at or below chance"
    return "" if any(score.status == "ok" for score in scores) else "with no complete result"
