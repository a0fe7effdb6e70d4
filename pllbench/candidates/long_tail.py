"""Long-tailed training sets: the k-th of q classes keeps n·γ^(−k/(q−1)) rows, where γ is the imbalance ratio.

The classes fall in the order of their numbers, as in the literature. Where that would miss the ratio or waste rows,
they fall in the order of their sizes, and n is a multiple of γ.
"""

from collections.abc import Sequence

import numpy as np

from pllbench.hashing import derive_seed

TOLERANCE = 1.25  # Of the ratio and of the rows kept. The usual CIFAR-100 at γ = 200 has 500 rows to 2.
FEWEST_SAFE_ROWS = 4  # With so many in the last class, rounding keeps any fold's ratio within the tolerance.


def tail_sizes(available: np.ndarray, ratio: float) -> np.ndarray:
    """Return the sizes with the largest n for which every class has enough rows. A class that has any keeps one."""
    shares = ratio ** -np.linspace(0, 1, len(available))
    largest = np.floor((available / shares)[available > 0].min(initial=available.max()) + 1e-6)
    return np.minimum(available, np.maximum(np.floor(largest * shares + 1e-6), 1)).astype(int)


def exact_sizes(available: np.ndarray, ratio: float) -> np.ndarray:
    """Return the largest sizes whose first and last are in that very ratio, or raise a `ValueError`."""
    last = int(tail_sizes(available, ratio)[0] / ratio + 1e-6) if len(available) > 1 else 0
    if not last:
        sizes = ", ".join(map(str, available[:5])) + (", …" if len(available) > 5 else "")
        raise ValueError(f"classes of {sizes} training rows cannot be cut to fall geometrically from {ratio:g} to 1")
    return tail_sizes(np.minimum(available, round(last * ratio)), ratio)


def tail_order(available: np.ndarray, ratio: float, is_estimate: bool) -> list[int]:
    """Return the classes by falling size, or nothing if the order of their numbers will do."""
    by_size = [int(label) for label in np.argsort(-available, kind="stable") if available[label]]
    usual, most = tail_sizes(available, ratio), exact_sizes(available[by_size], ratio).sum()
    has_ratio = usual[-1] >= (FEWEST_SAFE_ROWS if is_estimate else 1) and 0.99 * ratio <= usual[0] / usual[-1]
    return (
        [] if has_ratio and usual[0] <= TOLERANCE * ratio * usual[-1] and most <= TOLERANCE * usual.sum() else by_size
    )


def long_tail(labels: np.ndarray, classes: int, ratio: float, trial_seed: int, order: Sequence[int] = ()) -> np.ndarray:
    """Return the positions that are kept, ascending. `order` is that of `tail_order`."""
    shuffled = np.random.default_rng(derive_seed(trial_seed, "long tail")).permutation(len(labels))
    available = np.bincount(labels, minlength=classes)
    falling = [label for label in order if available[label]] or list(range(classes))
    sizes = exact_sizes(available[falling], ratio) if order else tail_sizes(available, ratio)
    kept = [shuffled[labels[shuffled] == label][:size] for label, size in zip(falling, sizes, strict=True)]
    return np.sort(np.concatenate(kept))


def shot_groups(order: Sequence[int]) -> dict[str, Sequence[int]]:
    """Divide the classes into thirds by training size, with the remainder in the middle: 3, 4 and 3 of ten."""
    third = max(1, len(order) // 3)
    return {"many": order[:third], "medium": order[third:-third], "few": order[-third:]}


def shot_accuracies(predictions: np.ndarray, labels: np.ndarray, order: Sequence[int]) -> dict[str, float]:
    """Return each group's mean class accuracy, from 0 to 1. Classes without test rows are left out."""
    recalls = {label: np.mean(predictions[labels == label] == label) for label in np.unique(labels).tolist()}
    groups = {name: [recalls[c] for c in group if c in recalls] for name, group in shot_groups(order).items()}
    return {name: float(np.mean(values)) for name, values in groups.items() if values}
