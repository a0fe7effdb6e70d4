"""Long-tailed training sets: class k of q keeps n·γ^(−k/(q−1)) rows, where γ is the imbalance ratio."""

import numpy as np

from pllbench.hashing import derive_seed


def tail_sizes(available: np.ndarray, ratio: float) -> np.ndarray:
    """Return each class's size, for the largest n that the rows allow. A class that has any keeps at least one."""
    shares = ratio ** -np.linspace(0, 1, len(available))
    largest = np.floor((available / shares)[available > 0].min(initial=available.max()) + 1e-6)
    return np.minimum(available, np.maximum(np.floor(largest * shares + 1e-6), 1)).astype(int)


def long_tail(labels: np.ndarray, classes: int, ratio: float, trial_seed: int) -> np.ndarray:
    """Return the positions of the rows that are kept, in order."""
    order = np.random.default_rng(derive_seed(trial_seed, "long tail")).permutation(len(labels))
    sizes = tail_sizes(np.bincount(labels, minlength=classes), ratio)
    return np.sort(np.concatenate([order[labels[order] == label][:size] for label, size in enumerate(sizes)]))


def shot_groups(classes: int) -> dict[str, range]:
    """Split the classes into thirds by training size, with the remainder in the middle: 3, 4 and 3 of ten."""
    third = max(1, classes // 3)
    return {"many": range(third), "medium": range(third, classes - third), "few": range(classes - third, classes)}


def shot_accuracies(predictions: np.ndarray, labels: np.ndarray, classes: int) -> dict[str, float]:
    """Return each group's mean class accuracy, from 0 to 1. Classes without test rows are left out."""
    recalls = {label: np.mean(predictions[labels == label] == label) for label in np.unique(labels).tolist()}
    groups = {name: [recalls[c] for c in group if c in recalls] for name, group in shot_groups(classes).items()}
    return {name: float(np.mean(values)) for name, values in groups.items() if values}
