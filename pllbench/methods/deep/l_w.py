"""L-W: weighted cross-entropy on a model of the complementary label. It is unrelated to LW."""

from torch import Tensor

from pllbench.methods.deep.complementary import ComplementaryLoss


class L_W(ComplementaryLoss):
    name = "l-w"
    title = "L-W"
    citation = "Gao, Zhang. Discriminative Complementary-Label Learning with Weighted Loss. ICML 2021."

    def pair_losses(self, logits: Tensor) -> Tensor:
        complement = 1 - logits.softmax(-1)
        return -(1 + complement / (logits.shape[-1] - 1)) * complement.log_softmax(-1)
