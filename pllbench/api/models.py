"""A fitted method of either kind that can predict rows it has never seen."""

from typing import Any

import numpy as np
import torch

from pllbench.errors import InputError
from pllbench.experiments.fitting import Lesson, deep_method, fitted_classical
from pllbench.experiments.runs import Learner
from pllbench.experiments.shipping import pack, unpack
from pllbench.hashing import derive_seed
from pllbench.methods.classical.label_sets import best_candidate, softmax_rows
from pllbench.training.hardware import Hardware
from pllbench.training.inputs import Inputs, fit_scaling
from pllbench.training.trainer import EVALUATION_ROWS, Member, Trainer


class _Portable:
    """Pickles with the code of a user's method on board, which plain pickle could not find again."""

    def __getstate__(self) -> bytes:
        return pack(vars(self))

    def __setstate__(self, packed: bytes) -> None:
        vars(self).update(unpack(packed))


class ClassicalModel(_Portable):
    def __init__(self, learner: Learner, lesson: Lesson) -> None:
        self.method, checked_predict = fitted_classical(learner, lesson)
        checked_predict(lesson.rows[:2])  # It refuses a `predict` that gives anything but labels.
        self.scaling = fit_scaling(lesson.features.reshape(len(lesson.rows), -1), lesson.rows)
        self.classes = lesson.candidates.shape[1]
        self.recovered = np.asarray(self.method.recovered_labels(), dtype=np.int64)
        self.details: dict[str, Any] = dict(self.method.details)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(self.method.predict(self._scaled(features)), dtype=np.int64)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        own = self.method.probabilities(self._scaled(features))
        return np.eye(self.classes)[self.predict(features)] if own is None else own

    def _scaled(self, features: np.ndarray) -> np.ndarray:
        return (features.reshape(len(features), -1) - self.scaling.mean) / self.scaling.std


class DeepModel(_Portable):
    """It keeps the network alone, and none of the training data."""

    def __init__(self, learner: Learner, lesson: Lesson, device: str) -> None:
        assert learner.training is not None
        seed = derive_seed(*lesson.trial, "model")
        member = Member(lesson.rows, lesson.candidates, lesson.scaling, seed, learner.training)
        trainer = Trainer(deep_method(learner), lesson.features, [member], Hardware(device))
        losses = []
        for epoch in trainer.train():
            losses += trainer.losses()
            _require_finite(losses[-1], learner, epoch)
        self.network, self.scaling, self.device = trainer.singles[0].eval(), lesson.scaling, torch.device(device)
        self.details: dict[str, Any] = {"losses": losses}
        scores = trainer.scores(0, lesson.rows).astype(np.float64)
        _require_finite(scores, learner, len(losses))
        self.recovered = best_candidate(scores, lesson.candidates)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._scores(features).argmax(axis=1)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax_rows(self._scores(features))

    @torch.no_grad()
    def _scores(self, features: np.ndarray) -> np.ndarray:
        inputs = Inputs(features, [self.scaling], self.device)
        chunks = torch.arange(len(features), device=self.device).split(EVALUATION_ROWS)
        return torch.cat([self.network(inputs.of_model(0, chunk)) for chunk in chunks]).cpu().double().numpy()


def _require_finite(values: float | np.ndarray, learner: Learner, epoch: int) -> None:
    if not np.isfinite(values).all():
        raise InputError(f"{learner.method.name} diverged: it is not finite by epoch {epoch}. Try a lower lr.")
