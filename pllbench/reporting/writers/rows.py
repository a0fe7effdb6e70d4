"""One row of plain values for each planned cell: what CSV and JSON share."""

from collections import Counter
from typing import Any, get_args

from pllbench.reporting.report import Report
from pllbench.reporting.scores import Score
from pllbench.reporting.statistics import Outcome
from pllbench.results.staleness import stale_reason


def place(score: Score) -> dict[str, Any]:
    return dict(zip(("dataset", "candidates", "method"), score.cell.position, strict=True))


def counts(tally: Counter[Outcome]) -> dict[str, int]:
    return {outcome: tally[outcome] for outcome in get_args(Outcome)}


def accuracy_rows(report: Report) -> list[dict[str, Any]]:
    rows = []
    for grid in report.grids:
        for (dataset, method), score in grid.scores.items():
            comparison, tuning = grid.comparisons.get((dataset, method)), score.cell.tuning
            row = {
                **place(score),
                "status": score.status,
                "mean": score.mean,
                "std": score.std,
                "values": score.values,
                "runs": len(score.values),
                "planned": score.planned,
                "best": grid.is_best(score),
                "outcome": comparison and comparison.outcome,
                "p_value": comparison and comparison.p_value,
                "pairs": comparison and comparison.pairs,
                "mismatched": comparison and comparison.mismatched,
                "corrected": comparison and comparison.corrected,
                "development_set": report.is_development_set(score),
                "protocol": score.cell.protocol,
                "overrides": report.experiment.overrides | score.cell.overrides,
                "reason": _reason(report, score),
                "note": score.cell.note,
                "role": score.cell.role,
                "variant_of": score.cell.variant_of or None,
                "variant": score.cell.variant,
                "criterion": tuning and tuning.criterion,
                "budget": tuning.budget if tuning else 0,
                "caveat": "; ".join(dict.fromkeys(score.caveats)),
                "p_holm": comparison and comparison.p_holm,
                "external": score.is_external,
                "metric": score.metric.name,
                "shipped": len(score.shipped_by),
            }
            rows.append(row)
    return rows


def _reason(report: Report, score: Score) -> str:
    if score.stale:
        return stale_reason(report.experiment, score.cell)
    return "; ".join(dict.fromkeys([*score.refusals, *score.failures, *filter(None, [score.lack])]))
