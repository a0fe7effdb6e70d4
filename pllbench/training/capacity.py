"""What one model costs, and so how many a stack should hold. It follows from shapes, never from a run's timing."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from pllbench.errors import InputError
from pllbench.methods.deep.contract import DeepMethod, Problem
from pllbench.training.graphs import is_graphable
from pllbench.training.stacking import can_stack

# On a CPU, stacking saves only the fixed cost of each operation, and loses once a step outgrows the cache.
CPU_STEP_BYTES = 40 * 2**20
CPU_MODELS = 50

Item = TypeVar("Item")

CORE_FLOPS = 100e9  # Between a core with AVX2, at about 60e9, and a recent one with AVX-512, at about 200e9.
CORE_BYTES = 3e9
STEP_OVERHEAD_SECONDS = 1e-3

MEASURED_GPU = "NVIDIA H100"  # benchmarks/gpu_check.py measures its figures.
# A replayed step has a fixed cost, and beyond that its time follows the memory that it touches.
REPLAY_SECONDS, GPU_BYTES = 0.18e-3, 220e9
# An eager step waits for Python, and longer with each layer.
EAGER_SECONDS, EAGER_LAYER_SECONDS = 1.15e-3, 0.45e-3


@dataclass(frozen=True)
class Footprint:
    stackable: bool
    stackable_on_gpu: bool  # Convolutional networks are too, side by side.
    is_graphable: bool
    layers: int  # The trained ones with a matrix product. An eager step on a GPU waits for Python in each.
    step_bytes: int
    table_bytes: int
    step_flops: int
    extra_epochs: int
    least_bytes: int  # Its weights with their gradients and moments, and its tables: no smaller batch saves these.
    train_set_bytes: int  # Its candidate sets, its rows' numbers and, unless they are images, their features.
    image_bytes: int  # Its training images, which a GPU needs a copy of.

    def peak_bytes(self, models: int, train_sets: int, on_gpu: bool = False) -> int:
        """Return the most memory that a stack takes.

        One model's tables exist up to twice more, while they are made and while its training rows are scored.
        """
        inputs = self.train_set_bytes + (self.image_bytes if on_gpu else 0)
        return models * (self.step_bytes + self.table_bytes) + train_sets * inputs + 2 * self.table_bytes

    def capacity(self, budget: int, on_gpu: bool, train_sets: int | None = None) -> int:
        """Return how many models fit a stack, if they share that many training sets or else have one each."""
        fixed = self.peak_bytes(0, train_sets or 0, on_gpu)
        if not (self.stackable_on_gpu if on_gpu else self.stackable):
            return 1
        fitting = (budget - fixed) // (self.peak_bytes(1, train_sets or 1, on_gpu) - fixed)
        return max(1, fitting if on_gpu else min(fitting, CPU_MODELS, CPU_STEP_BYTES // self.step_bytes))

    def stacks(
        self, models: Sequence[Item], budget: int, on_gpu: bool, train_sets: int | None = None
    ) -> list[list[Item]]:
        """Return the fewest stacks that hold the models, of nearly equal size."""
        count = math.ceil(len(models) / self.capacity(budget, on_gpu, train_sets))
        return [[models[index] for index in part] for part in np.array_split(range(len(models)), count)]


def measure_footprint(method: DeepMethod, problem: Problem, batch: int, examples: int) -> Footprint:
    """Work out what one model costs.

    It errs on the high side for a method with further views: each counts as a full pass through the network.
    """
    problem = replace(problem, batch_size=batch, steps_per_epoch=max(1, examples // batch))
    network = _outline(method, problem)
    if batch == 1 and any(isinstance(layer, nn.BatchNorm1d) for layer in network.modules()):
        raise InputError("batch norm needs two examples in a batch. Raise batch_size, or choose another backbone.")
    # A part without any trained weight is a copy: it reads the further views, and needs no backward pass.
    copied = [part for part in network.children() if {p.requires_grad for p in part.parameters()} == {False}]
    copied_weights = sum(parameter.numel() for part in copied for parameter in part.parameters())
    trained = set(network.modules()).difference(*(part.modules() for part in copied))
    weights = products = sum(parameter.numel() for parameter in network.parameters()) - copied_weights
    activations = sum(layer.out_features for layer in trained if isinstance(layer, nn.Linear))

    def count(layer: nn.Conv2d, _: object, maps: Tensor) -> None:
        nonlocal products, activations
        products += layer.weight[0].numel() * maps[0].numel()
        activations += maps[0].numel()

    if [layer.register_forward_hook(count) for layer in trained if isinstance(layer, nn.Conv2d)]:
        _pass_images(network, batch, problem, method.is_user_code)
    tables = method.initial_state(torch.ones(1, problem.classes)).values()
    rows = batch * (1 + len(method.views))
    copied_rows = len(copied) * (rows - batch)
    # A layer whose outputs cost more than its size shows, as in a contrastive loss, says so: values and products.
    costs = [cost(batch, rows) for layer in trained if callable(cost := getattr(layer, "further_cost", None))]
    pool_values, pool_products = (sum(cost[index] for cost in costs) for index in range(2))
    # A weight comes with its gradient and two moments; an activation with its gradient and a temporary.
    values = 4 * weights + rows * (math.prod(problem.shape) + 3 * activations + 8 * problem.classes)
    table_bytes = examples * (4 * problem.classes + sum(table.nbytes for table in tables))
    return Footprint(
        extra_epochs=method.extra_epochs,
        least_bytes=16 * weights + table_bytes,
        stackable=method.stackable and can_stack(network),
        stackable_on_gpu=method.stackable and can_stack(network, side_by_side=True),
        is_graphable=is_graphable(method, problem.backbone),
        layers=sum(isinstance(layer, nn.Linear | nn.Conv2d) for layer in trained),
        step_bytes=4 * (values + copied_weights + copied_rows * activations + pool_values),
        train_set_bytes=examples * (16 + problem.classes + (4 * problem.shape[0] if len(problem.shape) == 1 else 0)),
        image_bytes=examples * math.prod(problem.shape) if len(problem.shape) == 3 else 0,
        table_bytes=table_bytes,
        step_flops=(6 * rows + 2 * copied_rows) * products + 4 * pool_products,
    )


def _outline(method: DeepMethod, problem: Problem) -> nn.Module:
    """Build the network without values, so that its size costs nothing.

    Some users' code needs values, and gets them.
    """
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
        try:
            with torch.device("meta"):
                return method.build(problem)
        except (RuntimeError, TypeError):
            return method.build(problem)


@torch.no_grad()
def _pass_images(network: nn.Module, batch: int, problem: Problem, is_own: bool) -> None:
    """Pass a made-up batch through the network. A user's method that fails here shows that in its own runs."""
    try:
        network(next(network.parameters()).new_zeros(min(batch, 2), *problem.shape))
    except (RuntimeError, TypeError, ValueError) as error:
        if not is_own:
            fix = "Raise batch_size" if "more than 1 value" in str(error) else "Choose a backbone without convolutions"
            raise InputError(f"it cannot take batches of {batch} images of the shape {problem.shape}. {fix}.") from None


def core_step_seconds(footprint: Footprint, models: int, relative_cost: float = 1.0) -> float:
    """Return each model's share of a step of that many models on one CPU core.

    `relative_cost` scales the fixed part alone, since the footprint already counts a method's further networks.
    """
    own = footprint.step_flops / CORE_FLOPS + footprint.step_bytes / CORE_BYTES
    return relative_cost * STEP_OVERHEAD_SECONDS / models + own


def gpu_step_seconds(footprint: Footprint, models: int, uses_graphs: bool, relative_cost: float = 1.0) -> float:
    """Return each model's share of a step of that many models on the measured GPU."""
    replayed = relative_cost * REPLAY_SECONDS / models + footprint.step_bytes / GPU_BYTES
    if uses_graphs and footprint.is_graphable:
        return replayed
    batched = models if footprint.stackable else 1
    return max(replayed, (relative_cost * EAGER_SECONDS + EAGER_LAYER_SECONDS * footprint.layers) / batched)
