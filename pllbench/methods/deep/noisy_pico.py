"""What PiCO's two extensions for noisy candidate sets share.

η comes from a `noisy:η` setting, and is otherwise 0. Both leave their warm-up, which in PLENCH never ends.
"""

from typing import Any

from pydantic import Field

from pllbench.candidates.setting import CandidateSetting
from pllbench.methods.deep.mixup import MIXUP_NOISE
from pllbench.methods.deep.pico import PiCO, PiCOSettings


class NoisyPiCOSettings(PiCOSettings):
    noise_rate: float = Field(default=0.2, ge=0, lt=1)  # η: the assumed share of sets that miss the true label.
    prototype_temperature: float = Field(default=0.07, gt=0)  # Of r, the softmax of e·μ.
    mixup_weight: float = Field(default=1.0, ge=0)


class NoisyPiCO(PiCO):
    note = "By default ALIM and PiCO+ are told the rate of any noise added to the candidate sets, and assume no other."
    noise = MIXUP_NOISE

    @classmethod
    def presets(cls, dataset: str, images: bool, candidates: str) -> dict[str, Any]:
        return {"noise_rate": min(CandidateSetting.read(candidates).noise, 0.99)}
