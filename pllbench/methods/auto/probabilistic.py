"""What `auto` shares with its trees and networks."""

from abc import abstractmethod

import numpy as np

from pllbench.methods.classical.contract import ClassicalMethod


class ProbabilisticMethod(ClassicalMethod):
    """A method that predicts its likeliest label. Its `fit` sets `_confidence`, which is zero outside the sets."""

    _confidence: np.ndarray

    @abstractmethod
    def probabilities(self, features: np.ndarray) -> np.ndarray: ...

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.probabilities(features).argmax(axis=1)

    def training_probabilities(self, features: np.ndarray) -> np.ndarray:
        return self._confidence

    def recovered_labels(self) -> np.ndarray:
        return self._confidence.argmax(axis=1)
