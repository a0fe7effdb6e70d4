"""A table with a row for each training example: pllbench run --methods all examples/stateful.py:MovingTargets"""

from pydantic import Field
from torch import Tensor

from pllbench import Batch, DeepMethod, Settings, State


class MovingTargetsSettings(Settings):
    momentum: float = Field(default=0.8, ge=0, lt=1)


class MovingTargets(DeepMethod):
    """Each example's target is a moving average of the model's predictions among its candidates."""

    title = "Moving targets"
    settings_type = MovingTargetsSettings
    settings: MovingTargetsSettings
    search = {"momentum": [0.5, 0.8, 0.95]}

    def initial_state(self, candidates: Tensor) -> State:
        return {"targets": candidates / candidates.sum(-1, keepdim=True)}

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return -(batch.state["targets"] * logits.log_softmax(-1)).sum(-1).mean(-1)

    def update(self, logits: Tensor, batch: Batch) -> State:
        predicted = logits.masked_fill(batch.candidates == 0, -1e9).softmax(-1)
        momentum = self.settings.momentum
        return {"targets": momentum * batch.state["targets"] + (1 - momentum) * predicted}
