"""IDGP: one network models the true label and another the false candidates, and each teaches the other.

The defaults and the single view are PLENCH's, but the ramp moves once per epoch. The authors use three views, tune the
weights, temperatures and rates for each data set, and ramp up over the 100 epochs after the warm-up.
"""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from pllbench.methods.base import Settings
from pllbench.methods.deep.contract import Batch, DeepMethod, Problem, State, Step
from pllbench.methods.deep.functional import batch_mean, candidate_softmax, cross_entropy, kl_divergence, normalise
from pllbench.networks.backbone import Classifier


class IDGPSettings(Settings):
    warm_up: int = Field(default=10, ge=0)  # The first epochs, in which each network fits only its own table.
    ramp: float = Field(default=0.2, gt=0)  # The share of the epochs over which the consistency terms grow to 1.
    alpha: float = Field(default=1.0, ge=0)  # Weight of f's loss on its own table,
    beta: float = Field(default=1.0, ge=0)  # and on g's advice.
    theta: float = Field(default=1.0, ge=0)  # Weight of g's loss on its own table,
    gamma: float = Field(default=1.0, ge=0)  # and on f's advice.
    f_temperature: float = Field(default=1.0, gt=0)
    g_temperature: float = Field(default=1.0, gt=0)
    g_lr_factor: float = Field(default=1.0, ge=0)  # g's rates, as multiples of f's.
    g_decay_factor: float = Field(default=1.0, ge=0)


class IDGPNetwork(nn.Module):
    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.f = Classifier(problem.new_backbone(), problem.classes)
        self.g = Classifier(problem.new_backbone(), problem.classes)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.f(inputs)


class IDGP(DeepMethod):
    name = "idgp"
    title = "IDGP"
    citation = (
        "Qiao, Xu, Geng. Decompositional Generation Process for Instance-Dependent Partial Label Learning. ICLR 2023."
    )
    version = 2
    settings_type = IDGPSettings
    settings: IDGPSettings
    # The authors' weights differ between data sets by up to five orders of magnitude.
    search = {
        "warm_up": [5, 10, 15, 20],
        "alpha": [0.1, 1.0, 10.0],
        "beta": [0.0, 0.01, 0.1, 1.0],
        "theta": [0.01, 0.1, 1.0],
        "gamma": [0.01, 0.1, 1.0],
    }
    relative_cost = 2.5

    def warm_up_epochs(self, epochs: int) -> float:
        return self.settings.warm_up

    def build(self, problem: Problem) -> nn.Module:
        return IDGPNetwork(problem)

    def initial_state(self, candidates: Tensor) -> State:
        return {"weights": normalise(candidates), "flips": candidates.clone()}  # The targets of f and of g.

    def rates(self, parameter: str, lr: float, weight_decay: float) -> tuple[float, float]:
        if parameter.startswith("g."):
            return lr * self.settings.g_lr_factor, weight_decay * self.settings.g_decay_factor
        return lr, weight_decay

    def step(self, network: IDGPNetwork, batch: Batch) -> Step:
        """Return the sum of both losses. Each network sees the other as a constant, so one optimiser serves both."""
        settings, candidates = self.settings, batch.candidates
        weights, flips = batch.state["weights"], batch.state["flips"]
        f_logits, g_logits = (part(batch.inputs).to(candidates.dtype) for part in (network.f, network.g))
        f, g = f_logits / settings.f_temperature, g_logits / settings.g_temperature
        log_flip, log_no_flip = logsigmoid(g), logsigmoid(-g)
        posterior = candidate_softmax(f.detach(), candidates)

        def binary_cross_entropy(targets: Tensor) -> Tensor:
            return -batch_mean(targets * log_flip + (1 - targets) * log_no_flip)

        f_own, g_own = cross_entropy(weights, f), binary_cross_entropy(flips)
        f_advised = cross_entropy(_advice(g.detach(), weights, candidates), f)
        g_advised = binary_cross_entropy(candidates) - batch_mean(posterior * log_no_flip)
        consistency = kl_divergence(weights, f_logits) + batch_mean(flips.xlogy(flips) - flips * logsigmoid(g_logits))
        joint = (
            settings.alpha * f_own
            + settings.beta * f_advised
            + settings.theta * g_own
            + settings.gamma * g_advised
            + (batch.progress / settings.ramp).clamp_max(1) * consistency
        )
        loss = torch.where(batch.epoch < settings.warm_up, f_own + g_own, joint)
        return Step(loss, {"weights": posterior, "flips": candidates * g.detach().sigmoid()})


def _advice(g: Tensor, weights: Tensor, candidates: Tensor) -> Tensor:
    """Return N(S·(1 - u)/u) for u = σ(g), with the leading label's odds inverted. It is a softmax of -g."""
    signs = torch.full_like(g, -1).scatter(-1, weights.argmax(-1, keepdim=True), 1.0)
    return candidate_softmax(signs * g, candidates)
