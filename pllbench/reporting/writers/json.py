"""The report as one JSON object. Scripts rely on its fields: add to them, and never change one."""

import json

from pllbench.reporting.notes import report_warnings
from pllbench.reporting.report import Report, scores_behind
from pllbench.reporting.writers.additions import additions
from pllbench.reporting.writers.rows import accuracy_rows, counts

REPORT_FORMAT = 1


def write_json(report: Report) -> str:
    total = report.total()
    metrics = {score.metric.name for score in scores_behind(report.grids)}
    content = {
        "format": REPORT_FORMAT,
        "experiment": report.experiment.name,
        "reference": report.reference or None,
        "metric": metrics.pop() if len(metrics) == 1 else "mixed",  # Each row names its own.
        "holm": report.holm,
        "accuracy": accuracy_rows(report),
        "win_tie_loss": [
            {"candidates": grid.setting, "method": method, **counts(grid.tally(method)), "datasets": grid.datasets}
            for grid in report.counted_grids()
            for method in report.comparators([grid])
        ],
        "win_tie_loss_total": [
            {"method": method, **counts(tally), "datasets": total.datasets} for method, tally in total.tallies.items()
        ],
        "datasets": [
            report.experiment.datasets[name].model_dump(exclude={"has_labels", "is_users"})
            for name in report.shown_datasets()
        ],
        "warnings": report_warnings(report),
        **additions(report),
    }
    return json.dumps(content, indent=2, allow_nan=False) + "\n"
