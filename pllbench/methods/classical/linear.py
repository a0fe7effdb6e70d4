"""What the methods with linear scores s = Wx share."""

import numpy as np

from pllbench.methods.classical.contract import ClassicalMethod
from pllbench.methods.classical.label_sets import best_candidate, softmax_rows


class LinearMethod(ClassicalMethod):
    """A linear model whose bias is the weight of a regularised constant feature. Its `fit` ends with `_keep`."""

    @classmethod
    def seconds_needed(cls, examples: int, features: int, classes: int) -> float:
        return 0.15 + examples * classes * (1e-5 + 3e-8 * features)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.scores(features).argmax(axis=1)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax_rows(self.scores(features))

    def recovered_labels(self) -> np.ndarray:
        return self._recovered

    def scores(self, features: np.ndarray) -> np.ndarray:
        return with_constant(features) @ self._weights.T

    def _keep(self, weights: np.ndarray, features: np.ndarray, candidates: np.ndarray) -> None:
        """Store the q×(d+1) weights and the recovered labels. `features` has the constant column."""
        self._weights = weights
        self._recovered = best_candidate(features @ weights.T, candidates)


def with_constant(features: np.ndarray) -> np.ndarray:
    # A sparse product would copy rows in any other order at every step.
    return np.ascontiguousarray(np.column_stack([features, np.ones(len(features))]))
