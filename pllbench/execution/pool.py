"""Hands tasks to a bounded pool of workers, and leaves alone those that another command is working on."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import wait
from typing import Protocol

from pllbench.errors import InputError
from pllbench.execution.attempts import attempt_task
from pllbench.execution.context import WorkerContext
from pllbench.execution.tasks import Task
from pllbench.execution.worker import Message, Worker, reporting_to, saving_on_signals
from pllbench.execution.workload import Workload
from pllbench.external.shipping import pack
from pllbench.interrupts import postponed
from pllbench.results.activity import REFRESH_SECONDS, Activity
from pllbench.results.record import Record

POLL_SECONDS = 0.5
STOP_SECONDS = 8  # For workers to save their checkpoints.
SETTLING_SHARE = 0.02  # Of a task. Less says nothing about its pace.
LOOK_AHEAD = 200  # Tasks, when the first cannot start yet.
SECONDS_WORTH_A_WORKER = 8  # Below this, starting one takes about as long as the work.


class Observer(Protocol):
    def advanced(self, task: Task, share: float) -> None: ...

    def warned(self, message: str) -> None: ...

    def finished(self, task: Task, records: list[Record]) -> None:
        """Hear that a task has ended. `records` is empty if another command did the task."""


@dataclass
class _Running:
    task: Task
    first_report: tuple[float, float] | None = None  # A time and a share. A resumed task starts above 0.
    share: float = 0.0
    refreshed: float = 0.0

    def seconds_left(self) -> float | None:
        if self.first_report is None or self.share < self.first_report[1] + SETTLING_SHARE:
            return None
        return (time.monotonic() - self.first_report[0]) * (1 - self.share) / (self.share - self.first_report[1])


class Pool:
    def __init__(self, workload: Workload, observer: Observer) -> None:
        """One worker for each of the sweep's places. Tasks start in order, and only as many as fit in memory."""
        self.workload, self.waiting, self.observer = workload, deque(workload.tasks), observer
        self.elsewhere: list[Task] = []  # Claimed by another command, which may yet die.
        self.running: dict[str, _Running] = {}
        self.unfinished = {task.key for task in workload.tasks}
        self.activity = Activity(workload.store.root)

    def drain(self) -> None:
        contexts = self.workload.contexts
        is_here = self._needs_no_worker()
        with self._workers([] if is_here else contexts) as workers:
            while self.unfinished:
                if is_here and (task := self._take()):
                    with saving_on_signals(contexts[0].policy):
                        self._note(task, attempt_task(task, reporting_to(partial(self._note, task), contexts[0])))
                    continue
                for worker in workers:
                    if not worker.task and (task := self._take()):
                        worker.start(task)
                self._listen([worker for worker in workers if worker.task])
                self._refresh_claims()
        self.workload.clear_leftovers()

    def _needs_no_worker(self) -> bool:
        """Tell whether the work is small and safe enough for this process.

        A worker has to load torch again. But only a worker can die, or be replaced, without ending the rest.
        """
        is_brief = sum(task.seconds for task in self.waiting) < SECONDS_WORTH_A_WORKER
        is_small = len(self.waiting) == 1 or (
            is_brief and len(self.workload.contexts) == 1 and not self.workload.on_gpu
        )
        return is_small and not any(map(_runs_user_code, self.waiting))

    @contextmanager
    def _workers(self, contexts: Sequence[WorkerContext]) -> Iterator[list[Worker]]:
        workers = [Worker(context) for context in contexts]
        try:
            yield workers
        finally:
            deadline = time.monotonic() + STOP_SECONDS
            with ExitStack() as ending:  # A second Ctrl-C must not leave a worker or a claim behind.
                for key in self.running:
                    ending.callback(self.activity.release, key)
                for worker in workers:
                    ending.callback(worker.end, deadline)
                for worker in workers:
                    worker.ask_to_stop()

    def _listen(self, busy: list[Worker]) -> None:
        ready = wait([worker.connection for worker in busy], POLL_SECONDS if self.unfinished else 0)
        for worker in busy:
            if worker.task and worker.connection in ready:
                self._note(worker.task, worker.receive())
                if worker.task.key not in self.running:
                    worker.task = None

    def _note(self, task: Task, message: Message) -> None:
        if isinstance(message, str):
            self.observer.warned(message)
        elif isinstance(message, list):
            self.activity.release(task.key)
            del self.running[task.key]
            self.unfinished.remove(task.key)
            self.observer.finished(task, message)
        else:
            running = self.running[task.key]
            running.share, running.first_report = message, running.first_report or (time.monotonic(), message)
            self.observer.advanced(task, message)
            self._refresh_claims()

    def _take(self) -> Task | None:
        """Claim the first task that can start now."""
        free = self.workload.memory - sum(each.task.memory for each in self.running.values())
        passed: list[Task] = []
        self.waiting.extendleft(reversed(self.elsewhere))
        self.elsewhere = []
        try:
            while self.waiting and len(passed) < LOOK_AHEAD:
                task = self.waiting.popleft()
                if not task.after.isdisjoint(self.unfinished) or (self.running and task.memory > free):
                    passed.append(task)
                elif not self._claim(task):
                    self.elsewhere.append(task)
                elif task.is_done(self.workload.store):
                    self._note(task, [])
                else:
                    return task
            return None
        finally:
            self.waiting.extendleft(reversed(passed))

    def _claim(self, task: Task) -> bool:
        with postponed():  # A claim is only released if `running` has it.
            if is_ours := self.activity.claim(task.key, task.run_keys):
                self.running[task.key] = _Running(task, refreshed=time.monotonic())
        return is_ours

    def _refresh_claims(self) -> None:
        for key, running in self.running.items():
            if time.monotonic() - running.refreshed > REFRESH_SECONDS:
                running.refreshed = time.monotonic()
                self.activity.refresh(key, running.task.run_keys, running.share, running.seconds_left())


def _runs_user_code(task: Task) -> bool:
    """Tell whether a task has a user's code that can be sent to a worker. Some classes in memory cannot be."""
    with suppress(InputError):
        return any(run.learner.runs_user_code for run in task.runs) and bool(pack(task))
    return False
