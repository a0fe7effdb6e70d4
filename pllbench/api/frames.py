"""An experiment's stored results as DataFrames."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from pllbench.api.arguments import Folder, folder
from pllbench.reporting.notes import report_warnings
from pllbench.reporting.report import build_report, with_holm
from pllbench.reporting.writers.rows import accuracy_rows
from pllbench.results.record import Record
from pllbench.results.staleness import stale_reason
from pllbench.results.store import RunStore

RUN_NUMBERS = ("accuracy", "recovery", "seconds")
RUN_COLUMNS = (
    "dataset",
    "candidates",
    "method",
    "seed",
    "fold",
    "status",
    *RUN_NUMBERS,
    "settings",
    "reason",
    "key",
    "epoch",
)


def read_results(
    name: str | None = None, *, reference: str | None = None, holm: bool = False, runs_dir: Folder = None
) -> pd.DataFrame:
    """A row for each data set, candidate setting and method: the `accuracy` list of `report --format json`.

    `name` defaults to the latest experiment.
    """
    with _reading(runs_dir) as store:
        report = build_report(store.read_experiment(name), store.read_record, reference)
    for note in report_warnings(report):
        warnings.warn(note, stacklevel=2)
    frame = pd.DataFrame(accuracy_rows(with_holm(report) if holm else report))
    frame = frame.astype(dict.fromkeys(("mean", "std", "p_value", "p_holm"), float))
    return frame.assign(experiment=report.experiment.name, reference=report.reference)


def read_runs(name: str | None = None, *, runs_dir: Folder = None) -> pd.DataFrame:
    """A row for each planned run. Accuracy and the recovery of true training labels are in percent."""
    with _reading(runs_dir) as store:
        experiment = store.read_experiment(name)
        stale = {
            cell.position: {"status": "stale", "reason": stale_reason(experiment, cell)}
            for cell in experiment.cells
            if cell.position in experiment.stale
        }
        rows = [
            dict(zip(RUN_COLUMNS, (*cell.position, run.seed, run.fold), strict=False))
            | {"key": run.key, "settings": cell.settings}
            | (stale.get(cell.position) or _outcome(store.read_record(run.key)))
            for cell in experiment.cells
            for run in cell.runs
        ]
    return pd.DataFrame(rows, columns=RUN_COLUMNS).astype(dict.fromkeys((*RUN_NUMBERS, "epoch"), float))


def _outcome(record: Record | None) -> dict[str, object]:
    if record is None:
        return {"status": "missing", "reason": ""}
    outcome: dict[str, object] = {"status": record.status, "reason": record.reason}
    if record.status == "ok":
        outcome |= {
            "accuracy": 100 * record.correct / record.total if record.total else None,
            "seconds": None if record.is_shipped else record.seconds,
        }
    if record.recovered_total:
        outcome["recovery"] = 100 * record.recovered_correct / record.recovered_total
    if record.curve and record.curve.epochs:
        outcome["epoch"] = record.curve.epochs[-1]
    if record.selection:
        outcome["epoch"] = record.selection.chosen.epoch
        outcome["settings"] = record.identity.settings | record.selection.chosen.settings
    return outcome


@contextmanager
def _reading(runs_dir: Folder) -> Iterator[RunStore]:
    store = RunStore(folder(runs_dir, "runs"))
    try:
        yield store
    finally:
        for line in store.damage_lines():
            warnings.warn(line, stacklevel=4)
