"""CAVL: cross-entropy on the one candidate with the largest class activation value."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from pllbench.methods.base import Settings
from pllbench.methods.deep.contract import Batch, State
from pllbench.methods.deep.functional import only_candidates
from pllbench.methods.deep.proden import PRODEN


class CAVLSettings(Settings):
    # The released code multiplies by the mask, so a non-candidate wins when every candidate's value is negative.
    rule: Literal["candidates", "released"] = "candidates"
    # Extra epochs on uniform weights before the first hard target. The paper has none.
    warm_up: int = Field(default=0, ge=0)


class CAVL(PRODEN):
    name = "cavl"
    title = "CAVL"
    citation = (
        "Zhang, Feng, Han, Liu, Niu, Qin, Sugiyama. Exploiting Class Activation Value for Partial-Label Learning. "
        "ICLR 2022."
    )
    settings_type = CAVLSettings
    settings: CAVLSettings
    fresh_pass = True

    def warm_up_epochs(self, epochs: int) -> float:
        return self.settings.warm_up

    def update(self, logits: Tensor, batch: Batch) -> State:
        values = logits * (1 - logits).abs()
        released = self.settings.rule == "released"
        masked = values * batch.candidates if released else only_candidates(values, batch.candidates)
        chosen = torch.zeros_like(masked).scatter(-1, masked.argmax(-1, keepdim=True), 1.0)
        if self.settings.warm_up:
            chosen = torch.where(batch.epoch < self.settings.warm_up, batch.state["weights"], chosen)
        return {"weights": chosen}
