"""What every method must do. `pllbench check` and the test suite both run these."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from pllbench.errors import InputError
from pllbench.experiments.check_bench import (
    CANDIDATES,
    CLASSES,
    IMAGES,
    LABELS,
    TEST,
    Bench,
    Outputs,
    finished,
    lesson,
)
from pllbench.experiments.method_settings import is_deep, own_ranges
from pllbench.methods.base import ContractError, NotApplicable
from pllbench.own_code import own_traceback

LEAST_ACCURACY = 0.85
STACK_TOLERANCE = 1e-3  # On the scores.


class Verdict(NamedTuple):
    status: Literal["ok", "note", "failed"]  # A note is for what is allowed, but worth knowing.
    detail: str = ""
    traceback: str = ""


@dataclass(frozen=True)
class Check:
    name: str
    test: Callable[[Bench], Verdict]
    advice: str
    deep_only: bool = False

    def applies_to(self, bench: Bench) -> bool:
        return is_deep(bench.method) or not self.deep_only

    def run(self, bench: Bench) -> Verdict:
        try:
            return self.test(bench)
        except NotApplicable as refusal:
            return Verdict("note", f"declined: {refusal}")
        except (ContractError, InputError) as error:
            return Verdict("failed", str(error))
        except (Exception, SystemExit) as error:
            return Verdict("failed", f"it raised {type(error).__name__}", own_traceback(error))


def _has_valid_ranges(bench: Bench) -> Verdict:
    return Verdict("ok", ", ".join(own_ranges(bench.method)) or "it has none of its own")


def _learns(bench: Bench) -> Verdict:
    outputs = bench.outputs(lesson(300), epochs=15, lr=0.03)
    accuracy = (outputs.scores.argmax(1) == LABELS[TEST]).mean()
    if fault := _fault(outputs):
        return Verdict("failed", fault)
    return Verdict("ok" if accuracy > LEAST_ACCURACY else "failed", f"{accuracy:.0%} on five well separated classes")


def _repeats(bench: Bench) -> Verdict:
    first, second = (bench.outputs(lesson(100, seed=1)).scores for _ in range(2))
    if not np.array_equal(first, second, equal_nan=True):
        return Verdict("failed", "two runs with one seed differ")
    if is_deep(bench.method) and np.array_equal(first, bench.outputs(lesson(100, seed=2)).scores):
        return Verdict("failed", "runs with different seeds are the same")
    return Verdict("ok")


def _takes_tiny_sets(bench: Bench) -> Verdict:
    return _survives(bench, {f"{size} examples": lesson(size) for size in (2, 9, 33)}, backbone="mlp-bn")


def _takes_any_set_size(bench: Bench) -> Verdict:
    singletons, third = np.eye(CLASSES, dtype=bool)[LABELS], np.arange(len(LABELS))[:, None] % 3
    mixed = np.select([third == 0, third == 1], [singletons, CANDIDATES], True)
    sets = {"one candidate each": singletons, "all labels as candidates": singletons | True, "mixed sets": mixed}
    return _survives(bench, {case: lesson(40, candidates=candidates) for case, candidates in sets.items()})


def _takes_images(bench: Bench) -> Verdict:
    images = {"3×12×12 images": lesson(16, features=IMAGES)}
    return _survives(bench, images, backbone="lenet", batch_size=8, epochs=1, augment="weak")


def _stacks(bench: Bench) -> Verdict:
    lessons = [lesson(70 + seed, seed, start=100 * seed) for seed in range(2)]
    singles = [finished(bench.trainer([each], lr=3e-3)) for each in lessons]
    if (layout := bench.learner(lr=3e-3).layout) and layout.obstacle:
        return Verdict("note", f"its models train singly, which is slower: {layout.obstacle}")
    if not singles[0].method.stackable:
        return Verdict("note", "its models train singly, which is slower: it sets stackable = False")
    stack = finished(bench.trainer(lessons, lr=3e-3))
    gap = np.abs([stack.scores(index, TEST) - one.scores(0, TEST) for index, one in enumerate(singles)]).max()
    return Verdict("ok") if gap <= STACK_TOLERANCE else Verdict("failed", f"scores differ by {gap:.2g}")


def _resumes(bench: Bench) -> Verdict:
    whole = bench.trainer([lesson(100)], epochs=3)
    stops = (1, whole.total_epochs * whole.steps_per_epoch - 4)
    snapshots: dict[int, dict[str, Any]] = {}

    def pause() -> None:
        if whole.steps_done in stops:
            snapshots[whole.steps_done] = copy.deepcopy(whole.snapshot())

    for _ in whole.train(pause):
        pass
    for step, snapshot in snapshots.items():
        resumed = bench.trainer([lesson(100)], epochs=3)
        resumed.restore(snapshot)
        if not np.array_equal(finished(resumed).scores(0, TEST), whole.scores(0, TEST), equal_nan=True):
            return Verdict("failed", f"a run that is resumed after step {step} ends elsewhere")
    return Verdict("ok")


def _survives(bench: Bench, cases: dict[str, Any], **training: Any) -> Verdict:
    declined = []
    for case, taught in cases.items():
        try:
            if fault := _fault(bench.outputs(taught, **training)):
                return Verdict("failed", f"with {case}, {fault}")
        except NotApplicable:
            declined.append(case)
    return Verdict("note", f"it declines {', '.join(declined)}") if declined else Verdict("ok")


def _fault(outputs: Outputs) -> str:
    if not (math.isfinite(outputs.loss) and np.isfinite(outputs.scores).all()):
        return "its loss or scores are not finite"
    return "" if outputs.recovers_candidates else "recovered_labels() gives a label that is no candidate"


CHECKS = (
    Check(
        "search ranges", _has_valid_ranges, "Each key of `search` is a setting, with a list of values or a LogUniform."
    ),
    Check(
        "learns",
        _learns,
        "Look at the sign of the loss, which is minimised, and at its axes: the last is the class, the one before it "
        "the example. If a warm-up takes more than 15 epochs, shorten it with --set.",
    ),
    Check(
        "repeats under a seed",
        _repeats,
        "Draw from self.seed, batch.noise, or the global generators of torch, numpy and random, which are seeded for "
        "you. Seed none of them yourself, and keep nothing in the class or the module between runs.",
    ),
    Check(
        "tiny sets",
        _takes_tiny_sets,
        "A batch may have two rows, and a class may be in none of them. Clamp counts and denominators, or raise "
        "NotApplicable with the reason.",
    ),
    Check(
        "full and singleton sets",
        _takes_any_set_size,
        "A row may have one candidate, or no non-candidate. Clamp what you divide by or take the logarithm of.",
    ),
    Check(
        "images",
        _takes_images,
        "A deep method's inputs may be (..., B, C, H, W). Get features from problem.new_backbone(), or raise "
        "NotApplicable with the reason.",
    ),
    Check(
        "stacked equals single",
        _stacks,
        "Use negative axes, and never reduce over the leading model axis. Or set stackable = False.",
        deep_only=True,
    ),
    Check(
        "resumes exactly",
        _resumes,
        "A checkpoint holds the network's parameters and buffers and the tables of initial_state(), and nothing on "
        "`self`. Keep state there, and count with batch.steps or batch.epoch.",
        deep_only=True,
    ),
)
