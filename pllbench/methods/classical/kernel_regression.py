"""What the methods share that alternate kernel ridge regression with an update of the label confidences."""

import numpy as np

from pllbench.methods.classical.contract import ClassicalMethod
from pllbench.methods.classical.kernels import KernelRidge, kernel_product
from pllbench.methods.classical.label_sets import project_onto_simplex


class KernelRegressionMethod(ClassicalMethod):
    """A method that predicts with the last regression that `_regress` made. Its `fit` sets `_recovered`."""

    model_kind = "kernel"
    _recovered: np.ndarray

    @classmethod
    def memory_needed(cls, examples: int, features: int, classes: int) -> int:
        return super().memory_needed(examples, features, classes) + 8 * examples**2

    @classmethod
    def seconds_needed(cls, examples: int, features: int, classes: int) -> float:
        return super().seconds_needed(examples, features, classes) + examples**2 * (4e-9 * classes + 1e-11 * examples)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.scores(features).argmax(axis=1)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        scores = self.scores(features)
        return project_onto_simplex(scores, np.ones(scores.shape, dtype=bool))

    def recovered_labels(self) -> np.ndarray:
        return self._recovered

    def scores(self, features: np.ndarray) -> np.ndarray:
        return kernel_product(features, self._features, self._gamma, self._coefficients) + self._bias

    def _start_regression(self, features: np.ndarray, ridge: float) -> KernelRidge:
        """Factorise the kernel. The caller holds the result, so that its n×n factor is freed when the fit ends."""
        regression = KernelRidge(features, ridge)
        self._features, self._gamma = features, regression.gamma
        self.details["kernel_width"] = regression.width
        return regression

    def _regress(self, regression: KernelRidge, confidence: np.ndarray) -> np.ndarray:
        """Fit the regression to the confidences, and return the training rows' scores."""
        self._coefficients, self._bias, scores = regression.fit(confidence)
        return scores
