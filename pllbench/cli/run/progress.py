"""What `run` shows while it works: a bar on a terminal, and a line now and then in a log."""

import time
from collections import Counter
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from pllbench.cli.options import duration, notify
from pllbench.cli.run.messages import print_outcomes
from pllbench.execution.tasks import Task
from pllbench.execution.workload import Workload
from pllbench.results.record import Record

LOG_SECONDS = 30
# The time left is shown once the start of the workers no longer swamps the pace: after this long,
SETTLING_SECONDS = 20
# and after this share of the work or this much of it, in the plan's estimated seconds.
SETTLING_SHARE, SETTLING_WORK = 0.05, 300


class RunProgress:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.statuses: Counter[str] = Counter()
        self.tracebacks: set[str] = {""}  # Each is shown once.
        self.work = sum(task.seconds for task in workload.tasks)
        self.finished_work = 0.0
        self.running_work: dict[int, float] = {}
        self.resuming = set(workload.store.checkpointed_runs())
        self.resumed_work = 0.0  # An earlier command did it, so it says nothing about this one's pace.
        self.started = self.logged = time.monotonic()
        console = Console(stderr=True)
        columns = BarColumn(), TextColumn("{task.description}")
        self.bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self.line = self.bar.add_task("starting", total=1)

    def __enter__(self) -> Self:
        self.bar.__enter__()
        return self

    def __exit__(self, interruption: object, *_: object) -> None:
        self.bar.__exit__(None, None, None)
        if not interruption:
            print_outcomes(self.statuses, self.elapsed)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def advanced(self, task: Task, share: float) -> None:
        if task.key in self.resuming:
            self.resuming.remove(task.key)
            self.resumed_work += share * task.seconds
        self.running_work[id(task)] = share * task.seconds
        self._show()

    def warned(self, message: str) -> None:
        notify(f"Warning: {message}")

    def finished(self, task: Task, records: list[Record]) -> None:
        self.running_work.pop(id(task), None)
        self.finished_work += task.seconds
        if not records:
            self.statuses["elsewhere"] += sum(run.key in self.workload.pending for run in task.runs)
        for record in (record for record in records if record.key in self.workload.pending):
            self.statuses[record.status] += 1
            if record.status == "failed":
                notify(f"Failed: {self.workload.runs[record.key]}: {record.reason}")
                if record.identity.code_hash and record.traceback not in self.tracebacks:
                    self.tracebacks.add(record.traceback)
                    notify(record.traceback)
        self._show()

    def _show(self) -> None:
        share = min(1.0, (self.finished_work + sum(self.running_work.values())) / self.work)
        text = f"{self.statuses.total()} of {len(self.workload.pending)} runs, {share:.0%} of the work"
        gained = share - self.resumed_work / self.work
        if self.elapsed > SETTLING_SECONDS and gained > min(SETTLING_SHARE, SETTLING_WORK / self.work):
            text += f", about {duration(self.elapsed * (1 - share) / gained)} left"
        self.bar.update(self.line, completed=share, description=text)
        if self.bar.disable and time.monotonic() - self.logged > LOG_SECONDS:
            self.logged = time.monotonic()
            notify(text)
