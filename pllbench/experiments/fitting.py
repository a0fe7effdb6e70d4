"""Fitting methods. Nothing here sees a true label: predictions go out, and are scored elsewhere."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from pllbench.experiments.runs import Learner
from pllbench.experiments.workplace import Workplace
from pllbench.hashing import derive_seed
from pllbench.methods.base import ContractError
from pllbench.methods.classical.contract import ClassicalMethod
from pllbench.methods.deep.contract import DeepMethod
from pllbench.results.record import Selection
from pllbench.training.acceleration import Compiled
from pllbench.training.checkpoint import Checkpoint
from pllbench.training.inputs import Scaling, fit_scaling
from pllbench.training.randomness import seeded_everywhere
from pllbench.training.trainer import Member, Trainer

CURVE_POINTS = 10
MOST_REPRESENTATIONS = 5000


@dataclass(frozen=True)
class Lesson:
    """What a method learns from."""

    features: np.ndarray  # Of the whole data set.
    rows: np.ndarray
    candidates: np.ndarray  # For those rows.
    trial: tuple[int, int]  # Its seed and fold.

    @cached_property
    def scaling(self) -> Scaling:
        return fit_scaling(self.features, self.rows)


@dataclass(frozen=True)
class Assignment:
    learner: Learner
    lesson: Lesson
    test_rows: np.ndarray
    keeps_representations: bool = False


@dataclass
class Fit:
    predictions: list[np.ndarray] = field(default_factory=list)  # For the test rows, at each of `epochs` if deep.
    epochs: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    recovered: np.ndarray = field(default_factory=lambda: np.empty(0))
    taught: np.ndarray | None = None  # The positions of `recovered` among the training rows, if it has only some.
    representations: tuple[np.ndarray, np.ndarray] | None = None  # Some test rows, and a vector for each.
    selection: Selection | None = None
    details: dict[str, Any] = field(default_factory=dict)
    caveat: str = ""
    failure: str = ""


def deep_method(learner: Learner) -> DeepMethod:
    assert issubclass(learner.method, DeepMethod)
    with _own_randomness(learner, 0):
        method = learner.method(learner.settings)
    return learner.layout.apply(method) if learner.layout else method


def curve_epochs(learner: Learner) -> list[int]:
    """Where a learning curve is measured and a search may stop: never within a method's own warm-up."""
    assert learner.training is not None
    epochs, extra = learner.training.epochs, deep_method(learner).extra_epochs
    return sorted({extra + math.ceil(epochs * point / CURVE_POINTS) for point in range(1, CURVE_POINTS + 1)})


def start_trainer(models: Sequence[tuple[Learner, Lesson]], place: Workplace) -> Trainer:
    members = []
    for learner, lesson in models:
        assert learner.training is not None
        seed = derive_seed(*lesson.trial, "model")
        members.append(Member(lesson.rows, lesson.candidates, lesson.scaling, seed, learner.training))
    learner, lesson = models[0]
    return Trainer(deep_method(learner), lesson.features, members, place.hardware)


def fit_stack(
    assignments: Sequence[Assignment], place: Workplace, checkpoint: Checkpoint, last_epoch: int | None = None
) -> list[Fit]:
    trainer = start_trainer([(each.learner, each.lesson) for each in assignments], place)
    epochs = [epoch for epoch in curve_epochs(assignments[0].learner) if epoch <= (last_epoch or epoch)]
    points = checkpoint.notes.setdefault("curves", [])
    for epoch in checkpoint.train("fit", trainer):
        if epoch in epochs:
            losses = trainer.losses()
            points.append([_point(losses[m], trainer.scores(m, each.test_rows)) for m, each in enumerate(assignments)])
            if epoch == epochs[-1] or not any(points[-1]):
                break
        place.progress(epoch / epochs[-1])
    curves = zip(*points, strict=True)
    return [_deep_fit(trainer, m, assignments[m], epochs, curve) for m, curve in enumerate(curves)]


def fit_classical(assignment: Assignment) -> Fit:
    method, predict = fitted_classical(assignment.learner, assignment.lesson)
    predictions, (rows, classes) = [predict(assignment.test_rows)], assignment.lesson.candidates.shape
    with _own_randomness(assignment.learner, method.seed):
        recovered = _labels(method.recovered_labels(), rows, classes, "recovered_labels")
    details = {key: value.item() if isinstance(value, np.generic) else value for key, value in method.details.items()}
    return Fit(predictions, recovered=recovered, details=details, caveat=method.caveat)


def fitted_classical(learner: Learner, lesson: Lesson) -> tuple[ClassicalMethod, Callable[[np.ndarray], np.ndarray]]:
    """The method, and a function that predicts rows of the data set with it."""
    assert issubclass(learner.method, ClassicalMethod)
    seed = derive_seed(*lesson.trial, "method")
    if learner.method.code_hash:
        seed %= 2**32  # scikit-learn takes no larger one.
    flat = lesson.features.reshape(len(lesson.features), -1)
    mean, std = fit_scaling(flat, lesson.rows)
    with _own_randomness(learner, seed):
        method = learner.method(learner.settings, seed)
        method.fit((flat[lesson.rows] - mean) / std, lesson.candidates.copy())

    def predict(rows: np.ndarray) -> np.ndarray:
        with _own_randomness(learner, seed):
            return _labels(method.predict((flat[rows] - mean) / std), len(rows), lesson.candidates.shape[1], "predict")

    return method, predict


def _own_randomness(learner: Learner, seed: int) -> AbstractContextManager[object]:
    return seeded_everywhere(seed, torch.device("cpu")) if learner.method.code_hash else nullcontext()


def _labels(returned: Any, rows: int, classes: int, function: str) -> np.ndarray:
    """A column or a matrix would broadcast against the true labels, and give a wrong accuracy."""
    labels = np.asarray(returned)
    if labels.shape != (rows,) or not np.isin(labels, np.arange(classes)).all():
        found = "other values" if labels.shape == (rows,) else f"shape {labels.shape}"
        raise ContractError(f"{function}() must return {rows} labels from 0 to {classes - 1}, and gave {found}")
    return labels.astype(np.int64)


def _point(loss: float, scores: np.ndarray) -> tuple[float, torch.Tensor] | None:
    """One point of a curve, in types that a checkpoint can hold, or None for a model that has diverged."""
    return (loss, torch.tensor(scores.argmax(1))) if math.isfinite(loss) and np.isfinite(scores).all() else None


def _deep_fit(trainer: Trainer, model: int, assignment: Assignment, epochs: list[int], curve: Sequence[Any]) -> Fit:
    details: dict[str, Any] = {"stack_size": len(trainer.members)}
    if isinstance(trainer.forward, Compiled) and trainer.forward.failure:
        details["not_compiled"] = trainer.forward.failure
    if not all(curve):
        epoch = epochs[curve.index(None)]
        return Fit(details=details, failure=f"diverged: not finite by epoch {epoch}; try a lower lr")
    lesson = assignment.lesson
    recovered = np.where(lesson.candidates, trainer.scores(model, lesson.rows), -np.inf).argmax(1)
    fit = Fit([labels.numpy() for _, labels in curve], epochs, [loss for loss, _ in curve], recovered, details=details)
    if assignment.keeps_representations:
        rows = assignment.test_rows
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_REPRESENTATIONS), dtype=int)]
        fit.representations = rows, trainer.representations(model, rows)
    return fit
