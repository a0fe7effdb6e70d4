"""OP-W: weighted cross-entropy on the negated logits, which preserves the order of the classes."""

import math

from torch import Tensor

from pllbench.methods.deep.complementary import ComplementaryLoss

LOG_FLOOR = math.log(1e-18)  # Keeps 1/r within single precision.


class OPW(ComplementaryLoss):
    name = "op-w"
    title = "OP-W"
    citation = (
        "Liu, Cao, Zhang, Feng, An. Consistent Complementary-Label Learning via Order-Preserving Losses. AISTATS 2023."
    )

    def pair_losses(self, logits: Tensor) -> Tensor:
        log_r = (-logits).log_softmax(-1).clamp_min(LOG_FLOOR)
        weights = logits.softmax(-1) * (-log_r).exp().softmax(-1) + 1e-6
        return -weights * log_r
