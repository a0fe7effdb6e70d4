"""PL-AGGD: label confidences, a neighbour graph and a kernel regression, each fitted in turn to the other two.

It minimises λ‖X − WX‖² + μ‖F − WF‖² + ‖F − Q‖² + γ tr(AᵀKA), with scores Q = KA + 1bᵀ. X has rows of unit length.
Each row of W is a distribution on that row's neighbours, and each row of F a distribution on S_i.
"""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from pllbench.methods.base import LogUniform, Settings
from pllbench.methods.classical.kernel_regression import KernelRegressionMethod
from pllbench.methods.classical.label_sets import best_candidate, normalise_rows, project_onto_simplex
from pllbench.methods.classical.memory import require_memory
from pllbench.methods.neighbours import nearest_neighbours, neighbour_graph, unit_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TIE_RIDGE = 1e-9  # Makes a row's weights unique: neighbours that serve equally well share their weight.
TOLERANCE = 1e-5  # F is solved once a step moves no confidence by more.
MAX_STEPS = 500
GRAM_ROWS = 256  # Rows whose k×d differences are held at once.


class PLAGGDSettings(Settings):
    neighbours: int = Field(default=10, ge=1, description="k, the number of rows that reconstruct a row")
    reconstruction: float = Field(default=1.0, ge=0, le=1e6, description="λ, the weight of the features in the graph")
    smoothness: float = Field(default=1.0, ge=0, le=1e6, description="μ, the weight of agreement with the neighbours")
    regularisation: float = Field(default=0.05, ge=1e-8, le=1e6, description="γ, the weight of the ridge penalty")
    iterations: int = Field(default=10, ge=1, description="rounds of graph, confidence and regression update")


class PLAGGD(KernelRegressionMethod):
    name = "pl-aggd"
    title = "PL-AGGD"
    citation = "Wang, Li and Zhang. Adaptive graph guided disambiguation for partial label learning. KDD 2019."
    settings_type = PLAGGDSettings
    settings: PLAGGDSettings
    search = {
        "neighbours": [5, 10, 20],
        "smoothness": LogUniform(low=0.03, high=3),
        "regularisation": LogUniform(low=1e-3, high=1),
    }

    def fit(self, features: np.ndarray, candidates: np.ndarray) -> None:
        settings, examples = self.settings, len(features)
        gram_bytes = 8 * examples * min(settings.neighbours, examples) ** 2
        require_memory(self.memory_needed(examples, features.shape[1], candidates.shape[1]) + 4 * gram_bytes)
        points = unit_rows(features)
        indices, _ = nearest_neighbours(points, settings.neighbours)
        feature_grams = difference_grams(points, indices)
        graph = neighbour_graph(indices, convex_weights(feature_grams))
        confidence = smoothed_confidence(graph, candidates, normalise_rows(candidates))
        regression = self._start_regression(features, settings.regularisation)
        scores = self._regress(regression, confidence)
        for _ in range(settings.iterations):
            grams = settings.reconstruction * feature_grams
            grams += settings.smoothness * difference_grams(confidence, indices)
            graph = neighbour_graph(indices, convex_weights(grams))
            confidence = smoothed_confidence(graph, candidates, confidence, scores, settings.smoothness)
            scores = self._regress(regression, confidence)
        self._recovered = best_candidate(confidence, candidates)


def difference_grams(points: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """For each row, the k×k matrix G with wᵀGw = ‖x − Σ_m w_m x_m‖² for neighbour weights that sum to 1."""
    grams = np.empty((*indices.shape, indices.shape[1]))
    for start in range(0, len(points), GRAM_ROWS):
        rows = slice(start, start + GRAM_ROWS)
        differences = points[indices[rows]] - points[rows, None]
        grams[rows] = differences @ differences.mT
    return grams


def convex_weights(grams: np.ndarray) -> np.ndarray:
    """For each G, the distribution w that minimises wᵀGw.

    At u = tw, the least value over t of uᵀGu + (Σu − 1)² rises with wᵀGw. So non-negative least squares finds w.
    """
    from scipy.optimize import nnls

    examples, k, _ = grams.shape
    if k == 0:  # A lone row has no neighbours.
        return np.empty((examples, 0))
    traces = np.trace(grams, axis1=1, axis2=2)[:, None, None]
    factors = np.linalg.cholesky(grams / np.where(traces > 0, traces, 1) + TIE_RIDGE * np.eye(k), upper=True)
    systems, target = np.concatenate([factors, np.ones((examples, 1, k))], axis=1), np.eye(k + 1)[k]
    return normalise_rows(np.array([nnls(system, target, maxiter=100 * k)[0] for system in systems]))


def smoothed_confidence(
    graph: "csr_array",
    candidates: np.ndarray,
    start: np.ndarray,
    scores: np.ndarray | None = None,
    smoothness: float = 1.0,
) -> np.ndarray:
    """The F that minimises μ‖F − WF‖² + ‖F − Q‖², by accelerated projected gradient. Without Q, the first term."""
    from scipy.sparse import eye_array

    residual = eye_array(len(start), format="csr") - graph
    # Each row takes a step of its own, by Gershgorin's bound: one popular neighbour must not slow all the rest.
    curvature = 2 * smoothness * (1 + graph.sum(axis=0))[:, None] + (scores is not None)
    confidence, ahead, run = start, start, 0
    for _ in range(MAX_STEPS):
        gradient = smoothness * (residual.T @ (residual @ ahead))
        if scores is not None:
            gradient += ahead - scores
        previous, confidence = confidence, project_onto_simplex(ahead - gradient / curvature, candidates)
        step, move = confidence - ahead, confidence - previous
        if np.abs(step).max() < TOLERANCE:
            break
        run = run + 1 if np.vdot(curvature * step, move) > 0 else 1  # Momentum that leads uphill starts again.
        ahead = confidence + (run - 1) / (run + 2) * move
    return confidence
