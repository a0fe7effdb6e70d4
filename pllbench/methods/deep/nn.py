"""NN: the unbiased cross-entropy risk of complementary labels, with each class's part kept non-negative."""

from typing import Literal

from torch import Tensor

from pllbench.methods.base import Settings
from pllbench.methods.deep.contract import Batch, DeepMethod, State


class NNSettings(Settings):
    # PLENCH weighs each term by the prior of the scored class, and the paper by that of the complementary label.
    form: Literal["paper", "plench"] = "paper"


class NN(DeepMethod):
    name = "nn"
    title = "NN"
    citation = "Ishida, Niu, Menon, Sugiyama. Complementary-Label Learning for Arbitrary Losses and Models. ICML 2019."
    settings_type = NNSettings
    settings: NNSettings

    def initial_state(self, candidates: Tensor) -> State:
        """Store each class's share of all complementary labels in the training set, the same in every row."""
        counts = (1 - candidates).sum(-2, keepdim=True)
        return {"prior": (counts / counts.sum(-1, keepdim=True).clamp_min(1)).expand_as(candidates).clone()}

    def class_risks(self, logits: Tensor, batch: Batch) -> Tensor:
        """Return R_k = Σ_m π_m M[m,k] - (q-1) π_k M[k,k], with M[m,k] the mean of -log p_k where m is excluded."""
        prior, pairs = batch.state["prior"], 1 - batch.candidates
        shares = pairs / pairs.sum(-2, keepdim=True).clamp_min(1)
        if self.settings.form == "plench":
            of_all = prior * shares.sum(-1, keepdim=True)
        else:
            of_all = (prior * shares).sum(-1, keepdim=True)
        weights = of_all - (logits.shape[-1] - 1) * prior * shares
        return -(weights * logits.log_softmax(-1, dtype=weights.dtype)).sum(-2)

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return self.class_risks(logits, batch).clamp_min(0).sum(-1)
