"""The training keys of one model, with its backbone looked up."""

import math
from typing import Any

from pydantic import ValidatorFunctionWrapHandler, field_validator

from pllbench.methods.base import Settings
from pllbench.networks.file_backbone import FileBackbone
from pllbench.networks.registry import resolve_backbone
from pllbench.training_keys import TrainingKeys, Trait, keys_with

_DEFAULTS = TrainingKeys().model_dump(exclude=set(keys_with(Trait.ALWAYS_HASHED)))


class TrainingSettings(Settings, TrainingKeys):
    @field_validator("backbone", mode="wrap")
    @classmethod
    def _resolve_backbone(cls, value: object, as_text: ValidatorFunctionWrapHandler) -> str:
        return value if isinstance(value, FileBackbone) else resolve_backbone(as_text(value))

    def identity(self) -> dict[str, Any]:
        """Return the keys that enter a run's key."""
        return self.model_dump(exclude={key for key, default in _DEFAULTS.items() if getattr(self, key) == default})

    def batching(self, examples: int) -> tuple[int, int]:
        """Return the batch size and the steps per epoch. The remainder is dropped, and a small set is one batch."""
        size = min(self.batch_size, examples)
        return size, examples // size

    def epochs_for(self, steps: int, examples: int) -> int:
        return math.ceil(steps / self.batching(examples)[1])
