"""PC: a sigmoid loss on the comparisons of a complementary label with every class."""

from torch import Tensor

from pllbench.methods.deep.complementary import ComplementaryLoss


class PC(ComplementaryLoss):
    name = "pc"
    title = "PC"
    citation = "Ishida, Niu, Hu, Sugiyama. Learning from Complementary Labels. NeurIPS 2017."
    relative_cost = 3.5

    def pair_losses(self, logits: Tensor) -> Tensor:
        classes = logits.shape[-1]
        wins = (logits.unsqueeze(-1) - logits.unsqueeze(-2)).sigmoid().sum(-1)
        return (classes - 1) * (wins - classes / 2 + 1)
