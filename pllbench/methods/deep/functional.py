"""Tensor functions that several methods share. The last axis is the class, the one before it the example."""

from torch import Tensor


def normalise(weights: Tensor) -> Tensor:
    return weights / weights.sum(-1, keepdim=True)


def only_candidates(scores: Tensor, candidates: Tensor) -> Tensor:
    """Scores with non-candidates at minus infinity, in effect. On a CPU a sum is much faster than a masked fill."""
    return scores.add(candidates - 1, alpha=1e30)


def candidate_softmax(logits: Tensor, candidates: Tensor) -> Tensor:
    return only_candidates(logits, candidates).softmax(-1)


def batch_mean(terms: Tensor) -> Tensor:
    """The sum over classes, averaged over examples."""
    return terms.sum((-2, -1)) / terms.shape[-2]


def cross_entropy(weights: Tensor, logits: Tensor) -> Tensor:
    return -batch_mean(weights * logits.log_softmax(-1))


def kl_divergence(weights: Tensor, logits: Tensor) -> Tensor:
    """KL(weights ‖ softmax(logits)), averaged over examples. The weights are constants, and may be zero."""
    return batch_mean(weights.xlogy(weights)) + cross_entropy(weights, logits)


def non_candidate_loss(logits: Tensor, candidates: Tensor) -> Tensor:
    """The sum of -log(1 - p) over an example's non-candidates, averaged over examples."""
    # 1 - p comes first: in single precision, 1 + 1e-7 would round the guard.
    return -batch_mean((1 - candidates) * (1 - logits.softmax(-1) + 1e-7).log())
