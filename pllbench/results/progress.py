"""How far an experiment has come, and how long the rest should take."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from pllbench.results.activity import Activity
from pllbench.results.experiment import Experiment
from pllbench.results.plan import Cell, PlannedRun
from pllbench.results.store import RunStore


class Failure(NamedTuple):
    cell: Cell
    run: PlannedRun
    reason: str


@dataclass(frozen=True)
class Progress:
    counts: dict[tuple[str, str], Counter[str]]  # By data set and candidate setting: ok, failed, running and so on.
    total: Counter[str]  # A run that several cells share counts once.
    failures: list[Failure]
    unscored: Counter[str]  # By external row: its trials without predictions. No `run` does them, so no count has them.
    states: dict[str, str]  # By run.
    workers: int
    seconds_left: float | None  # At the present number of workers, or else for one.


def measure_progress(experiment: Experiment, store: RunStore) -> Progress:
    own = {run.key for cell in experiment.cells for run in cell.runs}
    claims = [claim for claim in Activity(store.root).running() if not claim.runs or not own.isdisjoint(claim.runs)]
    running = {key: claim for claim in claims for key in claim.runs}
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    states: dict[str, str] = {}
    failures: dict[str, Failure] = {}
    durations: dict[tuple[str, ...], list[float]] = defaultdict(list)
    unfinished: dict[str, Cell] = {}
    unscored: Counter[str] = Counter()
    for cell in experiment.cells:
        for run in cell.runs:
            record, claim = store.read_record(run.key), running.get(run.key)
            if cell.family == "external" and record is None:
                unscored[cell.method] += 1
                continue
            state: str
            seconds = None
            if cell.position in experiment.stale:
                counts[cell.dataset, cell.candidates]["stale"] += 1
                states.setdefault(run.key, "stale")
                continue
            if record and record.finished:
                is_timed_here = record.status == "ok" and not record.is_shipped
                state, seconds = record.status, record.seconds if is_timed_here else None
            elif claim:
                state, unfinished[run.key] = "running", cell
                if claim.seconds_left and claim.share < 1:
                    seconds = claim.seconds_left / (1 - claim.share) / len(claim.runs)
            elif record:
                state, failures[run.key] = "failed", Failure(cell, run, record.reason)
            else:
                state, unfinished[run.key] = "waiting", cell
            states[run.key] = state
            counts[cell.dataset, cell.candidates][state] += 1
            for similar in _similar_runs(cell) if seconds else ():
                durations[similar].append(seconds or 0)

    seconds_left = None
    if typical := {similar: fmean(values) for similar, values in durations.items()}:
        work = sum(
            next(typical[similar] for similar in _similar_runs(cell) if similar in typical)
            * (1 - running[key].share if key in running else 1)
            for key, cell in unfinished.items()
        )
        seconds_left = work / max(1, len(claims))
    return Progress(
        counts, Counter(states.values()), list(failures.values()), unscored, states, len(claims), seconds_left
    )


def _similar_runs(cell: Cell) -> list[tuple[str, ...]]:
    """List ever wider groups of runs, whose times stand in for this cell's."""
    return [cell.position, (cell.dataset, cell.method), (cell.dataset,), ()]
