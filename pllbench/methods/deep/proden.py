"""PRODEN: cross-entropy on candidate weights that follow the model's own predictions.

The mask is the candidate set. The released code masks with W > 0, and so loses a label whose weight underflows. What
PLENCH calls PRODEN takes a fresh pass, and is RC here.
"""

from torch import Tensor

from pllbench.methods.deep.contract import Batch, DeepMethod, State
from pllbench.methods.deep.functional import candidate_softmax, cross_entropy, normalise


class PRODEN(DeepMethod):
    name = "proden"
    title = "PRODEN"
    citation = (
        "Lv, Xu, Feng, Niu, Geng, Sugiyama. Progressive Identification of True Labels for Partial-Label Learning. "
        "ICML 2020."
    )

    def initial_state(self, candidates: Tensor) -> State:
        return {"weights": normalise(candidates)}

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        # The weights are those of the last visit. With this pass's weights the gradient would be CC's.
        return cross_entropy(batch.state["weights"], logits)

    def update(self, logits: Tensor, batch: Batch) -> State:
        return {"weights": candidate_softmax(logits, batch.candidates)}
