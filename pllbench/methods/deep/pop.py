"""POP: PRODEN on candidate sets from which unlikely labels are removed for good.

As in the authors' code, it updates from the same pass and purifies once per window. In PLENCH dropped labels return.
The authors train on three views of an image, and this, like PLENCH, on one.
"""

import math

import torch
from pydantic import Field
from torch import Tensor, nn

from pllbench.methods.base import LogUniform, Settings
from pllbench.methods.deep.contract import Batch, Model, Problem, State
from pllbench.methods.deep.functional import candidate_softmax, normalise
from pllbench.methods.deep.proden import PRODEN

THETA_LIMIT = 0.4
STALLED_SHARE = 1e-4  # Of all n × q cells: theta grows when a purification clears fewer.


class POPSettings(Settings):
    warm_up: int = Field(default=20, ge=0)  # The first epoch, from 0, after which labels may be removed.
    window: int = Field(default=5, ge=1)  # Epochs between purifications, whose weights are averaged.
    theta: float = Field(default=1e-3, ge=0, le=1)  # A label goes when its weight is below this share of the top one.
    inc: float = Field(default=1e-3, ge=0, le=1)  # Relative growth of theta.


class POP(PRODEN):
    name = "pop"
    title = "POP"
    citation = (
        "Xu, Liu, Lv, Qiao, Geng. Progressive Purification for Instance-Dependent Partial Label Learning. ICML 2023."
    )
    settings_type = POPSettings
    settings: POPSettings
    search = {
        "warm_up": [10, 15, 20],
        "window": [3, 4, 5, 6, 7],
        "theta": LogUniform(low=3.16e-5, high=3.16e-3),
        "inc": LogUniform(low=3.16e-5, high=3.16e-3),
    }
    relative_cost = 1.5

    def warm_up_epochs(self, epochs: int) -> float:
        return math.ceil(self.settings.warm_up / self.settings.window) * self.settings.window + 1

    def build(self, problem: Problem) -> nn.Module:
        network = super().build(problem)
        network.register_buffer("theta", torch.tensor(self.settings.theta))
        return network

    def initial_state(self, candidates: Tensor) -> State:
        # The windows do not overlap, so one sum stands for a window's tables.
        return super().initial_state(candidates) | {"sets": candidates.clone(), "sum": torch.zeros_like(candidates)}

    def update(self, logits: Tensor, batch: Batch) -> State:
        return {"weights": candidate_softmax(logits, batch.state["sets"])}

    def before_epoch(self, epoch: int, model: Model) -> None:
        finished = epoch - 1
        if finished < 0:
            return
        model.state["sum"].add_(model.state["weights"])
        if finished % self.settings.window == 0:
            if finished >= self.settings.warm_up:
                self._purify(model.state, model.network.theta)
            model.state["sum"].zero_()

    def _purify(self, state: State, theta: Tensor) -> None:
        sets, total = state["sets"], state["sum"]
        cleared = (sets > 0) & (total < theta * total.amax(-1, keepdim=True))
        sets.masked_fill_(cleared, 0)
        state["weights"].copy_(normalise(sets * total))
        if theta < THETA_LIMIT and cleared.sum() < STALLED_SHARE * sets.numel():
            theta.mul_(1 + self.settings.inc)
