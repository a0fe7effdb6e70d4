"""One experiment as a part of a section."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from pllbench.candidates.setting import NATURAL
from pllbench.reporting.families import Family, families
from pllbench.reporting.frame import Score
from pllbench.reporting.metrics import Metric
from pllbench.reporting.report import Report
from pllbench.results.plan import Cell


@dataclass(frozen=True)
class Study:
    report: Report
    plain: Report  # The same without titles in LaTeX, which a figure cannot show.
    prefix: str  # Of its files and labels.

    @property
    def ours(self) -> str:
        return self.report.titles.get(self.report.reference, "")

    def narrowed(self, keep: Callable[[Cell], bool], metric: Metric | None = None, plain: bool = False) -> Report:
        """Return the report of some cells, in which bold and Holm's correction go by those alone."""
        report = self.plain if plain else self.report
        return replace(report, frame=[run for run in report.frame if keep(run.cell)], metric=metric or report.metric)

    def is_rival(self, cell: Cell) -> bool:
        """Tell whether a row belongs in a headline: the method and its comparators, without its variants."""
        reference = self.report.reference
        return cell.method == reference or (cell.role == "comparator" and cell.variant_of != reference)

    def is_own(self, cell: Cell) -> bool:
        return self.report.reference in (cell.method, cell.variant_of)

    @cached_property
    def headline(self) -> Report:
        return self.narrowed(self.is_rival)

    @cached_property
    def series(self) -> list[Family]:
        """Return the families that the main text plots. The other settings are in its table."""
        return [family for family in families(self.headline.scores) if family.is_series]

    @cached_property
    def series_settings(self) -> set[str]:
        return {setting for family in self.series for setting in family.settings}

    @cached_property
    def ablation(self) -> list[Score]:
        """Return the variants' scores, after those of the full method on the same blocks."""
        others = [score for score in self.report.scores if score.measured and not self.is_rival(score.cell)]
        others = [score for score in others if score.cell.role != "ceiling" and not score.cell.is_swept]
        # Three variants in the same keys are the points of a sensitivity plot.
        alike = Counter((score.block, *score.cell.variant) for score in others if score.cell.variant)
        variants = [score for score in others if alike[score.block, *score.cell.variant] < 3]
        full = [
            score.test.reference
            for score in variants
            if score.test and score.test.reference and score.test.reference.values
        ]
        return [*dict.fromkeys(full), *variants] if full else []

    @property
    def title(self) -> str:
        kinds = {score.cell.candidates == NATURAL for score in self.report.scores}
        if kinds == {False}:
            return "Controlled study" if self.series else "Generated candidate sets"
        return "Real-world data" if kinds == {True} else "Real-world and generated candidate sets"
