"""A run, before it has happened: one method with its settings on one trial."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pllbench.experiments.method_settings import split_settings
from pllbench.experiments.sampling import Sampling
from pllbench.experiments.search import Tuning
from pllbench.hashing import derive_seed, hash_values
from pllbench.methods.base import Method, Settings
from pllbench.results.record import Identity
from pllbench.results.trial_store import trial_key
from pllbench.training.probe import Layout
from pllbench.training.settings import TrainingSettings


@dataclass(frozen=True)
class TrialSpec:
    sampling: Sampling
    seed: int
    fold: int

    @property
    def key(self) -> str:
        sampling = self.sampling
        return trial_key(sampling.data.content_hash, sampling.candidates, sampling.recipe, self.seed, self.fold)

    def seed_for(self, purpose: str) -> int:
        return derive_seed(self.seed, self.fold, purpose)


@dataclass(frozen=True)
class Learner:
    method: type[Method]
    settings: Settings
    training: TrainingSettings | None  # None for a classical method.
    tuning: Tuning | None = None
    layout: Layout | None = None  # What a probe found, for a deep method from outside.
    backbone_hash: str = ""  # Of the code of backbones from installed packages.

    def with_values(self, values: dict[str, Any]) -> "Learner":
        """One setting of its search."""
        settings, training = split_settings(self.method, self.resolved | values, self.method.name)
        return replace(self, settings=settings, training=self.training and training, tuning=None)

    @property
    def runs_own_code(self) -> bool:
        return bool(self.method.code_hash or self.backbone_hash)

    @cached_property
    def resolved(self) -> dict[str, Any]:
        return self.settings.model_dump() | (self.training.identity() if self.training else {})


@dataclass(frozen=True)
class Run:
    trial: TrialSpec
    learner: Learner
    is_first: bool = False  # Of its cell. That run keeps test representations.

    @property
    def identity(self) -> Identity:
        return Identity(
            data_hash=self.trial.sampling.data.content_hash,
            candidates=self.trial.sampling.candidates,
            sampling=self.trial.sampling.recipe,
            method=self.learner.method.name,
            version=self.learner.method.version,
            settings=self.learner.resolved,
            seed=self.trial.seed,
            fold=self.trial.fold,
            tuning=self.learner.tuning.identity() if self.learner.tuning else None,
            code_hash=self.learner.method.code_hash + self.learner.backbone_hash,
        )

    @cached_property
    def key(self) -> str:
        return hash_values(self.identity.model_dump(exclude_defaults=True))

    @property
    def fingerprint(self) -> str:
        return hash_values(self.identity.model_dump(exclude_defaults=True, exclude={"seed", "fold"}))

    def __str__(self) -> str:
        sampling = self.trial.sampling
        fold = f", fold {self.trial.fold}" if sampling.folds else ""
        return (
            f"{self.learner.method.name} on {sampling.data.name}, {sampling.candidates}, seed {self.trial.seed}{fold}"
        )
