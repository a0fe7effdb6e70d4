"""Mixup: cross-entropy on blends of two examples and of their targets.

A batch has one mixing factor. It is in random order, so each example's partner is the one before it.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pllbench.methods.deep.contract import Batch
from pllbench.methods.deep.functional import cross_entropy

MIXUP_NOISE = 7  # The median of seven uniform numbers is Beta(4, 4).
BETA_NOISE = 2  # What `beta_blend` reads.


class Blend(NamedTuple):
    share: Tensor  # (..., 1, 1): the partner's, which is at most a half.
    partners: Tensor | None = None  # (..., B, 1): their places in the batch, where they are not the rows before.

    def of_partners(self, rows: Tensor) -> Tensor:
        return rows.roll(1, -2) if self.partners is None else rows.gather(-2, self.partners.expand_as(rows))

    def mixed(self, values: Tensor) -> Tensor:
        """Mix each row of inputs or targets with its partner's."""
        rows = values.flatten(self.share.dim() - 1)
        return rows.lerp(self.of_partners(rows), self.share).view(values.shape)


def mixup_loss(classifier: nn.Module, targets: Tensor, batch: Batch) -> Tensor:
    beta = batch.noise[..., :1, :MIXUP_NOISE].sort(-1).values[..., MIXUP_NOISE // 2, None]
    blend = Blend(beta.minimum(1 - beta))
    return cross_entropy(blend.mixed(targets), classifier(blend.mixed(batch.inputs)))


def beta_blend(noise: Tensor, alpha: float, chosen: Tensor | None = None) -> Blend:
    """Draw a blend whose factor is from Beta(α, α). Chosen rows (..., B, 1) mix only with each other."""
    # By the polar method this is t²/ν for Student's t with ν = 2α, and (1 + t/√(ν + t²))/2 is Beta(α, α).
    squared = (noise[..., :1, :1] ** (-1 / alpha) - 1) * (math.pi * noise[..., :1, 1:2]).cos().square()
    share = (1 - (1 + 1 / squared).rsqrt()) / 2
    if chosen is None:
        return Blend(share)
    places = torch.arange(chosen.shape[-2], device=chosen.device).unsqueeze(-1)
    latest = torch.where(chosen > 0, places, -1).cummax(-2).values
    return Blend(share, torch.where(latest < 0, latest[..., -1:, :].clamp_min(0), latest).roll(1, -2))
