"""Nearest neighbours among features, on the device that holds them."""

import torch
from torch import Tensor

from pllbench.methods.neighbours import BLOCK_BYTES, nearest_neighbours


def neighbours_of(features: Tensor, k: int) -> Tensor:
    """Each row's k nearest other rows, nearest first, ties to the lowest index."""
    if features.device.type == "cpu":
        return torch.from_numpy(nearest_neighbours(features.numpy(), k)[0])
    return by_repeated_minimum(features, k)


def by_repeated_minimum(features: Tensor, k: int) -> Tensor:
    """`topk` would break ties arbitrarily, and a sort costs far more than a few passes."""
    found = torch.empty(len(features), min(k, len(features) - 1), dtype=torch.long, device=features.device)
    norms, height = features.square().sum(1), max(1, 4 * BLOCK_BYTES // (len(features) * features.element_size()))
    for start in range(0, len(features), height):
        rows = slice(start, start + height)
        distances = torch.addmm(norms, features[rows], features.T, alpha=-2)  # Less each row's own norm.
        distances.diagonal(start).fill_(torch.inf)
        for rank in range(found.shape[1]):
            found[rows, rank] = distances.argmin(1)
            distances.scatter_(1, found[rows, rank, None], torch.inf)
    return found
