"""Training and test rows. No split looks at a label."""

import math
from typing import NamedTuple

import numpy as np

from pllbench.hashing import derive_seed

ENOUGH_VALIDATION_ROWS = 1000


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def fixed_split(examples: int, test_examples: int) -> Split:
    return Split(np.arange(examples - test_examples), np.arange(examples - test_examples, examples))


def fold_split(examples: int, folds: int, fold: int, seed: int) -> Split:
    """Return one fold of a shuffled, unstratified cross-validation. The folds' sizes differ by one row at most."""
    order = np.random.default_rng(derive_seed(seed, "split")).permutation(examples)
    return Split(np.sort(np.delete(order, np.s_[fold::folds])), np.sort(order[fold::folds]))


def with_fewer_rows(split: Split, train_examples: int | None) -> Split:
    """Return a random part of the training rows. It ignores the trial's seed, so a fixed split keeps one subset."""
    if train_examples is None:
        return split
    kept = np.random.default_rng(derive_seed("subset")).permutation(split.train)[:train_examples]
    return Split(np.sort(kept), split.test)


def validation_folds(examples: int, folds: int, once: bool = False) -> tuple[int, int]:
    """Return the number of inner folds, and how many of them it takes to validate on enough rows."""
    if once:
        return min(folds, examples), 1
    folds = 10 if examples >= 10 * ENOUGH_VALIDATION_ROWS else min(folds, examples)
    return folds, min(folds, math.ceil(ENOUGH_VALIDATION_ROWS / (examples // folds)))


def validation_splits(examples: int, folds: int, seed: int, once: bool = False) -> list[Split]:
    folds, used = validation_folds(examples, folds, once)
    return [fold_split(examples, folds, fold, seed) for fold in range(used)]
