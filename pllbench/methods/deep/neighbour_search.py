"""Nearest neighbours among features, on the device that holds them."""

import numpy as np
import torch
from torch import Tensor

from pllbench.methods.neighbours import BLOCK_BYTES

TILE = 1024  # Rows and columns of the distances that are held at once on a CPU.


def neighbours_of(features: Tensor, k: int) -> Tensor:
    """Each row's k nearest other rows, nearest first, ties to the lowest index."""
    if features.device.type == "cpu":
        return torch.from_numpy(by_tiles(features.numpy(), k))
    return by_repeated_minimum(features, k)


def by_tiles(features: np.ndarray, k: int) -> np.ndarray:
    """Distances are symmetric, so a tile above the diagonal serves its rows and its columns: half the products."""
    found = np.zeros((len(features), min(k, len(features) - 1)), np.int64)
    best, norms = np.full(found.shape, np.inf, features.dtype), np.einsum("ij,ij->i", features, features)

    def offer(distances: np.ndarray, first_row: int, first_column: int) -> None:
        """Each row meets the tiles in the order of their columns, so a stable sort leaves ties to the lowest index."""
        rows = np.flatnonzero(distances.min(1) < best[first_row : first_row + len(distances), -1])
        own, offered = first_row + rows, distances[rows]
        values, indices = [best[own]], [found[own]]
        for _ in range(min(found.shape[1], offered.shape[1])):
            nearest = offered.argmin(1, keepdims=True)
            values.append(np.take_along_axis(offered, nearest, 1))
            indices.append(first_column + nearest)
            np.put_along_axis(offered, nearest, np.inf, 1)
        order = np.hstack(values).argsort(1, kind="stable")[:, : found.shape[1]]
        best[own], found[own] = (np.take_along_axis(np.hstack(each), order, 1) for each in (values, indices))

    for top in range(0, len(features) if found.size else 0, TILE):
        doubled = -2 * features[top : top + TILE]
        for left in range(top, len(features), TILE):
            tile = doubled @ features[left : left + TILE].T
            tile += norms[left : left + TILE]
            tile += norms[top : top + TILE, None]
            if left == top:
                np.fill_diagonal(tile, np.inf)
            else:
                offer(tile.T, left, top)
            offer(tile, top, left)
    return found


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
