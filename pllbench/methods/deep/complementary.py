"""Losses for one complementary label, applied to candidate sets: each non-candidate is such a label."""

from torch import Tensor

from pllbench.methods.deep.contract import Batch, DeepMethod
from pllbench.methods.deep.functional import pair_mean


class ComplementaryLoss(DeepMethod):
    def pair_losses(self, logits: Tensor) -> Tensor:
        """Return each class's loss as if it were the complementary label. It must be finite for candidates too."""
        raise NotImplementedError

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        # These losses rest on 1 - p, of which bf16 keeps too little.
        return pair_mean(self.pair_losses(logits.to(batch.candidates.dtype)), batch.candidates)
