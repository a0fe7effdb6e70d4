"""EXP: an exponential upper bound on the unbiased MAE risk of multiple complementary labels."""

from torch import Tensor

from pllbench.methods.deep.contract import Batch, DeepMethod


class EXP(DeepMethod):
    name = "exp"
    title = "EXP"
    citation = "Feng, Kaneko, Han, Niu, An, Sugiyama. Learning with Multiple Complementary Labels. ICML 2020."

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        excluded = (1 - batch.candidates).sum(-1)
        weights = (excluded > 0) * (logits.shape[-1] - 1) / excluded.clamp_min(1)  # A full set says nothing.
        return (weights * (-(batch.candidates * logits.softmax(-1)).sum(-1)).exp()).mean(-1)
