"""A control: PRODEN with exactly as many parameters as TERIAL, which shows what the wider head alone is worth."""

from typing import Any

from torch import Tensor, nn

from pllbench.methods.deep.contract import Problem
from pllbench.methods.deep.proden import PRODEN
from pllbench.methods.deep.terial import TERIAL, HeadSettings
from pllbench.networks.backbone import Backbone, Classifier, xavier_linear


class MatchedPRODEN(PRODEN):
    name = "proden-matched"
    title = "PRODEN, TERIAL's size"
    note = "PRODEN at TERIAL's size has one more layer, and as many parameters as TERIAL."
    settings_type = HeadSettings
    settings: HeadSettings

    @classmethod
    def presets(cls, dataset: str, images: bool, candidates: str) -> dict[str, Any]:
        presets = TERIAL.presets(dataset, images, candidates)
        return {key: value for key, value in presets.items() if key in HeadSettings.model_fields}

    def build(self, problem: Problem) -> nn.Module:
        backbone, width = problem.new_backbone(), self.settings.factors * self.settings.width
        activation = nn.LeakyReLU() if self.settings.activation == "leaky_relu" else nn.Identity()
        layers = backbone, xavier_linear(backbone.width, width), activation
        return Classifier(_Widened(problem.shape, width, *layers), problem.classes, bias=False)


class _Widened(Backbone):
    """A backbone with a further layer. Its first layer is a backbone too, so the inputs keep their shape."""

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layers(inputs)
