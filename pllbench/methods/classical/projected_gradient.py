"""The solver of every quadratic programme in the label confidences F, whose rows are distributions on S_i."""

from collections.abc import Callable

import numpy as np

from pllbench.methods.classical.label_sets import project_onto_simplex

TOLERANCE = 1e-5  # F is solved once a step moves no confidence by more.
MAX_STEPS = 500


def minimise_confidence(
    gradient: Callable[[np.ndarray], np.ndarray], curvature: np.ndarray, candidates: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Minimise by accelerated projected gradient. `curvature` (n×1) bounds the Hessian, and sets each row's step."""
    confidence, ahead, run = start, start, 0
    for _ in range(MAX_STEPS):
        previous, confidence = confidence, project_onto_simplex(ahead - gradient(ahead) / curvature, candidates)
        step, move = confidence - ahead, confidence - previous
        if np.abs(step).max() < TOLERANCE:
            break
        run = run + 1 if np.vdot(curvature * step, move) > 0 else 1  # Momentum that leads uphill starts again.
        ahead = confidence + (run - 1) / (run + 2) * move
    return confidence
