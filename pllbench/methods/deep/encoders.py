"""The networks of contrastive methods: a classifier with a projection head, and its slowly moving copy."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from pllbench.methods.deep.contract import Problem
from pllbench.methods.deep.contrastive import VALUES_PER_PAIR
from pllbench.networks.backbone import Backbone, Classifier

# Without a backbone the features are the inputs, and a square layer on them could dwarf the classifier.
HIDDEN_WIDTH_ON_INPUTS = 128


class Projection(nn.Module):
    """A head that maps features to embeddings of unit length."""

    def __init__(self, features: int, hidden: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.layers = nn.Sequential(nn.Linear(features, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, width))

    def forward(self, features: Tensor) -> Tensor:
        projected = self.layers(features)
        return normalize(projected.to(torch.promote_types(projected.dtype, torch.float32)), dim=-1)

    def further_cost(self, batch: int, rows: int) -> tuple[int, int]:
        """Count the values and products of comparing all views with each other."""
        return VALUES_PER_PAIR * rows**2, self.width * rows**2


class Encoder(Classifier):
    """A classifier whose backbone also feeds a projection head. Prediction does not use that head."""

    def __init__(self, backbone: Backbone, classes: int, embedding: int) -> None:
        super().__init__(backbone, classes)
        hidden = backbone.width if len(backbone.layers) else HIDDEN_WIDTH_ON_INPUTS
        self.projection = Projection(backbone.width, hidden, embedding)

    def embed(self, inputs: Tensor) -> Tensor:
        return self.projection(self.backbone(inputs))

    def classify_and_embed(self, inputs: Tensor, view: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits of `inputs` and the embeddings of `view`, from one pass if they are one tensor."""
        features = self.backbone(inputs)
        return self.head(features), self.projection(features if view is inputs else self.backbone(view))


def classifier_or_encoder(problem: Problem, embedding: int, weight: float) -> Classifier:
    """Build an encoder if a loss of that weight on its embeddings can affect the classifier, or else a classifier.

    Such a loss reaches the classifier through the backbone alone.
    """
    backbone = problem.new_backbone()
    if weight and len(backbone.layers):
        return Encoder(backbone, problem.classes, embedding)
    return Classifier(backbone, problem.classes)


class MomentumCopy(nn.Module):
    """An untrained copy whose parameters trail those of its original. Its batch-norm statistics are its own."""

    def __init__(self, original: Classifier, momentum: float) -> None:
        super().__init__()
        self.network = copy.deepcopy(original).requires_grad_(False)
        self.momentum = momentum

    def follow(self, original: nn.Module) -> Any:
        """Move one step towards the original, and return the copy."""
        with torch.no_grad():
            torch._foreach_lerp_(list(self.network.parameters()), list(original.parameters()), 1 - self.momentum)
        return self.network
