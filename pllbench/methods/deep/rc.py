"""RC, the risk-consistent method: PRODEN with weights from a pass after the optimiser's step.

That pass runs in training mode, as in the authors' code, so batch-norm statistics advance twice per step.
"""

from pllbench.methods.deep.proden import PRODEN


class RC(PRODEN):
    name = "rc"
    title = "RC"
    citation = "Feng, Lv, Han, Xu, Niu, Geng, An, Sugiyama. Provably Consistent Partial-Label Learning. NeurIPS 2020."
    fresh_pass = True
