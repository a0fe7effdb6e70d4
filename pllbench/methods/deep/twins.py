"""Two classifiers that start apart, train together and predict with their mean logits."""

import torch
from torch import Tensor, nn

from pllbench.methods.deep.contract import Problem
from pllbench.networks.backbone import Classifier


class Twins(nn.Module):
    """Two classifiers. If each meets the other only as a constant, one optimiser on the summed loss serves both."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.first, self.second = (Classifier(problem.new_backbone(), problem.classes) for _ in range(2))

    @property
    def both(self) -> tuple[Classifier, Classifier]:
        return self.first, self.second

    def forward(self, inputs: Tensor) -> Tensor:
        return (self.first(inputs) + self.second(inputs)) / 2

    def logits_of_each(self, inputs: Tensor) -> Tensor:
        """Return each twin's logits, (..., B, 2, q). Tables with a row for each twin have that shape too."""
        return torch.stack([twin(inputs) for twin in self.both], -2)
