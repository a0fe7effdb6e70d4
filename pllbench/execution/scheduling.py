"""Groups a plan's runs into tasks, in the order that makes a report useful soonest."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from pllbench.execution.tasks import Task
from pllbench.execution.trials import generator_key
from pllbench.fitting.halving import round_rows, round_sizes
from pllbench.fitting.learner import ClassicalLearner, DeepLearner
from pllbench.fitting.method_settings import training_names
from pllbench.methods.base import Settings
from pllbench.methods.deep.cc import CC
from pllbench.planning.feasibility import footprint_of, refusal
from pllbench.planning.runs import Run, TrialSpec
from pllbench.results.trial_store import generator_path, trial_path
from pllbench.training.capacity import Footprint

CORE_FLOPS = 60e9
CORE_BYTES = 3e9
STEP_OVERHEAD_SECONDS = 1e-3
FLOPS_WORTH_THREADS = 3e8


def group_into_tasks(cells: Sequence[Sequence[Run]], budget: int, on_gpu: bool) -> list[Task]:
    """Group runs into tasks.

    Stacks follow from the plan and the budget alone, so a run meets the same neighbours however often it starts.
    """
    tasks: list[Task] = []
    for runs in cells:
        learner = runs[0].learner
        try:
            if isinstance(learner, DeepLearner):
                tasks += [*_deep_tasks(learner, runs, budget, on_gpu)]
            else:
                declines = bool(refusal(learner, runs[0].trial.sampling))
                tasks += [_classical_task(learner, run, declines) for run in runs]
        except (Exception, SystemExit):
            if not learner.runs_user_code:
                raise
            # Each run then meets the exception itself, and records it.
            tasks += [Task(runs=(run,), seconds=STEP_OVERHEAD_SECONDS, memory=0, uses_threads=False) for run in runs]
    dataset_seconds: dict[str, float] = defaultdict(float)
    for task in tasks:
        dataset_seconds[task.runs[0].trial.sampling.data.name] += task.seconds

    def position(task: Task) -> tuple[int, float, str, float]:
        """Give every cell a first trial before any gets a second, and put cheap data sets first."""
        trial = task.runs[0].trial
        return trial.seed, dataset_seconds[trial.sampling.data.name], trial.sampling.candidates, -task.seconds

    return sorted(tasks, key=position)


def deal(tasks: Sequence[Task], shards: int) -> list[list[Task]]:
    """Share tasks among shards.

    The longest task goes to the emptiest shard, and so on. The order of a command's arguments plays no part.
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
    """Put a task for each missing generator network before the first task that needs it."""
    ordered: list[Task] = []
    planned: set[str] = set()
    for task in tasks:
        trials = [run.trial for run in task.runs if run.trial.sampling.generator]
        undrawn = [trial for trial in trials if not trial_path(runs_dir, trial.key).exists()]
        needed = {key: t for t in undrawn if not generator_path(runs_dir, key := generator_key(t)).exists()}
        ordered += [_generator_task(trial) for key, trial in needed.items() if key not in planned]
        planned |= needed.keys()
        ordered.append(replace(task, after=frozenset(needed)) if needed else task)
    return ordered


def _deep_tasks(learner: DeepLearner, runs: Sequence[Run], budget: int, on_gpu: bool) -> Iterator[Task]:
    """Yield a task for each stack.

    The models of a full search fill the stacks, so such a run is a task by itself. Halving leaves few models for its
    late rounds, so the folds of a cross-validation share a task.
    """
    shares_task = not learner.tuning or learner.tuning.strategy == "halving"
    by_batching: dict[object, list[Run]] = defaultdict(list)
    for run in runs:
        sampling = run.trial.sampling
        size_is_unknown = sampling.folds and sampling.setting.imbalance  # A long tail follows the fold's labels.
        batching = learner.training.batching(sampling.train_examples(run.trial.fold))
        by_batching[run.key if size_is_unknown else (batching, learner.tuning and run.trial.seed)].append(run)
    for alike in by_batching.values():
        footprint, steps = _cost(learner, alike[0].trial)
        capacity = footprint.capacity(budget, on_gpu)
        searched = [_cost(each, alike[0].trial)[0] for each in _by_backbone(learner)]
        for stack in footprint.stacks(alike, budget if shares_task else 0, on_gpu):
            models = len(stack) * _fits_per_run(stack[0])
            together = min(math.ceil(models), capacity)
            step_seconds = fmean(_step_seconds(each, min(together, each.capacity(budget, on_gpu))) for each in searched)
            yield Task(
                runs=tuple(stack),
                seconds=learner.method.relative_cost * steps * models * step_seconds,
                memory=0 if on_gpu else footprint.peak_bytes(together, len(stack)),
                uses_threads=together * footprint.step_flops > FLOPS_WORTH_THREADS,
            )


def _by_backbone(learner: DeepLearner) -> list[DeepLearner]:
    """Return the learner with each backbone that it searches, since those may differ tenfold in cost."""
    key = training_names(learner.method)["backbone"]
    names = learner.tuning.space.get(key) if learner.tuning else None
    return [learner.with_values({key: name}) for name in names] if isinstance(names, list) else [learner]


def _classical_task(learner: ClassicalLearner, run: Run, declines: bool) -> Task:
    data, examples = run.trial.sampling.data, run.trial.sampling.train_examples(run.trial.fold)
    features, fits = math.prod(data.shape), [(1, examples)]
    if tuning := learner.tuning:
        folds, used = tuning.inner_folds_of(examples)
        inner = examples - examples // folds
        rounds = zip(round_sizes(tuning.size), round_rows(inner, data.classes), strict=True)
        fits += [
            (used * count, rows) for count, rows in (rounds if tuning.strategy == "halving" else [(tuning.size, inner)])
        ]
    seconds = sum(count * learner.method.seconds_needed(rows, features, data.classes) for count, rows in fits)
    return Task(
        runs=(run,),
        seconds=learner.method.relative_cost * seconds,
        declines=declines,
        memory=learner.method.memory_needed(examples, features, data.classes),
        uses_threads=examples > 3000,
    )


def _generator_task(trial: TrialSpec) -> Task:
    assert trial.sampling.generator is not None
    footprint, steps = _cost(DeepLearner(CC, Settings(), trial.sampling.generator), trial)
    return Task(
        generator=trial,
        seconds=steps * _step_seconds(footprint, 1),
        memory=footprint.step_bytes,
        uses_threads=footprint.step_flops > FLOPS_WORTH_THREADS,
    )


def _fits_per_run(run: Run) -> float:
    """Return a run's cost, counted in fits on all training rows."""
    if not (tuning := run.learner.tuning):
        return 1
    return 1 + tuning.search_cost(run.trial.sampling.train_examples(run.trial.fold))


def _step_seconds(footprint: Footprint, together: int) -> float:
    return STEP_OVERHEAD_SECONDS / together + footprint.step_flops / CORE_FLOPS + footprint.step_bytes / CORE_BYTES


def _cost(learner: DeepLearner, trial: TrialSpec) -> tuple[Footprint, int]:
    """Return one model's footprint, and its number of steps."""
    examples = trial.sampling.train_examples(trial.fold)
    footprint, (_, steps) = footprint_of(learner, trial.sampling, examples), learner.training.batching(examples)
    return footprint, steps * (learner.training.epochs + footprint.extra_epochs)
