"""VALEN: a variational model recovers each example's label distribution, which then teaches the classifier.

As in the released code, the neighbour graph is only a target to reconstruct, with no graph convolution. The authors'
full-batch training on Soccer Player and Yahoo! News is not followed.
"""

import copy
import math
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.distributions import Dirichlet
from torch.nn.functional import softplus

from pllbench.hashing import hash_arrays
from pllbench.methods.base import Settings
from pllbench.methods.deep.contract import Batch, DeepMethod, Model, Problem, State, Step
from pllbench.methods.deep.functional import candidate_softmax, cross_entropy, normalise
from pllbench.methods.neighbours import nearest_neighbours
from pllbench.networks.backbone import Classifier

WARM_UP, VARIATIONAL = 0, 1


class VALENSettings(Settings):
    warm_up: int = Field(default=10, ge=0)  # Epochs of PRODEN, before the protocol's epochs.
    neighbours: int = Field(default=3, ge=1, le=1000)
    encoder_start: Literal["initial", "warm"] = "initial"  # Which classifier the encoder is a copy of.
    alpha: float = Field(default=1.0, ge=0)  # Weight of the three reconstruction terms,
    kappa: float = Field(default=1.0, ge=0)  # and of the inputs' among them.
    beta: float = Field(default=0.01, ge=0)  # Weight of the prior.
    gamma: float = Field(default=20.0, ge=0)  # Weight of the encoder's cross-entropy,
    theta: float = Field(default=1.0, ge=0)  # and of the classifier's.
    rho: float = Field(default=1.0, ge=0, le=1)  # The draw's share in the new label distribution.


class VALENNetwork(nn.Module):
    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.classifier = Classifier(problem.new_backbone(), problem.classes)
        self.encoder = copy.deepcopy(self.classifier)
        size = math.prod(problem.shape)
        first, second = nn.Linear(problem.classes, size), nn.Linear(size, size)
        for layer in (first, second):
            nn.init.xavier_normal_(layer.weight)
            nn.init.constant_(layer.bias, 0.01)
        self.decoder = nn.Sequential(first, nn.ReLU(), second)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.classifier(inputs)


class VALEN(DeepMethod):
    name = "valen"
    title = "VALEN"
    citation = "Xu, Qiao, Geng, Zhang. Instance-Dependent Partial Label Learning. NeurIPS 2021."
    note = "VALEN follows its released code, which has no graph convolution."
    settings_type = VALENSettings
    settings: VALENSettings
    search = {"gamma": [5.0, 20.0]}
    draws = True
    relative_cost = 3.0

    def __init__(self, settings: VALENSettings) -> None:
        super().__init__(settings)
        self.extra_epochs = settings.warm_up

    @classmethod
    def presets(cls, dataset: str, images: bool, candidates: str) -> dict[str, Any]:
        """Return the authors' values. SVHN takes CIFAR-10's, and other tabular sets take Lost's."""
        if not images:
            return {"rho": 0.2, "kappa": 0.01} if dataset in ("soccer-player", "yahoo-news") else {}
        values: dict[str, Any] = {"gamma": 10.0, "beta": 0.1, "kappa": 0.01}
        if candidates == "instance-dependent":
            values |= {"rho": 0.2} if dataset in ("cifar10", "svhn") else {"gamma": 5.0}
            values |= {"encoder_start": "warm"} if dataset in ("kmnist", "cifar10", "svhn") else {}
        return values

    def build(self, problem: Problem) -> nn.Module:
        return VALENNetwork(problem)

    def initial_state(self, candidates: Tensor) -> State:
        return {
            "predicted": normalise(candidates),  # From the classifier, for the encoder.
            "recovered": normalise(candidates),  # From the encoder, for the classifier.
            "neighbours": torch.full((len(candidates), self.settings.neighbours), -1),
        }

    def phase(self, epoch: int) -> int:
        return WARM_UP if epoch < self.settings.warm_up else VARIATIONAL

    def before_epoch(self, epoch: int, model: Model) -> None:
        if epoch != self.settings.warm_up:
            return
        model.state["recovered"].copy_(model.state["predicted"])
        if self.settings.encoder_start == "warm":
            model.network.encoder.load_state_dict(model.network.classifier.state_dict())
        # A model that has diverged must not stop the search for the rest of its stack.
        features = model.evaluate(model.network.classifier.backbone).nan_to_num(0, 0, 0).clamp(-1e15, 1e15)
        found = _neighbours(features.cpu().numpy(), self.settings.neighbours)
        model.state["neighbours"][:, : found.shape[1]].copy_(torch.from_numpy(found))

    def step(self, network: VALENNetwork, batch: Batch) -> Step:
        settings, candidates, predicted = self.settings, batch.candidates, batch.state["predicted"]
        logits = network.classifier(batch.inputs)
        state = {"predicted": candidate_softmax(logits.detach(), candidates)}
        if batch.phase == WARM_UP:
            return Step(cross_entropy(predicted, logits), state)

        encoded = network.encoder(batch.inputs).to(candidates.dtype)
        draw = batch.draw(_dirichlet, _concentration(encoded, candidates))
        reconstruction = (
            settings.kappa * _mean((network.decoder(draw) - batch.inputs.flatten(candidates.dim() - 1)).square())
            + 0.01 * _mean(softplus(draw) - candidates * draw)
            + _mean(((draw @ draw.mT).sigmoid().softmax(-1) - _graph(batch)).square())
        )
        loss = (
            settings.alpha * reconstruction
            + settings.beta * _divergence_from_flat_prior(encoded)
            + settings.gamma * cross_entropy(predicted, encoded)
            + settings.theta * cross_entropy(batch.state["recovered"], logits)
        )
        drawn = normalise(candidates * draw.detach().clamp_min(1e-30))
        return Step(loss, state | {"recovered": settings.rho * drawn + (1 - settings.rho) * predicted})


def _neighbours(points: np.ndarray, k: int) -> np.ndarray:
    """Return each point's neighbours. They are cached, as a search on a linear backbone repeats its features."""
    found = _found(hash_arrays(points), k)
    if not found:
        found.append(nearest_neighbours(points, k)[0])
    return found[0]


@lru_cache(maxsize=1)
def _found(points_hash: str, k: int) -> list[np.ndarray]:
    return []


def _mean(terms: Tensor) -> Tensor:
    return terms.mean((-2, -1))


def _dirichlet(concentration: Tensor) -> Tensor:
    return Dirichlet(concentration, validate_args=False).rsample()


def _concentration(encoded: Tensor, candidates: Tensor) -> Tensor:
    """Return S·p / Σ S·p + 0.01 with no gradient through the sum, in a form that cannot underflow to 0/0."""
    log_p = encoded.log_softmax(-1)
    return candidate_softmax(encoded.detach(), candidates) * (log_p - log_p.detach()).exp() + 0.01


def _graph(batch: Batch) -> Tensor:
    """Return the batch's B×B block of the neighbour graph, so that no n×n matrix is needed."""
    linked = torch.cat([batch.rows.unsqueeze(-1), batch.state["neighbours"]], -1)
    matches = (linked.mT.unsqueeze(-1) == batch.rows[..., None, None, :]).sum(-3, dtype=batch.candidates.dtype)
    return matches / linked.shape[-1]


def _divergence_from_flat_prior(encoded: Tensor) -> Tensor:
    """Return the mean KL(Dir(a) ‖ Dir(1, …, 1)), with a = exp(encoded / 4) clipped to [0.01, 30]."""
    a = (encoded / 4).clamp(math.log(0.01), math.log(30)).exp()
    total = a.sum(-1, keepdim=True)
    per_class = (a - 1) * (a.digamma() - total.digamma()) - a.lgamma()
    return (total.squeeze(-1).lgamma() + per_class.sum(-1)).mean(-1) - math.lgamma(a.shape[-1])
