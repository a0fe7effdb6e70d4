"""SCL-EXP: the exponential surrogate for a complementary label."""

from torch import Tensor

from pllbench.methods.deep.complementary import ComplementaryLoss
from pllbench.methods.deep.scl_nl import SCLNL


class SCLEXP(ComplementaryLoss):
    name = "scl-exp"
    title = "SCL-EXP"
    citation = SCLNL.citation

    def pair_losses(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1).exp()
