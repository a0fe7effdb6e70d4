"""The symmetric neighbour graph with Gaussian weights."""

from typing import TYPE_CHECKING

import numpy as np

from pllbench.methods.neighbours import nearest_neighbours, neighbour_graph

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def gaussian_graph(features: np.ndarray, neighbours: int) -> tuple["csr_array", float]:
    """Return exp(−d²/σ²) averaged with its transpose, and σ, the mean distance to the k-th neighbour."""
    indices, distances = nearest_neighbours(features, neighbours)
    width = float(distances.max(axis=1, initial=0).mean()) or 1.0
    graph = neighbour_graph(indices, np.exp(-((distances / width) ** 2)))
    return (graph + graph.T) / 2, width
