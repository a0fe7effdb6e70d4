"""Forward: cross-entropy on the complementary label, through a uniform transition matrix."""

import math

import torch
from torch import Tensor

from pllbench.methods.deep.complementary import ComplementaryLoss
from pllbench.methods.deep.functional import only_candidates


class Forward(ComplementaryLoss):
    name = "forward"
    title = "Forward"
    citation = "Yu, Liu, Gong, Tao. Learning with Biased Complementary Labels. ECCV 2018."

    def pair_losses(self, logits: Tensor) -> Tensor:
        return math.log(logits.shape[-1] - 1) - _log_complement(logits)


def _log_complement(logits: Tensor) -> Tensor:
    """Return log(1 - p) with no guard. Only the top class can be near 1, and it takes the sum of the others."""
    log_p = logits.log_softmax(-1)
    others = torch.ones_like(log_p).scatter(-1, log_p.argmax(-1, keepdim=True), 0.0)
    of_top = only_candidates(log_p, others).logsumexp(-1, keepdim=True)
    return (-others * log_p.exp()).log1p() + (1 - others) * of_top
