"""DIRK: a student learns from its own moving average, corrected so that no non-candidate outranks a candidate.

This is the paper's DIRK-REF, with the authors' views and queue. `contrastive_weight=0` gives plain DIRK.
"""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import normalize

from pllbench.methods.deep.contract import Batch, DeepMethod, Problem, Step
from pllbench.methods.deep.contrastive import (
    EMBEDDINGS,
    NO_LABEL,
    QUEUES,
    TEMPERATURES,
    ContrastiveSettings,
    Queue,
    contrastive_loss,
    pool_similarities,
    same_label,
)
from pllbench.methods.deep.encoders import Encoder, MomentumCopy, classifier_or_encoder
from pllbench.methods.deep.functional import candidate_softmax, cross_entropy, only_candidates
from pllbench.view_names import ViewName

GREY_SETS = ("mnist", "kmnist", "fmnist")


class DIRKSettings(ContrastiveSettings):
    queue: int = Field(default=4096, ge=1)
    teacher_momentum: float = Field(default=0.99, ge=0, le=1)
    target_temperature: float = Field(default=0.4, gt=0)  # τ_d
    warm_up: int = Field(default=1, ge=0)  # Epochs of InfoNCE, within the protocol's epochs.
    distilled_view: ViewName = "crop+cutout+autoaugment"  # Classified by both networks.
    anchor_view: ViewName = "resized-crop+randaugment"


class DIRKNetwork(nn.Module):
    def __init__(self, problem: Problem, settings: DIRKSettings) -> None:
        super().__init__()
        self.student = classifier_or_encoder(problem, settings.embedding, settings.contrastive_weight)
        self.teacher = MomentumCopy(self.student, settings.teacher_momentum)
        if isinstance(self.student, Encoder):
            blanks = {"labels": torch.full((1,), float(NO_LABEL)), "directions": torch.zeros(problem.classes)}
            self.queue = Queue(problem, settings.queue, settings.embedding, **blanks)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.student(inputs)


class DIRK(DeepMethod):
    name = "dirk"
    title = "DIRK"
    citation = (
        "Wu, Wang, Zhang. Distilling Reliable Knowledge for Instance-Dependent Partial Label Learning. AAAI 2024."
    )
    version = 2
    note = (
        "DIRK with its contrastive loss, the default except on the linear backbone, is its authors' DIRK-REF. "
        "Its teacher starts as a copy of the student."
    )
    settings_type = DIRKSettings
    settings: DIRKSettings
    search = {
        "embedding": EMBEDDINGS,
        "queue": QUEUES,
        "teacher_momentum": [0.5, 0.9, 0.99],
        "contrastive_weight": [0.1, 0.3, 0.5, 0.7, 0.9, 1.0],
        "target_temperature": [0.2, 0.4, 0.6],
        "temperature": TEMPERATURES,
    }

    def __init__(self, settings: DIRKSettings) -> None:
        super().__init__(settings)
        self.views = (settings.distilled_view, *([settings.anchor_view] if settings.contrastive_weight else []))

    def warm_up_epochs(self, epochs: int) -> float:
        return self.settings.warm_up

    @classmethod
    def presets(cls, dataset: str, images: bool, candidates: str) -> dict[str, Any]:
        return {"distilled_view": "crop+cutout", "anchor_view": "resized-crop+jitter"} if dataset in GREY_SETS else {}

    def build(self, problem: Problem) -> nn.Module:
        return DIRKNetwork(problem, self.settings)

    def step(self, network: DIRKNetwork, batch: Batch) -> Step:
        settings, student, distilled = self.settings, network.student, batch.views[0]
        teacher = network.teacher.follow(student)
        if not isinstance(student, Encoder):
            return Step(cross_entropy(rectified(teacher(distilled), batch.candidates), student(distilled)), {})

        taught, keys = teacher.classify_and_embed(distilled, batch.inputs)
        logits, anchors = student.classify_and_embed(distilled, batch.views[1])
        targets, warming = rectified(taught, batch.candidates), batch.epoch < settings.warm_up
        # A target's best class is a candidate, so examples with one label also share a candidate.
        labels = only_candidates(taught, batch.candidates).argmax(-1, keepdim=True)
        directions = normalize(targets, dim=-1)
        columns = network.queue.push(batch.steps, keys=keys, labels=labels, directions=directions)
        agreement = directions / settings.target_temperature @ torch.cat([directions, columns["directions"]], -2).mT
        positives = candidate_softmax(agreement, same_label(columns["labels"], warming.expand_as(labels)))
        similarities = pool_similarities(anchors, columns["keys"], settings.temperature, warming)
        contrast = contrastive_loss(positives, similarities, settings.temperature)
        return Step(cross_entropy(targets, logits) + settings.contrastive_weight * contrast, {})


def rectified(logits: Tensor, candidates: Tensor) -> Tensor:
    """Return T = a·u + (1 − a)·v, from the teacher's distributions u over the candidates and v over the rest."""
    logits, rest = logits.to(candidates.dtype), 1 - candidates
    inside, outside = candidate_softmax(logits, candidates), rest * candidate_softmax(logits, rest)
    mass = (candidates * logits.softmax(-1)).sum(-1, keepdim=True)
    highest, lowest = outside.amax(-1, keepdim=True), (inside + rest).amin(-1, keepdim=True)
    share = torch.where(highest > 0, highest / (highest + mass * lowest), 1.0)
    return outside.lerp(inside, share)
