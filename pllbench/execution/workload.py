"""A plan set against a runs folder and a machine: what is left to do, and the workers that will do it."""

from dataclasses import dataclass

import joblib

from pllbench.data.store import DataStore
from pllbench.errors import InputError
from pllbench.execution.context import WorkerContext
from pllbench.execution.scheduling import deal, group_into_tasks, with_generators
from pllbench.execution.tasks import Task
from pllbench.execution.trials import load_trial
from pllbench.fitting.learner import DeepLearner
from pllbench.methods.base import NotApplicable
from pllbench.methods.classical.memory import memory_limit
from pllbench.planning.planner import Planned
from pllbench.results.activity import Activity
from pllbench.results.store import RunStore
from pllbench.results.trial_store import generator_path
from pllbench.training.checkpoint import CheckpointPolicy, remove_checkpoint
from pllbench.training.hardware import Hardware, resolve_devices

MOST_DEFAULT_WORKERS = 16
MOST_THREADS = 8
SECONDS_WORTH_A_HINT = 10
START_SECONDS = 5
WORKER_BYTES = 2**30  # Python, torch and the allocator's slack.


@dataclass(frozen=True)
class Resources:
    devices: tuple[str, ...] = ()
    jobs: int | None = None
    stack_megabytes: int = 2048
    accelerations: frozenset[str] = frozenset()
    checkpoint_seconds: float = CheckpointPolicy.every_seconds
    shard: tuple[int, int] | None = None  # Its number from 0, and how many there are.
    only: frozenset[str] | None = None  # The keys of a cluster job's runs.

    @property
    def stack_bytes(self) -> int:
        return self.stack_megabytes * 2**20

    def tasks(self, planned: Planned, on_gpu: bool) -> list[Task]:
        """Return the tasks of the whole plan."""
        if "cuda-graphs" in self.accelerations and not on_gpu:
            raise InputError("--accelerate cuda-graphs needs a GPU. Leave it out on a CPU.")
        Hardware().claim()
        return group_into_tasks(planned.cells, self.stack_bytes, on_gpu)

    def own(self, tasks: list[Task]) -> list[Task]:
        if self.shard:
            number, count = self.shard
            shards = deal(tasks, count)
            return shards[number] if number < len(shards) else []
        return [task for task in tasks if self.only is None or any(run.key in self.only for run in task.runs)]


class Workload:
    def __init__(self, planned: Planned, resources: Resources, data: DataStore, runs: RunStore) -> None:
        self.store, self.devices = runs, resolve_devices(resources.devices)
        self.on_gpu = self.devices != ["cpu"]
        if resources.jobs and resources.jobs < len(self.devices):
            raise InputError(
                f"--jobs {resources.jobs} would leave some of the {len(self.devices)} GPUs idle. "
                "Raise it, leave it out, or name fewer devices."
            )
        self.all_tasks = resources.tasks(planned, self.on_gpu)
        own = resources.own(self.all_tasks)
        self.runs = {run.key: run for task in own for run in task.runs}
        self.pending = {key for key in self.runs if not runs.is_finished(key)}
        self.tasks = with_generators([task for task in own if any(r.key in self.pending for r in task.runs)], runs.root)

        # Threads follow from the whole plan too, since their number can change the last bits of a sum.
        workers, threads = self._share_cores(resources.jobs, len(self.all_tasks))
        self.parallel_tasks = min(workers, joblib.cpu_count())
        self.memory = memory_limit() - workers * WORKER_BYTES  # For the tasks.
        self.contexts = [
            WorkerContext(
                data=data,
                runs=runs,
                hardware=Hardware(self.devices[worker % len(self.devices)], threads, resources.accelerations),
                stack_bytes=resources.stack_bytes,
                policy=CheckpointPolicy(resources.checkpoint_seconds),
            )
            for worker in range(workers)
        ]

    @property
    def guessed_seconds(self) -> float:
        """Estimate the wall time on a CPU."""
        seconds = [task.seconds for task in self.tasks if not task.declines]
        return START_SECONDS + max([sum(seconds) / self.parallel_tasks, *seconds])

    @property
    def is_bound_by_products(self) -> bool:
        """Tell whether networks' large matrix products make up most of a wait that is worth shortening."""
        deep = [task for task in self.tasks if any(isinstance(run.learner, DeepLearner) for run in task.runs)]
        heavy = sum(task.seconds for task in deep if task.uses_threads) / len(self.contexts)
        return heavy > max(SECONDS_WORTH_A_HINT, self.guessed_seconds / 2)

    @property
    def plan_lacks_generators(self) -> bool:
        return len(with_generators(self.all_tasks, self.store.root)) > len(self.all_tasks)

    def keep_generators_only(self) -> None:
        self.tasks = [task for task in self.tasks if task.generator]

    def store_trials(self) -> int:
        """Draw and store every split and candidate set, and return their number."""
        context, count = self.contexts[0], 0
        for trial in {run.trial.key: run.trial for run in self.runs.values()}.values():
            try:
                load_trial(trial, context.data.load(trial.sampling.data.name), context)
                count += 1
            except NotApplicable:
                continue  # Its runs will record why.
            except FloatingPointError as error:
                raise InputError(f"{trial.sampling.data.name}: {error}.") from None
        return count

    def clear_leftovers(self) -> None:
        """Remove the claims of killed commands, and the checkpoints of runs that have since finished."""
        store = self.store
        Activity(store.root).clear_stale()
        planned = {task.key: task.run_keys for task in self.all_tasks}
        for task, noted in store.checkpointed_runs().items():
            runs = noted or planned.get(task)
            if all(map(store.is_finished, runs)) if runs else generator_path(store.root, task).exists():
                remove_checkpoint(store.checkpoint_folder(task))

    def _share_cores(self, jobs: int | None, tasks: int) -> tuple[int, int]:
        """Return the number of workers and of threads for each. Only --jobs can make them exceed the cores."""
        cores = joblib.cpu_count(only_physical_cores=True)  # It heeds affinity masks and container quotas.
        fitting = max(1, memory_limit() // (2 * WORKER_BYTES))
        default = len(self.devices) if self.on_gpu else min(cores, fitting, MOST_DEFAULT_WORKERS)
        workers = min(jobs or default, tasks)
        usable = cores if self.on_gpu else min(jobs or cores, cores)
        return workers, max(1, min(usable // workers, MOST_THREADS))
