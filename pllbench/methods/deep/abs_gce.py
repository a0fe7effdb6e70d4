"""ABS-GCE: the generalised cross-entropy, averaged over the candidates."""

from pydantic import Field
from torch import Tensor

from pllbench.methods.base import Settings
from pllbench.methods.deep.abs_mae import ABSMAE
from pllbench.methods.deep.contract import Batch, DeepMethod
from pllbench.methods.deep.functional import batch_mean, generalised_cross_entropy, normalise


class GCESettings(Settings):
    exponent: float = Field(default=0.7, gt=0, le=1)  # Towards 0 the loss is cross-entropy, and at 1 it is MAE.


class ABSGCE(DeepMethod):
    name = "abs-gce"
    title = "ABS-GCE"
    citation = ABSMAE.citation
    settings_type = GCESettings
    settings: GCESettings

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return batch_mean(normalise(batch.candidates) * generalised_cross_entropy(logits, self.settings.exponent))
