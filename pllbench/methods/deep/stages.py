"""Stages of training as shares of the run, so that they shrink and grow with its epochs."""

import math

import torch
from torch import Tensor


def ramp(progress: Tensor, share: float) -> Tensor:
    """Return a factor that rises from 0 to 1 over that share of the run."""
    return (progress / share).clamp_max(1) if share else torch.ones_like(progress)


def first_epoch(share: float, epochs: int) -> int:
    """Return the first epoch, from 0, that starts after that share of the run."""
    return math.ceil(share * epochs - 1e-9)  # 0.07 × 100 rounds to more than 7.
