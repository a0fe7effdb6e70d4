"""DPCLS's dissimilarities A: augmented Lagrangian steps on α Σ_ik A_ik F_i·F_k + β tr(DLDᵀ), subject to D = A."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FIRST_PENALTY, PENALTY_GROWTH = 1e-4, 1.1  # μ
REDUCTION = 1e-2  # Each solve for D shrinks the residual of the last D by this factor.
BLOCK_ROWS = 64  # Rows do not depend on each other, and this many stay in the processor's cache.
WORK_ARRAYS = 16  # Of a block's size.


class Dissimilarity:
    def __init__(self, graph: "csr_array", candidates: np.ndarray, repulsion: float, smoothness: float) -> None:
        from scipy.sparse import diags_array

        self._laplacian = diags_array(graph.sum(axis=1)) - graph
        self._disjoint = ~(candidates @ candidates.T)
        self._repulsion, self._smoothness, self._penalty = repulsion, smoothness, FIRST_PENALTY
        self.values, self._smooth, self._multipliers = np.zeros((3, *graph.shape), np.float32)  # A, D and Φ

    @staticmethod
    def memory_needed(examples: int) -> int:
        return (3 * 4 + 1) * examples**2 + 4 * WORK_ARRAYS * BLOCK_ROWS * examples

    def update(self, confidence: np.ndarray) -> float:
        """Take one step of D, A, Φ and μ, and return max |D − A|."""
        from scipy.sparse import eye_array

        mu, gap, confidence = self._penalty, 0.0, confidence.astype(np.float32)
        system = (eye_array(len(confidence)) + 2 * self._smoothness / mu * self._laplacian).tocsr().astype(np.float32)
        for start in range(0, len(confidence), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            values, smooth, shift = self.values[rows], self._smooth[rows], self._multipliers[rows] / mu
            smooth += _solve(system, (values - shift).T - system @ smooth.T).T
            similarity = self._repulsion / mu * confidence[rows] @ confidence.T
            np.minimum(np.maximum(smooth + shift - similarity, self._disjoint[rows]), 1, out=values)
            difference = smooth - values
            self._multipliers[rows] += mu * difference
            gap = max(gap, float(np.abs(difference).max()))
        self._penalty *= PENALTY_GROWTH
        return gap


def _solve(system: "csr_array", right_sides: np.ndarray) -> np.ndarray:
    """Solve for all columns at once by conjugate gradients, with the diagonal as the preconditioner."""
    from scipy.sparse.linalg import LinearOperator, cg

    shape, size, inverse_diagonal = right_sides.shape, (right_sides.size,) * 2, 1 / system.diagonal()[:, None]
    product = LinearOperator(size, lambda flat: system @ flat.reshape(shape), dtype=system.dtype)
    preconditioner = LinearOperator(size, lambda flat: inverse_diagonal * flat.reshape(shape), dtype=system.dtype)
    return cg(product, right_sides.ravel(), rtol=REDUCTION, atol=1e-12, M=preconditioner)[0].reshape(shape)
