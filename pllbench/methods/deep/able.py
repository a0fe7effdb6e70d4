"""ABLE: PRODEN, with a contrastive loss that draws an example towards those predicted to have one of its candidates.

Weights are read by an example's place in the training set. The authors' code and PLENCH use its place in the batch, and
so read another example's. With the linear backbone, ABLE equals PRODEN.
"""

import torch
from torch import Tensor, nn

from pllbench.methods.deep.contract import Batch, Problem, Step
from pllbench.methods.deep.contrastive import (
    EMBEDDINGS,
    TEMPERATURES,
    ContrastiveSettings,
    contrastive_loss,
    similarities,
)
from pllbench.methods.deep.encoders import Encoder, classifier_or_encoder
from pllbench.methods.deep.functional import only_candidates
from pllbench.methods.deep.proden import PRODEN


class ABLE(PRODEN):
    name = "able"
    title = "ABLE"
    citation = (
        "Xia, Lv, Xu, Geng. Ambiguity-Induced Contrastive Learning for Instance-Dependent Partial Label Learning. "
        "IJCAI 2022."
    )
    note = "With the linear backbone ABLE equals PRODEN, as its contrastive loss has no features to shape."
    settings_type = ContrastiveSettings
    settings: ContrastiveSettings
    search = {"embedding": EMBEDDINGS, "contrastive_weight": [0.5, 1.0, 2.0], "temperature": TEMPERATURES}
    views = ("strong",)

    def build(self, problem: Problem) -> nn.Module:
        return classifier_or_encoder(problem, self.settings.embedding, self.settings.contrastive_weight)

    def step(self, network: nn.Module, batch: Batch) -> Step:
        if not isinstance(network, Encoder):
            return super().step(network, batch)
        (strong,), (size, _) = batch.views, batch.candidates.shape[-2:]
        if strong is batch.inputs:
            logits, once = network.classify_and_embed(strong, strong)
            embeddings = torch.cat([once, once], -2)
        else:  # As one batch, so that batch norm sees both views.
            features = network.backbone(torch.cat([batch.inputs, strong], batch.candidates.dim() - 2))
            logits, embeddings = network.head(features[..., :size, :]), network.projection(features)
        temperature = self.settings.temperature
        contrast = contrastive_loss(_positives(logits, batch), similarities(embeddings, temperature), temperature)
        loss = self.loss(logits, batch) + self.settings.contrastive_weight * contrast
        return Step(loss, self.update(logits.detach(), batch))


def _positives(logits: Tensor, batch: Batch) -> Tensor:
    """Return (..., 2B, 2B): each anchor's weight for a class, shared among the examples predicted to have it."""
    weights = batch.state["weights"]
    labels = only_candidates(logits.detach(), batch.candidates).argmax(-1).unsqueeze(-2)
    shares = weights.gather(-1, labels.expand(*weights.shape[:-1], -1)) / (labels == labels.mT).sum(-2, keepdim=True)
    positives = shares.tile(2, 2)
    positives.diagonal(dim1=-2, dim2=-1).zero_()
    return positives
