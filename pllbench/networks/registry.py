"""Backbones by name: pllbench's own, and those of installed packages."""

from collections.abc import Callable

from pllbench.names import resolve_name
from pllbench.networks.backbone import Backbone, Shape
from pllbench.networks.convolutional import lenet, resnet18, resnet32
from pllbench.networks.dense import linear, mlp, mlp_bn
from pllbench.networks.plugin_backbone import PluginBackbone
from pllbench.plugins import Plugins

BACKBONES: dict[str, Callable[[Shape], Backbone]] = {
    "linear": linear,
    "mlp": mlp,
    "mlp-bn": mlp_bn,
    "lenet": lenet,
    "resnet18": resnet18,
    "resnet32": resnet32,
}
NEED_IMAGES = {"lenet", "resnet18", "resnet32"}
ALIASES = {"mlp-500": "mlp", "lenet-5": "lenet"}


def backbone_plugins() -> Plugins:
    return Plugins("backbone", [*BACKBONES, *ALIASES])


def resolve_backbone(text: str) -> str:
    if text in BACKBONES:
        return text
    return resolve_name(text, [*BACKBONES, *backbone_plugins().offers], "backbone", ALIASES)


def new_backbone(name: str, shape: Shape) -> Backbone:
    return BACKBONES[name](shape) if name in BACKBONES else PluginBackbone(backbone_plugins().load(name), shape)


def needs_images(name: str) -> bool:
    if name in BACKBONES:
        return name in NEED_IMAGES
    return bool(getattr(backbone_plugins().load(name), "needs_images", False))
