"""Pretrained networks from timm, named by their place on the Hugging Face Hub: `timm/NAME`, or `timm/NAME@128px`."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from pllbench.errors import InputError
from pllbench.networks.backbone import Shape

PREFIX = "timm/"


class Pretrained(nn.Module):
    """Takes standardised grey or colour images of any size, and gives the pooled features."""

    def __init__(self, name: str, shape: Shape) -> None:
        super().__init__()
        if shape[0] not in (1, 3):
            raise InputError(f"{name} takes grey or colour images, and these have {shape[0]} channels. Choose another.")
        repository, size = _parse(name)
        folder = _downloaded(repository)
        import timm

        self.network = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
        self.network.to(memory_format=torch.channels_last)  # A third faster on a CPU.
        config: Any = self.network.pretrained_cfg
        self.mean, self.std, own_size = config["mean"], config["std"], config["input_size"][-1]
        self.size = size or own_size
        if config.get("fixed_input_size") and self.size != own_size:
            raise InputError(f"{repository} takes images of {own_size} pixels alone. Leave the size out.")

    def forward(self, images: Tensor) -> Tensor:
        return self.network(resized(images, self.size).expand(-1, 3, -1, -1))


def resized(images: Tensor, size: int) -> Tensor:
    return interpolate(images, (size, size), mode="bicubic", antialias=size < max(images.shape[-2:]))


def revision(name: str) -> str:
    """The commit of the model's repository."""
    return _downloaded(_parse(name)[0]).name


def _parse(name: str) -> tuple[str, int | None]:
    if not (match := re.fullmatch(rf"({PREFIX}[\w.-]+)(?:@([1-9][0-9]{{0,3}})px)?", name)):
        raise InputError(f"Write a pretrained network as timm/NAME or timm/NAME@128px, not as '{name}'.")
    return match[1], int(match[2]) if match[2] else None


@cache
def _downloaded(repository: str) -> Path:
    """Safetensors alone, since other weights are pickles. Without a connection, the Hub's cache serves."""
    try:
        import_module("timm")  # Once, and not in each copy of the process that planning makes.
    except ImportError:
        raise InputError(f"{repository} needs timm. Install it with `pip install 'pllbench[pretrained]'`.") from None
    from huggingface_hub import hf_hub_download

    try:
        folder = Path(hf_hub_download(repository, "config.json")).parent
        hf_hub_download(repository, "model.safetensors", revision=folder.name)
    except Exception as error:  # The client's errors have no common base.
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{repository} could not be fetched ({reason}). Check the name and the connection.") from None
    return folder
