"""SCL-NL: the negative-learning surrogate for a complementary label."""

from torch import Tensor

from pllbench.methods.deep.complementary import ComplementaryLoss


class SCLNL(ComplementaryLoss):
    name = "scl-nl"
    title = "SCL-NL"
    citation = (
        "Chou, Niu, Lin, Sugiyama. Unbiased Risk Estimators Can Mislead: A Case Study of Learning with Complementary "
        "Labels. ICML 2020."
    )

    def pair_losses(self, logits: Tensor) -> Tensor:
        return -(1 - logits.softmax(-1) + 1e-6).log()
