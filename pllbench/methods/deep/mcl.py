"""The unbiased risk estimator for multiple complementary labels, which takes any loss."""

from typing import Literal

from torch import Tensor

from pllbench.methods.base import Settings
from pllbench.methods.deep.contract import Batch, DeepMethod
from pllbench.methods.deep.exp import EXP


class MCLSettings(Settings):
    # PLENCH divides by the non-candidates' losses where the paper multiplies, which is not unbiased.
    form: Literal["paper", "plench"] = "paper"


class MCL(DeepMethod):
    citation = EXP.citation
    settings_type = MCLSettings
    settings: MCLSettings

    def class_losses(self, logits: Tensor) -> Tensor:
        """Return each class's loss as if it were the true one."""
        raise NotImplementedError

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        candidates = batch.candidates
        losses = self.class_losses(logits.to(candidates.dtype))  # The two sums nearly cancel, which bf16 cannot hold.
        inside, outside = (candidates * losses).sum(-1), ((1 - candidates) * losses).sum(-1)
        if self.settings.form == "plench":
            outside = 1 / outside.clamp_min(1e-7)
        excluded = (1 - candidates).sum(-1)
        risks = inside - (candidates.sum(-1) - 1) / excluded.clamp_min(1) * outside
        return ((excluded > 0) * risks).mean(-1)  # A full set says nothing.
