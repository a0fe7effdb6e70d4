"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), which regress on weights over the candidates.

The weights are equal, or revised once by trees that have not seen the row.
"""

from typing import Any

import numpy as np

from pllbench.methods.auto.probabilistic import ProbabilisticMethod
from pllbench.methods.base import Settings
from pllbench.methods.classical.label_sets import normalise_rows, within_candidates

REVISING_SHARE = 0.3  # The trees of the revision, as a share of those that predict.
REVISING_LEAF_ROWS = 3


class TreesSettings(Settings):
    trees: int
    revised: bool = False


class Trees(ProbabilisticMethod):
    settings_type = TreesSettings
    settings: TreesSettings

    @classmethod
    def memory_needed(cls, examples: int, features: int, classes: int) -> int:
        return super().memory_needed(examples, features, classes) + 10_000 * examples

    @classmethod
    def seconds_needed(cls, examples: int, features: int, classes: int) -> float:
        return 0.2 + 2e-5 * examples * features**0.5 * (1 + classes / 20)

    def fit(self, features: np.ndarray, candidates: np.ndarray) -> None:
        """Grow the trees, and keep them as arrays, which a model file can hold."""
        random, features = np.random.default_rng(self.seed), features.astype(np.float32)
        equal = normalise_rows(candidates)
        self._confidence = within_candidates(self._held_out_votes(features, equal, random), candidates)
        self._targets = self._confidence if self.settings.revised else equal
        splits, self._roots = [], np.zeros(self.settings.trees + 1, np.int32)
        for number in range(self.settings.trees):
            tree, root = _grow(features, self._targets, 1, random).tree_, self._roots[number]
            children = np.column_stack([tree.children_left, tree.children_right])
            splits.append((tree.feature.astype(np.int32), tree.threshold.copy(), root + children.astype(np.int32)))
            self._roots[number + 1] = root + tree.node_count
        self._columns, self._thresholds, self._children = map(np.concatenate, zip(*splits, strict=True))
        self._training_leaves = self._leaves(features)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """Return the mean, over the trees, of the mean weights of the training rows in a row's leaf."""
        total = np.zeros((len(features), self._targets.shape[1]))
        for trained, asked in zip(self._training_leaves, self._leaves(features), strict=True):
            leaves, members = np.unique(trained, return_inverse=True)
            sums = np.zeros((len(leaves), total.shape[1]))
            np.add.at(sums, members, self._targets)
            total += normalise_rows(sums[np.searchsorted(leaves, asked)])
        return normalise_rows(total)

    def _held_out_votes(self, features: np.ndarray, targets: np.ndarray, random: np.random.Generator) -> np.ndarray:
        votes = np.zeros(targets.shape)
        for _ in range(round(REVISING_SHARE * self.settings.trees) if len(features) > 1 else 0):
            held, kept = np.split(random.permutation(len(features)), [max(1, len(features) // 3)])
            votes[held] += _grow(features[kept], targets[kept], REVISING_LEAF_ROWS, random).predict(features[held])
        return votes

    def _leaves(self, features: np.ndarray) -> np.ndarray:
        """Return the leaf of each row in each tree (trees × rows)."""
        features = features.astype(np.float32)
        nodes = np.repeat(self._roots[:-1, None], len(features), axis=1)
        trees, rows = np.nonzero(self._columns[nodes] >= 0)  # A leaf has no column.
        while len(rows):
            current = nodes[trees, rows]
            goes_right = features[rows, self._columns[current]] > self._thresholds[current]
            nodes[trees, rows] = current = self._children[current, goes_right.astype(int)]
            is_inner = self._columns[current] >= 0
            trees, rows = trees[is_inner], rows[is_inner]
        return nodes


def _grow(features: np.ndarray, targets: np.ndarray, leaf_rows: int, random: np.random.Generator) -> Any:
    from sklearn.tree import ExtraTreeRegressor

    tree = ExtraTreeRegressor(max_features="sqrt", min_samples_leaf=leaf_rows, random_state=random.integers(2**32))
    return tree.fit(features, targets)
