"""A loss and one setting: pllbench run --methods all examples/loss_only.py:SharpLoss"""

from torch import Tensor

from pllbench import Batch, DeepMethod, LogUniform, Settings


class SharpSettings(Settings):
    temperature: float = 0.5


class SharpLoss(DeepMethod):
    """Cross-entropy against the model's own sharpened prediction among the candidates."""

    settings_type = SharpSettings
    settings: SharpSettings
    search = {"temperature": LogUniform(low=0.25, high=2)}

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        among_candidates = logits.detach().masked_fill(batch.candidates == 0, -1e9)
        targets = (among_candidates / self.settings.temperature).softmax(-1)
        return -(targets * logits.log_softmax(-1)).sum(-1).mean(-1)
