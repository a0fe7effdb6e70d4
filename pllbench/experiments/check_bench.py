"""Small made-up problems, and a method set up on them as `run` would set it up."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pllbench.data.candidates import with_false_labels
from pllbench.experiments.fitting import Assignment, Lesson, deep_method, fit_classical
from pllbench.experiments.layouts import with_layout
from pllbench.experiments.method_settings import is_deep, split_settings
from pllbench.experiments.runs import Learner
from pllbench.methods.base import Method
from pllbench.training.hardware import Hardware
from pllbench.training.trainer import Member, Trainer

CLASSES = 5
LABELS = (_random := np.random.default_rng(0)).integers(CLASSES, size=400)
BLOBS = 4 * np.eye(CLASSES, 8)[LABELS] + _random.normal(size=(len(LABELS), 8))
IMAGES = _random.integers(256, size=(len(LABELS), 3, 12, 12), dtype=np.uint8)
CANDIDATES = with_false_labels(LABELS, CLASSES, 1, 0)
TEST = np.arange(300, 400)
TRAINING = {"epochs": 2, "lr": 0.01, "batch_size": 32}


class Outputs(NamedTuple):
    scores: np.ndarray  # For the test rows. A classical method's are its predictions, one-hot.
    loss: float = 0.0
    recovers_candidates: bool = True


def lesson(
    examples: int, seed: int = 0, start: int = 0, features: np.ndarray = BLOBS, candidates: np.ndarray = CANDIDATES
) -> Lesson:
    rows = np.arange(start, start + examples)
    return Lesson(features, rows, candidates[rows], (seed, 0))


@dataclass(frozen=True)
class Bench:
    method: type[Method]
    settings: dict[str, Any] = field(default_factory=dict)  # They win over what a check asks for.

    def learner(self, features: np.ndarray = BLOBS, **training: Any) -> Learner:
        deep = is_deep(self.method)
        values = (TRAINING | training if deep else {}) | self.settings
        settings, keys = split_settings(self.method, values, self.method.name)
        return with_layout(Learner(self.method, settings, keys if deep else None), features.shape[1:], CLASSES)

    def trainer(self, lessons: list[Lesson], **training: Any) -> Trainer:
        learner = self.learner(lessons[0].features, **training)
        assert learner.training is not None
        members = [
            Member(each.rows, each.candidates, each.scaling, each.trial[0], learner.training) for each in lessons
        ]
        return Trainer(deep_method(learner), lessons[0].features, members, Hardware())

    def outputs(self, taught: Lesson, **training: Any) -> Outputs:
        if is_deep(self.method):
            trainer = finished(self.trainer([taught], **training))
            return Outputs(trainer.scores(0, TEST), trainer.losses()[0])
        fit = fit_classical(Assignment(self.learner(), taught, TEST))
        recovers = taught.candidates[np.arange(len(taught.rows)), fit.recovered].all()
        return Outputs(np.eye(CLASSES)[fit.predictions[0]], recovers_candidates=bool(recovers))


def finished(trainer: Trainer) -> Trainer:
    for _ in trainer.train():
        pass
    return trainer
