"""Turns networks of one shape into a single network whose tensors have a leading model axis.

The stack shares its memory with the single networks, so those always hold the current weights and serve for evaluation.
"""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, linear

from pllbench.networks.backbone import ImageBackbone
from pllbench.networks.plugin_backbone import PluginBackbone


def stack_networks(networks: Sequence[nn.Module], shared_width: int = 0) -> nn.Module:
    """Join networks into a stack. `shared_width` is that of the inputs, where all the models will read one batch."""
    first = networks[0]
    if type(first) is nn.Linear:
        return (WideLinear if first.in_features == shared_width else StackedLinear)(networks)
    if type(first) is nn.BatchNorm1d:
        return StackedBatchNorm(networks)
    if _trains_singly(first):
        (only,) = networks
        return only
    stacked = copy.copy(first)
    stacked._modules = {
        name: stack_networks([network.get_submodule(name) for network in networks], shared_width)
        for name in first._modules
    }
    stacked._parameters = {name: _stack_parameter(networks, name) for name in first._parameters}
    stacked._buffers = {name: _stack(networks, name) for name in first._buffers}
    return stacked


def can_stack(network: nn.Module) -> bool:
    return not any(_trains_singly(module) for module in network.modules())


class StackedLinear(nn.Module):
    def __init__(self, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        # Held as (inputs, outputs), the layout in which autograd delivers the gradient.
        self.weight = _stack_parameter(layers, "weight", transposed=True)
        self.bias = None if layers[0].bias is None else _stack_parameter(layers, "bias")

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = torch.bmm(inputs, self.weight)
        return outputs if self.bias is None else outputs.add_(self.bias.unsqueeze(-2))


class WideLinear(nn.Module):
    """On a batch that all models share, their weights side by side make one product, not many narrow ones."""

    def __init__(self, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.weight = _stack_parameter(layers, "weight")
        self.bias = None if layers[0].bias is None else _stack_parameter(layers, "bias")

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.stride(0) or inputs.requires_grad:  # Each model has values, or needs a gradient, of its own.
            outputs = torch.bmm(inputs, self.weight.mT)
            return outputs if self.bias is None else outputs.add_(self.bias.unsqueeze(-2))
        outputs = linear(inputs[0], self.weight.flatten(0, 1), None if self.bias is None else self.bias.flatten())
        return outputs.unflatten(-1, self.weight.shape[:2]).transpose(0, 1).contiguous()


class StackedBatchNorm(nn.Module):
    """One batch norm over the channels of all models, which keeps each model's statistics its own."""

    def __init__(self, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        first = layers[0]
        assert isinstance(first, nn.BatchNorm1d) and first.momentum is not None
        self.momentum, self.eps = first.momentum, first.eps
        self.weight, self.bias = _stack_parameter(layers, "weight"), _stack_parameter(layers, "bias")
        self.running_mean = nn.Buffer(_stack(layers, "running_mean"))
        self.running_var = nn.Buffer(_stack(layers, "running_var"))

    def forward(self, inputs: Tensor) -> Tensor:
        models, rows, channels = inputs.shape
        side_by_side = inputs.transpose(0, 1).reshape(rows, -1)
        mean, variance = self.running_mean.view(-1), self.running_var.view(-1)
        outputs = batch_norm(
            side_by_side, mean, variance, self.weight.view(-1), self.bias.view(-1), True, self.momentum, self.eps
        )
        return outputs.view(rows, models, channels).transpose(0, 1)


def _trains_singly(module: nn.Module) -> bool:
    """Tell whether a layer rules out stacking.

    Convolutions fill a device by themselves, and torch's other layers know nothing of a model axis.
    """
    if type(module) in (nn.Linear, nn.BatchNorm1d):
        return False
    is_torch_layer = type(module).__module__.startswith("torch.nn.") and bool(module._parameters)
    return is_torch_layer or isinstance(module, ImageBackbone | PluginBackbone)


def _stack(modules: Sequence[nn.Module], name: str, transposed: bool = False) -> Tensor:
    singles = [getattr(module, name) for module in modules]
    stacked = torch.stack([single.detach().mT if transposed else single.detach() for single in singles]).contiguous()
    for single, part in zip(singles, stacked, strict=True):
        single.data = part.mT if transposed else part
    return stacked


def _stack_parameter(modules: Sequence[nn.Module], name: str, transposed: bool = False) -> nn.Parameter:
    return nn.Parameter(_stack(modules, name, transposed), getattr(modules[0], name).requires_grad)
