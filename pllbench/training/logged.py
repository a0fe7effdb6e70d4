"""The values that steps give to `batch.log`, summed on the device over an epoch."""

from collections.abc import Mapping

import torch
from torch import Tensor

from pllbench.methods.base import ContractError


class LoggedValues:
    def __init__(self, models: int, device: torch.device) -> None:
        self.models, self.device = models, device
        # Each model's sum, and its number of steps, since a name may occur in some turns or phases alone.
        self.totals: dict[str, Tensor] = {}

    def add(self, values: Mapping[str, Tensor | float]) -> None:
        for name, value in values.items():
            if name not in self.totals:  # Never within a CUDA graph, whose first steps are eager.
                self.totals[name] = torch.zeros(2, self.models, device=self.device)
            sums, steps = self.totals[name]
            sums += self.per_model(name, value)
            steps += 1

    def per_model(self, name: str, value: Tensor | float) -> Tensor | float:
        if isinstance(value, int | float):
            return value
        if not isinstance(value, Tensor):
            raise ContractError(f"batch.log() takes tensors and numbers, and '{name}' is a {type(value).__name__}")
        value = value.detach().float()
        if self.models == 1 or not value.dim():
            return value.mean()
        if len(value) != self.models:
            raise ContractError(f"the logged value '{name}' must have the model axis first")
        return value.reshape(self.models, -1).mean(1)

    def clear(self) -> None:
        for totals in self.totals.values():
            totals.zero_()

    def restore(self, totals: Mapping[str, Tensor]) -> None:
        self.totals = {name: saved.to(self.device, copy=True) for name, saved in totals.items()}

    def means(self) -> dict[str, list[float]]:
        """Return each model's mean of each name, or NaN for a name that the epoch did not log."""
        return {name: (sums / steps).tolist() for name, (sums, steps) in self.totals.items()}
