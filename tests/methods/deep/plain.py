"""A small batch, and pieces of the plain loops that methods are compared with."""

import torch

from pllbench.methods.deep.contract import Problem
from tests.support import assert_close, batch_of, exact

SETS = exact([[1, 1, 0, 0], [1, 0, 1, 1], [0, 1, 0, 0], [1, 1, 1, 1], [0, 0, 1, 1], [0, 1, 1, 0]])
SIZE, CLASSES = SETS.shape
ROWS = range(SIZE)
PROBLEM = Problem((5,), CLASSES, "mlp", SIZE, 3)


def batches(method, state, count=4, progress=0.5, same_views=False):
    """One batch for each epoch. The caller keeps `state` up to date."""
    for number in range(count):
        inputs, *views = torch.randn(1 + len(method.views), SIZE, 5, dtype=torch.float64)
        views = tuple(inputs if same_views else view for view in views)
        noise = torch.rand(SIZE, method.noise, dtype=torch.float64)
        schedule = {"epoch": exact(number), "progress": exact(progress), "steps": torch.tensor(number)}
        yield batch_of(SETS, dict(state), inputs=inputs, views=views, noise=noise, **schedule)


def assert_same_loss(loss, expected, network):
    """In value and in gradient."""
    assert_close(loss, expected, 1e-6)
    parameters = [values for values in network.parameters() if values.requires_grad]
    ours, theirs = (torch.autograd.grad(value, parameters, materialize_grads=True) for value in (loss, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=0)


def nudge(network):
    """In place of an optimiser's step."""
    for values in network.parameters():
        values.data += 0.02 * torch.randn_like(values)


def entropy(weights, logits, rows=ROWS):
    return sum(-(weights[i] * logits[i].log_softmax(0)).sum() for i in rows) / max(1, len(rows))


def one_hot(scores):
    return torch.eye(CLASSES, dtype=torch.float64)[scores.argmax(1)]
