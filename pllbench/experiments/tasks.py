"""The pieces of work that a worker takes: runs that are fitted together, or a candidate generator."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch

from pllbench.experiments.performing import perform_runs
from pllbench.experiments.recording import record_error
from pllbench.experiments.runs import Run, TrialSpec
from pllbench.experiments.trials import generator_file, generator_key, generator_logits
from pllbench.experiments.workplace import Workplace
from pllbench.hashing import hash_values
from pllbench.results.record import Record
from pllbench.results.store import RunStore
from pllbench.training.checkpoint import remove_checkpoint


class Outcome(NamedTuple):
    key: str
    status: str
    reason: str
    traceback: str = ""


@dataclass(frozen=True, kw_only=True)
class Task:
    runs: tuple[Run, ...] = ()
    seconds: float  # A rough guess for one CPU core. It weights the progress bar and balances shards.
    memory: int  # Roughly the peak bytes.
    uses_threads: bool  # Small steps only lose by threads.
    after: frozenset[str] = frozenset()  # It waits for the tasks with these keys.
    halvings: int = 0  # Of the budget for a search's stacks.

    @cached_property
    def key(self) -> str:
        return hash_values([run.key for run in self.runs], self.halvings)

    def is_done(self, store: RunStore) -> bool:
        return all(store.is_finished(run.key) for run in self.runs)

    def perform(self, place: Workplace) -> list[Outcome]:
        """Whatever goes wrong becomes a record, so that the other tasks go on."""
        try:
            return _outcomes(self._records(place))
        except (Exception, SystemExit) as error:
            if place.saving.stop:  # A library may turn the interrupt into an error of its own.
                raise KeyboardInterrupt from None
            return self.fail(error, place)

    def fail(self, error: BaseException, place: Workplace) -> list[Outcome]:
        outcomes = []
        for run in self.runs:
            try:
                outcomes += _outcomes([record_error(run, error, place)])
            except OSError as unwritable:
                outcomes.append(Outcome(run.key, "failed", f"its record could not be written: {unwritable}"))
        return outcomes

    def _records(self, place: Workplace) -> list[Record]:
        """Out of memory halves the stack. The split is stored, so that a later command forms the same halves."""
        if not place.runs.is_split(self.key):
            place.runs.note_checkpoint(self.key, [run.key for run in self.runs])
            try:
                records = perform_runs(self.runs, self.key, place)
                remove_checkpoint(place.runs.checkpoint_folder(self.key))
                return records
            except (MemoryError, RuntimeError) as error:
                if not (_is_out_of_memory(error) and self._can_split(place)):
                    raise
            place.runs.mark_split(self.key)
            remove_checkpoint(place.runs.checkpoint_folder(self.key))
        if len(self.runs) == 1:  # Its stacks are those of a search.
            return replace(self, halvings=self.halvings + 1)._records(
                replace(place, stack_bytes=place.stack_bytes // 2)
            )
        middle = len(self.runs) // 2
        records = []
        for half in (replace(self, runs=self.runs[:middle]), replace(self, runs=self.runs[middle:])):
            records += [] if half.is_done(place.runs) else half._records(place)
        return records

    def _can_split(self, place: Workplace) -> bool:
        learner = self.runs[0].learner
        return len(self.runs) > 1 or bool(learner.training and learner.tuning and place.stack_bytes > 2**20)


@dataclass(frozen=True, kw_only=True)
class GeneratorTask(Task):
    """Trains the network behind instance-dependent sets ahead of the runs that need it, in one worker only."""

    trial: TrialSpec

    @cached_property
    def key(self) -> str:
        return generator_key(self.trial)

    def is_done(self, store: RunStore) -> bool:
        return generator_file(self.trial, store.root).exists()

    def perform(self, place: Workplace) -> list[Outcome]:
        with contextlib.suppress(Exception):  # Those runs then try for themselves, and report the cause.
            generator_logits(self.trial, place.data.load(self.trial.sampling.data.name), place)
        return []


def _outcomes(records: Sequence[Record]) -> list[Outcome]:
    return [Outcome(record.key, record.status, record.reason, record.traceback) for record in records]


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error)
