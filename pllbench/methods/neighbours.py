"""Exact Euclidean distances and nearest neighbours, in blocks of bounded size, and graphs of them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BLOCK_BYTES = 64 * 2**20


def squared_distance_blocks(queries: np.ndarray, points: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yields a slice of the queries and their squared distances to all points. The caller may overwrite a block."""
    point_norms = np.einsum("ij,ij->i", points, points)
    height = max(1, BLOCK_BYTES // (len(points) * np.result_type(queries, points).itemsize))
    for start in range(0, len(queries), height):
        rows = slice(start, min(start + height, len(queries)))
        block = (-2 * queries[rows]) @ points.T
        block += point_norms
        block += np.einsum("ij,ij->i", queries[rows], queries[rows])[:, None]
        yield rows, np.maximum(block, 0, out=block)


def nearest_neighbours(points: np.ndarray, k: int, queries: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Indices of each query's k nearest points and the distances to them, nearest first, ties to the lowest index.

    Without queries, each point is a query and is left out of its own list; its duplicates are not.
    k is capped at the number of points on offer. Takes float32 or float64 rows, and computes in that type.
    """
    leave_self_out = queries is None
    queries = points if queries is None else queries
    k = min(k, len(points) - leave_self_out)
    indices = np.empty((len(queries), k), dtype=np.int64)
    distances = np.empty((len(queries), k), dtype=np.result_type(queries, points))
    if k == 0:
        return indices, distances
    for rows, squared in squared_distance_blocks(queries, points):
        if leave_self_out:
            np.fill_diagonal(squared[:, rows], np.inf)
        indices[rows] = _smallest(squared, k)
        distances[rows] = np.sqrt(np.take_along_axis(squared, indices[rows], axis=1))
    return indices, distances


def unit_rows(features: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(features, axis=1, keepdims=True)
    return np.divide(features, np.where(norms > 0, norms, 1), order="C")


def neighbour_graph(indices: np.ndarray, weights: np.ndarray) -> "csr_array":
    """The n×n matrix whose row i has `weights[i]` in the columns `indices[i]`."""
    from scipy.sparse import csr_array

    examples, k = indices.shape
    return csr_array(
        (weights.ravel(), indices.ravel(), k * np.arange(examples + 1)), shape=(examples, examples), copy=True
    )


def _smallest(values: np.ndarray, k: int) -> np.ndarray:
    """The first k columns of a stable argsort. `argpartition` would break ties at the k-th value arbitrarily."""
    columns = np.empty((len(values), k), dtype=np.int64)
    for index, row in enumerate(values):
        shortlist = np.flatnonzero(row <= np.partition(row, k - 1)[k - 1])
        columns[index] = shortlist[np.argsort(row[shortlist], kind="stable")[:k]]
    return columns
