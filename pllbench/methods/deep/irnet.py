"""IRNet: PiCO, in which a non-candidate joins a set once two views put it clearly ahead of every candidate.

Corrections start at a fixed share of the run. The authors' code waits until test accuracy stops rising.
"""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from pllbench.methods.deep.contract import Batch, State, Step
from pllbench.methods.deep.functional import batch_mean, cross_entropy, normalise, only_candidates
from pllbench.methods.deep.pico import PiCO, PiCONetwork, PiCOSettings, best_class

LEAST_WEIGHT = 1e-4


class IRNetSettings(PiCOSettings):
    start: float = Field(default=0.2, ge=0, le=1)  # The share of the epochs before any set may grow.
    margin: float = Field(default=0.008, ge=0)  # τ
    forward_weight: float = Field(default=6.0, ge=0)  # Of the cross-entropy,
    reverse_weight: float = Field(default=1.0, ge=0)  # and of the same with W and p exchanged.


class IRNet(PiCO):
    name = "irnet"
    title = "IRNet"
    citation = (
        "Lian, Xu, Chen, Sun, Liu, Feng, Tao. IRNet: Iterative Refinement Network for Noisy Partial Label Learning. "
        "TPAMI 2025."
    )
    note = "IRNet starts to correct the sets at a fixed epoch. Its authors' code finds that epoch by test accuracy."
    settings_type = IRNetSettings
    settings: IRNetSettings
    search = {"start": [0.1, 0.2, 0.4], "margin": [0.002, 0.008, 0.02, 0.05], "contrastive_weight": [0.5, 1.0]}
    views = ("strong", "weak")

    def warm_up_epochs(self, epochs: int) -> float:
        return max(self.settings.warm_up, self.settings.start * epochs)

    @classmethod
    def presets(cls, dataset: str, images: bool, candidates: str) -> dict[str, Any]:
        return {"margin": 0.002, "forward_weight": 1.0, "reverse_weight": 0.0} if dataset == "cifar100" else {}

    def initial_state(self, candidates: Tensor) -> State:
        return super().initial_state(candidates) | {"sets": candidates.clone()}

    def step(self, network: PiCONetwork, batch: Batch) -> Step:
        settings, sets = self.settings, batch.state["sets"]
        logits, queries, closeness = network.read(batch.inputs)
        with torch.no_grad():
            second = closeness if batch.views[1] is batch.inputs else network.read(batch.views[1])[2]
        weights = self.moved_weights(best_class(only_candidates(closeness, sets)), batch)
        floored = weights.clamp_min(LEAST_WEIGHT)
        loss = (
            settings.forward_weight * cross_entropy(floored, logits)
            - settings.reverse_weight * batch_mean(logits.softmax(-1) * floored.log())
            + self.contrast(network, queries, only_candidates(logits.detach(), sets), batch)
        )
        r = closeness.softmax(-1)
        added = self._ahead(r, sets) * self._ahead(second.softmax(-1), sets) * (batch.progress >= settings.start)
        batch.log(candidates=sets.sum(-1))
        return Step(loss, {"weights": normalise(weights + added * r), "sets": sets + added})

    def _ahead(self, r: Tensor, sets: Tensor) -> Tensor:
        """Return one-hot rows where the best label leads every candidate by more than τ, and otherwise zeros."""
        lead = r.amax(-1, keepdim=True) - (sets * r).amax(-1, keepdim=True)
        return best_class(r) * (lead > self.settings.margin)
