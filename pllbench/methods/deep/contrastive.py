"""The contrastive loss and its queue.

A pool holds the anchors, then one key for each of them, then the queue. The loss is the cross-entropy between weights
on an anchor's positives and the softmax of its similarities to the rest of the pool.
"""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import normalize

from pllbench.methods.base import Settings
from pllbench.methods.deep.contract import Problem
from pllbench.methods.deep.functional import cross_entropy, only_candidates

BASE_TEMPERATURE = 0.07
VALUES_PER_PAIR = 6  # A similarity, its log-probability, its weight, two gradients and a temporary.
NO_LABEL = -1  # Of a key that is nobody's positive.
EMBEDDINGS = [64, 128, 256]  # These three are search ranges.
QUEUES = [4096, 8192]
TEMPERATURES = [0.03, 0.05, 0.07, 0.09]


class ContrastiveSettings(Settings):
    embedding: int = Field(default=128, ge=1, le=4096)
    temperature: float = Field(default=BASE_TEMPERATURE, gt=0)  # τ
    contrastive_weight: float = Field(default=1.0, ge=0)  # λ


class Queue(nn.Module):
    """A ring buffer of recent keys and of columns that describe them. It starts with random keys."""

    def __init__(self, problem: Problem, length: int, embedding: int, **blanks: Tensor) -> None:
        """Make a queue of an epoch's rows at most, as more would be stale copies. `blanks` are its first rows."""
        super().__init__()
        self.length = min(length, problem.batch_size * problem.steps_per_epoch)
        self.keys = nn.Buffer(normalize(torch.randn(self.length, embedding), dim=-1))
        for name, blank in blanks.items():
            self.register_buffer(name, blank.repeat(self.length, 1))

    def further_cost(self, batch: int, rows: int) -> tuple[int, int]:
        """Count the values and products of comparing one view with the queue, which a step copies."""
        stored = sum(column.numel() for column in self.buffers())
        return VALUES_PER_PAIR * batch * self.length + 2 * stored, batch * self.keys.numel()

    def push(self, steps: Tensor, **columns: Tensor) -> dict[str, Tensor]:
        """Store a batch (..., B, width) in place of the oldest rows. Return it, followed by the queue as it was."""
        joined = {}
        size = columns["keys"].shape[-2]
        kept = min(size, self.length)
        slots = (steps * kept + torch.arange(kept, device=steps.device)) % self.length
        for name, rows in columns.items():
            stored = getattr(self, name)
            rows = rows.detach().to(stored.dtype)
            joined[name] = torch.cat([rows, stored], -2)
            stored.index_copy_(-2, slots, rows[..., size - kept :, :])
        return joined


def similarities(anchors: Tensor, temperature: float) -> Tensor:
    """Return e·e/τ among the anchors (..., A, A), with each one's similarity to itself masked out."""
    return only_candidates((anchors / temperature @ anchors.mT).to(anchors.dtype), 1 - _identity(anchors))


def pool_similarities(anchors: Tensor, keys: Tensor, temperature: float, warming: Tensor) -> Tensor:
    """Return the anchors' similarities to the pool (..., B, pool), for `keys` as `Queue.push` returns them.

    While `warming`, an anchor meets only its own key and the queue, as in InfoNCE.
    """
    size, scaled = anchors.shape[-2], anchors / temperature
    met = (~warming).to(anchors.dtype)
    blocks = (
        only_candidates(similarities(anchors, temperature), met),
        only_candidates((scaled @ keys[..., :size, :].mT).to(anchors.dtype), _identity(anchors).maximum(met)),
        (scaled @ keys[..., size:, :].mT).to(anchors.dtype),
    )
    return torch.cat(blocks, -1)


def same_label(key_labels: Tensor, alone: Tensor) -> Tensor:
    """Mark with ones (..., B, pool) the other members of the pool that have an anchor's label.

    `key_labels` is as `Queue.push` returns it, and an anchor has its key's label. `alone` is (..., B, 1): where it
    holds, an anchor and its key match each other and nothing else.
    """
    size = alone.shape[-2]
    private = NO_LABEL - 1 - torch.arange(size, device=alone.device, dtype=key_labels.dtype).unsqueeze(-1)
    labels = torch.where(alone, private, key_labels[..., :size, :])
    pool = torch.cat([labels, labels, key_labels[..., size:, :]], -2)
    # Labels are whole numbers in floating point: on a CPU this is several times faster than `==` and a cast.
    matches = (labels - pool.mT).abs_().clamp_max_(1).neg_().add_(1)
    matches.diagonal(dim1=-2, dim2=-1).zero_()
    return matches


def contrastive_loss(weights: Tensor, similarities: Tensor, temperature: float) -> Tensor:
    """Return the loss, with the factor τ/0.07 of Khosla et al.'s code, on which all these methods build."""
    return temperature / BASE_TEMPERATURE * cross_entropy(weights, similarities)


def _identity(anchors: Tensor) -> Tensor:
    return torch.eye(anchors.shape[-2], device=anchors.device, dtype=anchors.dtype)
