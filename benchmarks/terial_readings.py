"""Readings of TERIAL that terial_study.py tries, and that the product leaves out."""

from typing import Literal

import torch
from torch import Tensor

from pllbench.methods.deep.contract import Batch, Step
from pllbench.methods.deep.distance_correlation import mean_distance_correlation
from pllbench.methods.deep.functional import candidate_softmax, cross_entropy
from pllbench.methods.deep.terial import TERIAL, TERIALNetwork, TERIALSettings, affinity


class ReadingSettings(TERIALSettings):
    sharpness: float = 1.0  # A factor on the scores of Eq. 10 alone.
    memory: float = 0.0  # The weight of the old Y in those scores, which routing also brings in.
    measure: Literal["distance-correlation", "hsic", "cosine"] = "distance-correlation"
    # `residual` is a chunk less its expected label's, which asks for independence given the class.
    chunks: Literal["instances", "residual", "labels", "scores"] = "instances"


class ParsedDataset(TERIAL):
    name = "reading"
    settings_type = ReadingSettings
    settings: ReadingSettings

    def step(self, network: TERIALNetwork, batch: Batch) -> Step:
        settings, confidence = self.settings, batch.state["confidence"]
        instances, labels = network.instances(batch.inputs), network.labels()
        loss = cross_entropy(confidence, network.log_scale.exp() * affinity(instances, labels))
        if settings.independence and batch.turn == 1:
            loss = loss + settings.independence * self.dependence(self.compared(instances, labels, confidence))
        with torch.no_grad():
            for _ in range(settings.layers):
                instances, labels = self.propagate(
                    instances, labels, batch.candidates, confidence, network.most_candidates
                )
            scores = settings.sharpness * network.log_scale.exp() * affinity(instances, labels)
        return Step(loss, {"confidence": candidate_softmax(scores + settings.memory * confidence, batch.candidates)})

    def compared(self, instances: Tensor, labels: Tensor, confidence: Tensor) -> Tensor:
        match self.settings.chunks:
            case "residual":
                return instances - confidence.unsqueeze(-3) @ labels.detach()
            case "labels":
                return labels
            case "scores":
                return instances @ labels.mT
        return instances

    def dependence(self, chunks: Tensor) -> Tensor:
        """Return the mean dependence over all pairs of chunks."""
        if self.settings.measure == "distance-correlation":
            return mean_distance_correlation(chunks)
        count = chunks.shape[-3]
        if self.settings.measure == "cosine":
            pairs = (chunks.transpose(-3, -2) @ chunks.movedim(-3, -1)).square().mean(-3)
        else:  # With a linear kernel, and normalised.
            centred = (chunks - chunks.mean(-2, keepdim=True)).transpose(-3, -2).flatten(-2)
            blocks = (centred.mT @ centred).square().unflatten(-1, (count, -1)).unflatten(-3, (count, -1)).sum((-3, -1))
            norms = blocks.diagonal(dim1=-2, dim2=-1).sqrt()
            pairs = blocks / (norms.unsqueeze(-1) * norms.unsqueeze(-2))
        return pairs.triu(1).sum((-2, -1)) / (count * (count - 1) / 2)
