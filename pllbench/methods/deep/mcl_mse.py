"""MCL-MSE: the unbiased estimator with the squared error of the probabilities."""

from torch import Tensor

from pllbench.methods.deep.mcl import MCL


class MCLMSE(MCL):
    name = "mcl-mse"
    title = "MCL-MSE"

    def class_losses(self, logits: Tensor) -> Tensor:
        probabilities = logits.softmax(-1)
        return 1 - 2 * probabilities + probabilities.square().sum(-1, keepdim=True)
