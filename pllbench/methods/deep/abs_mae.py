"""ABS-MAE: the mean absolute error, averaged over the candidates."""

from torch import Tensor

from pllbench.methods.deep.contract import Batch, DeepMethod
from pllbench.methods.deep.functional import batch_mean, normalise


class ABSMAE(DeepMethod):
    name = "abs-mae"
    title = "ABS-MAE"
    citation = (
        "Lv, Liu, Feng, Xu, Xu, An, Niu, Geng, Sugiyama. On the Robustness of Average Losses for Partial-Label "
        "Learning. TPAMI 2024."
    )

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return batch_mean(normalise(batch.candidates) * 2 * (1 - logits.softmax(-1)))
