"""Cross-entropy with equal weight on every candidate, which is the baseline that a method should beat."""

from torch import Tensor

from pllbench.methods.deep.contract import Batch, DeepMethod
from pllbench.methods.deep.functional import cross_entropy, normalise


class Naive(DeepMethod):
    name = "naive"
    title = "Naive"
    citation = "Jin, Ghahramani. Learning with Multiple Labels. NeurIPS 2002."

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return cross_entropy(normalise(batch.candidates), logits)
