"""Groups a plan's runs into tasks, in the order that makes a report useful soonest."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from pllbench.experiments.fitting import deep_method
from pllbench.experiments.runs import Learner, Run, TrialSpec
from pllbench.experiments.tasks import GeneratorTask, Task
from pllbench.experiments.trials import generator_file, generator_key
from pllbench.methods.base import Settings
from pllbench.methods.classical.contract import ClassicalMethod
from pllbench.methods.deep.cc import CC
from pllbench.methods.deep.contract import Problem
from pllbench.results.trial_store import trial_path
from pllbench.training.capacity import Footprint, measure_footprint

CORE_FLOPS = 60e9
CORE_BYTES = 3e9
STEP_OVERHEAD_SECONDS = 1e-3
FLOPS_WORTH_THREADS = 3e8


def group_into_tasks(cells: Sequence[Sequence[Run]], budget: int, on_gpu: bool) -> list[Task]:
    """Stacks follow from the plan and the budget alone, so a run meets the same neighbours however often it starts."""
    tasks: list[Task] = []
    for runs in cells:
        try:
            tasks += [*(_deep_tasks(runs, budget, on_gpu) if runs[0].learner.training else map(_classical_task, runs))]
        except (Exception, SystemExit):
            if not runs[0].learner.runs_own_code:
                raise
            # Each run then meets the exception itself, and records it.
            tasks += [Task(runs=(run,), seconds=STEP_OVERHEAD_SECONDS, memory=0, uses_threads=False) for run in runs]
    dataset_seconds: dict[str, float] = defaultdict(float)
    for task in tasks:
        dataset_seconds[task.runs[0].trial.sampling.data.name] += task.seconds

    def position(task: Task) -> tuple[int, float, str, float]:
        """Every cell gets a first trial before any gets a second, and cheap data sets lead."""
        trial = task.runs[0].trial
        return trial.seed, dataset_seconds[trial.sampling.data.name], trial.sampling.candidates, -task.seconds

    return sorted(tasks, key=position)


def deal(tasks: Sequence[Task], shards: int) -> list[list[Task]]:
    """The longest task goes to the emptiest shard, and so on. The order of a command's arguments plays no part.

    Each shard keeps the order of `tasks`. Empty shards, which would come last, are left out.
    """
    loads = [(0.0, number) for number in range(min(shards, len(tasks)))]
    owners = {}
    for task in sorted(tasks, key=lambda task: (-task.seconds, task.key)):
        load, owners[task.key] = loads[0]
        heapq.heapreplace(loads, (load + task.seconds, owners[task.key]))
    dealt: list[list[Task]] = [[] for _ in loads]
    for task in tasks:
        dealt[owners[task.key]].append(task)
    return dealt


def with_generators(tasks: Sequence[Task], runs_dir: Path) -> list[Task]:
    """Puts a task for each missing generator network before the first task that needs it."""
    ordered: list[Task] = []
    planned: set[str] = set()
    for task in tasks:
        trials = [run.trial for run in task.runs if run.trial.sampling.generator]
        undrawn = [trial for trial in trials if not trial_path(runs_dir, trial.key).exists()]
        needed = {generator_key(trial): trial for trial in undrawn if not generator_file(trial, runs_dir).exists()}
        ordered += [_generator_task(trial) for key, trial in needed.items() if key not in planned]
        planned |= needed.keys()
        ordered.append(replace(task, after=frozenset(needed)) if needed else task)
    return ordered


def _deep_tasks(runs: Sequence[Run], budget: int, on_gpu: bool) -> Iterator[Task]:
    """A tuned run is a task by itself: the models of its search fill the stacks."""
    learner, training = runs[0].learner, runs[0].learner.training
    assert training is not None
    by_batching: dict[tuple[int, int], list[Run]] = defaultdict(list)
    for run in runs:
        by_batching[training.batching(run.trial.sampling.train_examples(run.trial.fold))].append(run)
    for alike in by_batching.values():
        footprint, steps = _cost(learner, alike[0].trial)
        capacity = footprint.capacity(budget, on_gpu)
        for members in footprint.stacks(alike, 0 if learner.tuning else budget, on_gpu):
            models = len(members) * _fits_per_run(members[0])
            together = min(math.ceil(models), capacity)
            yield Task(
                runs=tuple(members),
                seconds=steps * models * _step_seconds(footprint, together),
                memory=0 if on_gpu else together * (footprint.step_bytes + footprint.table_bytes),
                uses_threads=together * footprint.step_flops > FLOPS_WORTH_THREADS,
            )


def _classical_task(run: Run) -> Task:
    assert issubclass(run.learner.method, ClassicalMethod)
    data, examples = run.trial.sampling.data, run.trial.sampling.train_examples(run.trial.fold)
    features = math.prod(data.shape)
    return Task(
        runs=(run,),
        seconds=_fits_per_run(run) * (0.02 + examples**2 * (4 * features + 4000) / CORE_FLOPS),
        memory=run.learner.method.memory_needed(examples, features, data.classes),
        uses_threads=examples > 3000,
    )


def _generator_task(trial: TrialSpec) -> Task:
    footprint, steps = _cost(Learner(CC, Settings(), trial.sampling.generator), trial)
    return GeneratorTask(
        trial=trial,
        seconds=steps * _step_seconds(footprint, 1),
        memory=footprint.step_bytes,
        uses_threads=footprint.step_flops > FLOPS_WORTH_THREADS,
    )


def _fits_per_run(run: Run) -> float:
    """Counted in fits on all training rows."""
    if not (tuning := run.learner.tuning):
        return 1
    examples = run.trial.sampling.train_examples(run.trial.fold)
    folds, used = tuning.inner_folds_of(examples)
    return 1 + tuning.budget * used * (1 - 1 / folds)


def _step_seconds(footprint: Footprint, together: int) -> float:
    return STEP_OVERHEAD_SECONDS / together + footprint.step_flops / CORE_FLOPS + footprint.step_bytes / CORE_BYTES


def _cost(learner: Learner, trial: TrialSpec) -> tuple[Footprint, int]:
    """One model's footprint, and its number of steps."""
    assert learner.training is not None
    data, examples = trial.sampling.data, trial.sampling.train_examples(trial.fold)
    batch, steps = learner.training.batching(examples)
    problem = Problem(data.shape, data.classes, learner.training.backbone)
    footprint = _footprint(replace(learner, tuning=None), problem, batch, examples)
    return footprint, steps * (learner.training.epochs + deep_method(learner).extra_epochs)


@cache
def _footprint(learner: Learner, problem: Problem, batch: int, examples: int) -> Footprint:
    return measure_footprint(deep_method(learner), problem, batch, examples)
