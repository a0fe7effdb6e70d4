"""The appendix's figures, and the measured cells that answer to them."""

import tomllib
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pllbench.candidates.setting import INSTANCE_DEPENDENT, NATURAL
from pllbench.reporting.report import Grid, Report
from pllbench.reporting.scores import Score
from pllbench.reporting.statistics import Outcome
from pllbench.results.plan import Cell

FILE = Path(__file__).parents[2] / "protocols" / "published" / "terial-appendix.toml"
APPENDIX = "the TERIAL appendix"
APPENDIX_TABLES = {INSTANCE_DEPENDENT: 6, NATURAL: 8}
TERIAL = "terial"
ABLATION = "terial-no-independence"


@dataclass(frozen=True)
class AccuracyMatch:
    table: int
    score: Score
    mean: float  # Published, like `std`.
    std: float | None = None

    @property
    def difference(self) -> float | None:
        return None if self.score.mean is None else self.score.mean - self.mean


@dataclass(frozen=True)
class CountsMatch:
    grid: Grid  # Narrowed to what Table 5 counts.
    method: str
    published: Counter[Outcome]

    @property
    def measured(self) -> Counter[Outcome]:
        return self.grid.tally(self.method)

    @property
    def difference(self) -> dict[Outcome, int] | None:
        """None unless every data set behind the published counts was tested."""
        measured = self.measured
        if measured.total() - measured["untested"] < self.published.total():
            return None
        return {outcome: measured[outcome] - count for outcome, count in self.published.items()}


@cache
def appendix() -> dict[str, Any]:
    return tomllib.loads(FILE.read_text(encoding="utf-8"))


def lacks_independence_loss(cell: Cell) -> bool:
    """Whether the cell is Table 9's ablation."""
    return cell.variant_of == TERIAL and cell.variant == {"independence": 0}


def is_built_in(report: Report, cell: Cell) -> bool:
    """Tell whether the cell's method and data set are pllbench's. A user's own may have their names."""
    return not (cell.is_users or report.experiment.datasets[cell.dataset].is_users)


def accuracy_matches(report: Report) -> list[AccuracyMatch]:
    matches = []
    for grid in report.grids:
        if grid.setting not in APPENDIX_TABLES:
            continue
        own = _matches(report, APPENDIX_TABLES[grid.setting], grid)
        ablation = _matches(report, 9, grid) if grid.setting == INSTANCE_DEPENDENT else []
        if not any(match.score.cell.variant_of for match in ablation):
            ablation = []
        elif all(match.score.cell.method == TERIAL for match in own):
            own = []  # Table 9 has these very rows.
        matches += own + ablation
    return sorted(matches, key=lambda match: match.table)


def counts_matches(report: Report) -> list[CountsMatch]:
    if report.reference != TERIAL:
        return []
    matches = []
    outcomes: list[Outcome] = ["win", "tie", "loss"]
    for grid in report.counted_grids():
        counts = appendix()["win_tie_loss"].get(grid.setting, {})
        on_images = grid.narrowed(lambda cell: cell.dataset in appendix()["image_sets"] and is_built_in(report, cell))
        for method in on_images.methods:
            if method in counts and on_images.reference_scores:
                matches.append(
                    CountsMatch(on_images, method, Counter(dict(zip(outcomes, counts[method], strict=True))))
                )
    return matches


def _matches(report: Report, table: int, grid: Grid) -> list[AccuracyMatch]:
    matches = []
    for (dataset, method), score in grid.scores.items():
        row = ABLATION if lacks_independence_loss(score.cell) else "" if score.cell.variant_of else method
        if (
            is_built_in(report, score.cell)
            and not score.stale
            and (figures := appendix()["accuracy"][str(table)].get(dataset, {}).get(row))
        ):
            matches.append(AccuracyMatch(table, score, *figures))
    return matches
