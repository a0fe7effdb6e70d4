"""The paired t-test, Holm's correction, Friedman's test, the sign test and the bootstrap of ranks."""

import math
from collections.abc import Sequence
from statistics import fmean, variance
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import bdtr, chdtrc, ndtr, stdtr, stdtrit  # scipy.stats takes twice as long to import.

LEVEL = 0.05
RESAMPLES = 10_000

Outcome = Literal["win", "tie", "loss", "untested"]


class Friedman(NamedTuple):
    statistic: float
    degrees_of_freedom: int
    p_value: float


def paired_test(gaps: Sequence[float], overlap: float, step: float) -> tuple[Outcome, float]:
    """Test, on both sides, whether the mean of two or more gaps is zero. A significantly positive mean is a win.

    `overlap` is n_test/n_train in Nadeau and Bengio's corrected variance, and 0 gives the plain test. Gaps that are
    all equal get the variance that they would have if one of them differed by `step`, the worth of one example.
    """
    mean, spread = fmean(gaps), variance(gaps) or step**2 / len(gaps)
    t = mean / math.sqrt((1 / len(gaps) + overlap) * spread)
    p_value = 2 * float(stdtr(len(gaps) - 1, -abs(t)))
    return "tie" if p_value >= LEVEL else "win" if mean > 0 else "loss", p_value


def holm_adjusted(p_values: Sequence[float]) -> list[float]:
    """Return the adjusted p-values, in the order given."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for step, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = adjusted[index] = max(highest, min(1.0, (len(p_values) - step) * p_values[index]))
    return adjusted


def ranks_of(values: Sequence[float]) -> list[float]:
    """Rank the values, the highest first. Equal values share the mean of their ranks."""
    return [sum(other > value for other in values) + (values.count(value) + 1) / 2 for value in values]


def friedman_test(blocks: Sequence[Sequence[float]]) -> Friedman | None:
    """Test the ranks of the same methods in each block. It needs two blocks and three methods."""
    if len(blocks) < 2 or (methods := len(blocks[0])) < 3:
        return None
    middle = (methods + 1) / 2
    between = sum((sum(ranks) - len(blocks) * middle) ** 2 for ranks in zip(*blocks, strict=True))
    spread = sum((rank - middle) ** 2 for block in blocks for rank in block)  # Ties shrink it, which corrects for them.
    statistic = (methods - 1) * between / spread if spread else 0.0
    return Friedman(statistic, methods - 1, float(chdtrc(methods - 1, statistic)))


def sign_test(wins: int, losses: int) -> float:
    """Return the two-sided p-value."""
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def rank_intervals(by_dataset: Sequence[np.ndarray]) -> list[tuple[float, float]]:
    """Return the bootstrap interval of each method's average rank.

    Each data set has its ranks (blocks × methods), which are resampled together. Plain percentiles are too narrow for
    a dozen data sets, so they are expanded as in Hesterberg (2015).
    """
    count = len(by_dataset)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    sums, blocks = np.array([ranks.sum(axis=0) for ranks in by_dataset]), [len(ranks) for ranks in by_dataset]
    averages = draws @ sums / (draws @ blocks)[:, None]
    tail = ndtr(math.sqrt(count / (count - 1)) * stdtrit(count - 1, LEVEL / 2))
    return list(zip(*np.quantile(averages, [tail, 1 - tail], axis=0).tolist(), strict=True))
