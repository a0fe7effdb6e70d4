"""A trained network that turns images into features or logits, and what is recorded of it."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from pllbench.errors import InputError
from pllbench.hashing import hash_arrays, hash_values
from pllbench.networks import pretrained
from pllbench.networks.backbone import Shape
from pllbench.networks.file_backbone import FileBackbone, names_backbone_file
from pllbench.training.arithmetic import fast_products
from pllbench.training.randomness import seeded_everywhere
from pllbench.user_code.boundary import user_code

BATCH = 32
DIRECTIONS = 4


class Extractor:
    def __init__(self, model: str, shape: Shape, size: int | None = None) -> None:
        """`shape` is that of the stored images."""
        self.model, self.shape, self.size = model, shape, size
        self.file = FileBackbone.read(model) if names_backbone_file(model) else None
        if not self.file and not model.startswith(pretrained.PREFIX):
            raise InputError(f"Unknown model '{model}'. Name one such as timm/resnet18.a1_in1k, or FILE.py:NAME.")
        if not self.file and size and pretrained.parse(model).size:
            raise InputError(f"{model} has a size in its name already. Leave out --size.")

    @cached_property
    def network(self) -> nn.Module:
        with user_code(f"{self.model} could not be built"), seeded_everywhere(0):
            if self.file:
                return self.file.load()((self.shape[0], self.size, self.size) if self.size else self.shape).eval()
            return pretrained.Pretrained(f"{self.model}@{self.size}px" if self.size else self.model, self.shape).eval()

    def describe(self) -> dict[str, str]:
        """Return the facts that reports show. They hold no path."""
        if self.file:
            steps = "values from 0 to 1" + (f", bicubic resize to {self.size} pixels" if self.size else "")
            return {"model": self.file.attribute, "revision": self.file.code_hash({}), "preprocessing": steps}
        network = self.network
        assert isinstance(network, pretrained.Pretrained)
        steps = f"mean {list(network.mean)} and std {list(network.std)}, bicubic resize to {network.size} pixels"
        repository = pretrained.parse(self.model).repository
        return {"model": repository, "revision": pretrained.revision(self.model), "preprocessing": steps}

    def identity(self) -> list[str]:
        """Return all that decides the features. A user's code may read its weights from files, so they count too."""
        facts = self.describe()
        if not self.file:
            return [pretrained.content_hash(self.model), facts["preprocessing"]]
        # Its output also shows weights that are neither parameters nor buffers. A few rough figures of it are the same
        # on another processor, where its last bits are not.
        output = self.made_up_output.astype(np.float64).ravel()
        length = float(np.linalg.norm(output))
        directions = np.random.default_rng(0).normal(size=(DIRECTIONS, len(output))) @ output / (length or 1)
        weights = (
            each.detach().cpu().double().numpy() for each in (*self.network.parameters(), *self.network.buffers())
        )
        numbers = hash_arrays(np.rint(1000 * directions).astype(np.int64), *weights)
        return [self.file.code_hash(), facts["preprocessing"], f"{length:.3g}", numbers]

    def classifier_hash(self, classes: int) -> str:
        """Return the hash of a network that must give a logit for each class."""
        if (width := self.made_up_output.shape[1]) != classes:
            raise InputError(
                f"{self.model} gives {width} outputs for {classes} classes. Give one logit for each class."
            )
        return hash_values(self.identity())

    @cached_property
    def made_up_output(self) -> np.ndarray:
        return self.features(np.random.default_rng(0).integers(256, size=(2, *self.shape), dtype=np.uint8), "cpu")

    @torch.no_grad()
    @fast_products()
    def features(self, pixels: np.ndarray, device: str) -> np.ndarray:
        network = self.network.to(device)
        with user_code(f"{self.model} failed"), seeded_everywhere(0, torch.device(device)):
            batches = [network(self._prepared(batch.to(device).float())) for batch in torch.tensor(pixels).split(BATCH)]
        if not all(isinstance(batch, Tensor) and batch.dim() == 2 for batch in batches):
            raise InputError(f"{self.model} must give one tensor (B, width). Pool or flatten its output.")
        features = torch.cat(batches).float().cpu().numpy()
        if len(features) != len(pixels) or not np.isfinite(features).all():
            raise InputError(f"{self.model} must give one row of finite numbers for each example. Correct the network.")
        return features

    def _prepared(self, inputs: Tensor) -> Tensor:
        if len(self.shape) == 1:  # The rows of a table, for the network behind instance-dependent sets.
            return inputs
        images = inputs / 255
        if isinstance(self.network, pretrained.Pretrained):
            mean, std = images.new_tensor([self.network.mean, self.network.std])[..., None, None]
            return (images - mean) / std
        return pretrained.resized(images, self.size).clamp_(0, 1) if self.size else images
