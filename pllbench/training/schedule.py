"""The learning rate over a run. As a tensor function of the step, it has no state and fits in a CUDA graph."""

import math

import torch
from torch import Tensor

from pllbench.training.settings import TrainingSettings

COSINE_END = 1e-3
DROP = 0.1
ONE_CYCLE_PEAK, ONE_CYCLE_START, ONE_CYCLE_END = 0.3, 1 / 25, 1 / 25e4  # As torch's OneCycleLR has them.


def rate_factor(training: TrainingSettings, step: Tensor, steps: int) -> Tensor | None:
    """Return what multiplies the learning rate at a step, counted from 0, or None if the rate never changes."""
    if training.schedule == "constant" and not training.lr_warm_up:
        return None
    factor = _scheduled(training, step.double() / steps)
    if training.lr_warm_up:
        factor = factor * ((step + 1) / (training.lr_warm_up * steps)).clamp_max(1)
    return factor.float()


def _scheduled(training: TrainingSettings, progress: Tensor) -> Tensor:
    match training.schedule:
        case "cosine":
            return _half_cosine(1, COSINE_END, progress)
        case "steps":
            intervals = (progress - training.lr_drop_at) / training.lr_drop_every + 1e-9  # 0.8 - 0.7 rounds below 0.1.
            return DROP ** (intervals.floor() + 1).clamp_min(0)
        case "one-cycle":
            rising = _half_cosine(ONE_CYCLE_START, 1, progress / ONE_CYCLE_PEAK)
            falling = _half_cosine(1, ONE_CYCLE_END, (progress - ONE_CYCLE_PEAK) / (1 - ONE_CYCLE_PEAK))
            return torch.where(progress < ONE_CYCLE_PEAK, rising, falling)
    return torch.ones_like(progress)


def _half_cosine(start: float, end: float, progress: Tensor) -> Tensor:
    return end + (start - end) * (1 + (math.pi * progress).cos()) / 2
