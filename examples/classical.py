"""A method in NumPy: pllbench run --methods all examples/classical.py:Centroids"""

import numpy as np
from pydantic import Field

from pllbench import ClassicalMethod, Settings


class CentroidsSettings(Settings):
    rounds: int = Field(default=10, ge=1)


class Centroids(ClassicalMethod):
    """k-means in which an example may join only the clusters of its candidates."""

    settings_type = CentroidsSettings
    settings: CentroidsSettings
    search = {"rounds": [1, 3, 10]}

    def fit(self, features: np.ndarray, candidates: np.ndarray) -> None:
        weights = candidates / candidates.sum(1, keepdims=True)
        for _ in range(self.settings.rounds):
            self.centres = weights.T @ features / np.maximum(weights.sum(0), 1e-12)[:, None]
            self.labels = np.where(candidates, self.closeness(features), -np.inf).argmax(1)
            weights = np.eye(candidates.shape[1])[self.labels]

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.closeness(features).argmax(1)

    def recovered_labels(self) -> np.ndarray:
        return self.labels

    def closeness(self, features: np.ndarray) -> np.ndarray:
        """Return minus the squared distance to each centre, up to a term that is the same for all of them."""
        return 2 * features @ self.centres.T - np.square(self.centres).sum(1)
