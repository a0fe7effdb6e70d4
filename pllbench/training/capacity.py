"""What one model costs, and so how many a stack should hold. It follows from shapes alone, never from a timing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from pllbench.methods.deep.contract import DeepMethod, Problem
from pllbench.training.stacking import can_stack

# On a CPU, stacking saves only the fixed cost of each operation, and loses once a step outgrows the cache.
CPU_STEP_BYTES = 32 * 2**20
CPU_MODELS = 50

Model = TypeVar("Model")


@dataclass(frozen=True)
class Footprint:
    stackable: bool
    step_bytes: int
    table_bytes: int
    step_flops: int

    def capacity(self, budget: int, on_gpu: bool) -> int:
        fitting = budget // (self.step_bytes + self.table_bytes) if self.stackable else 1
        return max(1, fitting if on_gpu else min(fitting, CPU_MODELS, CPU_STEP_BYTES // self.step_bytes))

    def stacks(self, models: Sequence[Model], budget: int, on_gpu: bool) -> list[list[Model]]:
        """The fewest stacks that hold the models, of nearly equal size."""
        count = math.ceil(len(models) / self.capacity(budget, on_gpu))
        return [[models[index] for index in part] for part in np.array_split(range(len(models)), count)]


def measure_footprint(method: DeepMethod, problem: Problem, batch: int, examples: int) -> Footprint:
    with torch.random.fork_rng(devices=[]):
        network = method.build(problem).eval()
    weights = products = sum(parameter.numel() for parameter in network.parameters())
    activations = sum(layer.out_features for layer in network.modules() if isinstance(layer, nn.Linear))

    def count(layer: nn.Conv2d, _: object, maps: Tensor) -> None:
        nonlocal products, activations
        products += layer.weight[0].numel() * maps.numel()
        activations += maps.numel()

    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.register_forward_hook(count)
    with torch.no_grad():
        network(torch.zeros(1, *problem.shape))
    tables = method.initial_state(torch.ones(1, problem.classes)).values()
    return Footprint(
        stackable=method.stackable and can_stack(network),
        # A weight comes with its gradient and two moments; an activation with its gradient and a temporary.
        step_bytes=4 * (4 * weights + batch * (math.prod(problem.shape) + 3 * activations + 8 * problem.classes)),
        table_bytes=examples * (8 + 4 * problem.classes + sum(table.nbytes for table in tables)),
        step_flops=6 * batch * products,
    )
