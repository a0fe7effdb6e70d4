"""Row-wise operations on label scores and on candidate sets, which come as a boolean n×q matrix."""

import numpy as np


def normalise_rows(weights: np.ndarray) -> np.ndarray:
    """Scale non-negative rows to sum to 1. A row of zeros stays zero."""
    totals = weights.sum(axis=1, keepdims=True)
    return weights / np.where(totals > 0, totals, 1)


def softmax_rows(scores: np.ndarray) -> np.ndarray:
    return normalise_rows(np.exp(scores - scores.max(axis=1, keepdims=True)))


def best_candidate(scores: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return each row's highest-scoring candidate, even if all score −∞. Ties go to the lowest label."""
    return np.where(candidates, np.maximum(scores, np.finfo(float).min), -np.inf).argmax(axis=1)


def project_onto_simplex(values: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return, for each row, the nearest (Euclidean) distribution that is zero outside its candidates."""
    masked = np.where(candidates, values, -np.inf)
    descending = np.sort(masked, axis=1)[:, ::-1]
    # These thresholds rise while the next entry still exceeds them and fall afterwards, so the largest is the one.
    thresholds = (descending.cumsum(axis=1) - 1) / np.arange(1, values.shape[1] + 1)
    return np.maximum(masked - thresholds.max(axis=1, keepdims=True), 0)


def within_candidates(probabilities: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return each row's distribution on its candidates. It is uniform where none of them has any probability."""
    return normalise_rows(np.where(candidates, np.maximum(probabilities, 1e-300), 0))
