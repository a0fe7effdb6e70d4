"""Mixup: cross-entropy on blends of two examples and of their targets."""

from torch import Tensor, nn

from pllbench.methods.deep.contract import Batch
from pllbench.methods.deep.functional import cross_entropy

MIXUP_NOISE = 7  # The median of seven uniform numbers is Beta(4, 4).


def mixup_loss(classifier: nn.Module, targets: Tensor, batch: Batch) -> Tensor:
    """One mixing factor per batch. A batch is in random order, so each example's partner is the one before it."""
    beta = batch.noise[..., :1, :MIXUP_NOISE].sort(-1).values[..., MIXUP_NOISE // 2, None]
    partner_share = beta.minimum(1 - beta)

    def mixed(values: Tensor) -> Tensor:
        rows = values.flatten(targets.dim() - 1)
        return rows.lerp(rows.roll(1, -2), partner_share).view(values.shape)

    return cross_entropy(mixed(targets), classifier(mixed(batch.inputs)))
