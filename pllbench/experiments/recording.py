"""Scoring a fit against the true labels, and writing the record of it."""

import platform
import traceback
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from pllbench import __version__
from pllbench.data.dataset import UNKNOWN_LABEL
from pllbench.experiments.fitting import Fit
from pllbench.experiments.runs import Run
from pllbench.experiments.selection import Diverged
from pllbench.experiments.trials import Trial
from pllbench.experiments.workplace import Workplace
from pllbench.hashing import hash_arrays
from pllbench.methods.base import ContractError, NotApplicable
from pllbench.own_code import own_traceback
from pllbench.results.record import Curve, Record


def record_fit(run: Run, trial: Trial, fit: Fit, labels: np.ndarray, seconds: float, place: Workplace) -> Record:
    facts: dict[str, Any] = {
        "split_hash": hash_arrays(*trial.split),
        "candidates_hash": hash_arrays(trial.candidates),
        "train_examples": len(trial.split.train),
        "mean_candidates": float(trial.candidates.sum(1).mean()),
        "details": trial.details | fit.details,
        "selection": fit.selection,
        "seconds": seconds,
    }
    if fit.failure:
        return _write(run, place, status="failed", reason=fit.failure, **facts)
    test_labels, train_labels = labels[trial.split.test], labels[trial.split.train]
    correct = [int((predictions == test_labels).sum()) for predictions in fit.predictions]
    taught = slice(None) if fit.taught is None else fit.taught
    recovered = np.full(len(train_labels), UNKNOWN_LABEL, np.int32)
    recovered[taught], train_labels = fit.recovered, train_labels[taught]
    arrays: dict[str, np.ndarray] = {"predictions": fit.predictions[-1].astype(np.int32), "recovered": recovered}
    if fit.representations:
        rows, vectors = fit.representations
        narrow = vectors.clip(-6e4, 6e4).astype(np.float16)
        arrays |= {"representations": narrow, "representation_labels": labels[rows].astype(np.int32)}
    return _write(
        run,
        place,
        arrays,
        status="ok",
        reason=fit.caveat,
        correct=correct[-1],
        total=len(test_labels),
        recovered_correct=int((fit.recovered == train_labels).sum()),
        recovered_total=int((train_labels != UNKNOWN_LABEL).sum()),
        curve=Curve(epochs=fit.epochs, loss=fit.losses, test_correct=correct) if fit.epochs else None,
        **facts,
    )


def record_error(run: Run, error: BaseException, place: Workplace) -> Record:
    if isinstance(error, NotApplicable):
        return _write(run, place, status="not-applicable", reason=str(error))
    reason = f"{type(error).__name__}: {error}".splitlines()[0]
    if isinstance(error, ContractError | ChildProcessError | Diverged) and run.learner.runs_own_code:
        return _write(run, place, status="failed", reason=reason)
    trace = own_traceback(error) if run.learner.runs_own_code else "".join(traceback.format_exception(error))
    return _write(run, place, status="failed", reason=reason, traceback=trace)


def _write(run: Run, place: Workplace, arrays: dict[str, np.ndarray] | None = None, **fields: Any) -> Record:
    """A stack trains whole even when some of its runs are finished. Their records stay as they are."""
    if place.runs.is_finished(run.key) and (earlier := place.runs.read_record(run.key)):
        return earlier
    environment = place.hardware.describe() | {"versions": _versions()}
    dataset = run.trial.sampling.data.name
    record = Record(key=run.key, dataset=dataset, identity=run.identity, environment=environment, **fields)
    place.runs.write_record(record, arrays)
    return record


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "numpy", "scipy", "scikit-learn")}
    return {"pllbench": __version__, "python": platform.python_version()} | libraries
