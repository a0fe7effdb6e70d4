"""What a network reads on its device: the views of a stack's training batches, and any rows for an evaluation."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pllbench.methods.deep.contract import DeepMethod
from pllbench.training.arithmetic import fast_products
from pllbench.training.augmentation import Augmentation
from pllbench.training.data import TrainingData
from pllbench.training.randomness import Noise, user_randomness
from pllbench.training.scaling import Scaling, row_chunks
from pllbench.training.settings import TrainingSettings
from pllbench.training_keys import ScalingName

EVALUATION_ROWS = 512


class Inputs:
    """Rows are standardised once for each training set. Images stay shared bytes, and are scaled in each step."""

    def __init__(self, train_sets: Sequence[TrainingData], scaling: ScalingName, device: torch.device) -> None:
        features, distinct = train_sets[0].features, list(dict.fromkeys(train_sets))
        self.shape, self.are_images = features.shape[1:], features.dtype == np.uint8
        longest = max(len(train_set.rows) for train_set in train_sets)
        self.starts = longest * torch.tensor([[distinct.index(train_set)] for train_set in train_sets], device=device)
        if self.are_images:
            rows = np.concatenate([np.resize(each.rows, longest) for each in distinct])
            if device.type != "cpu":  # A CPU reads the memory map in place. A GPU gets just the rows that train.
                needed, rows = np.unique(rows, return_inverse=True)
                features = features[needed]
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # The memory map is only ever read.
                self.values = torch.from_numpy(features).to(device)
            self.rows = torch.tensor(rows, device=device)
            factors = torch.stack([_image_factors(each.scaling(scaling), device) for each in train_sets], 1)
            self.scale, self.shift = factors.unsqueeze(2)
        else:
            self.values = torch.zeros(len(distinct) * longest, *self.shape, device=device)
            for train_set, own in zip(distinct, self.values.split(longest), strict=True):
                for chunk in row_chunks(features, np.arange(len(train_set.rows))):
                    own[chunk[0] : chunk[-1] + 1] = standardised(
                        features[train_set.rows[chunk]], train_set.scaling(scaling), device
                    )

    def gather(self, positions: Tensor) -> Tensor:
        """Return the inputs (M, B, *shape) at positions (M, B) of the training sets.

        Images are not yet standardised.
        """
        lines = (positions + self.starts).flatten()
        lines = self.rows.index_select(0, lines) if self.are_images else lines
        return self.values.index_select(0, lines).unflatten(0, positions.shape).float()

    def standardise(self, inputs: Tensor) -> Tensor:
        """Standardise images in place."""
        return torch.addcmul(self.shift, inputs, self.scale, out=inputs) if self.are_images else inputs


class Views:
    """The views of a batch: what every method trains on, and the further ones that a method asks for."""

    def __init__(
        self,
        train_sets: Sequence[TrainingData],
        trainings: Sequence[TrainingSettings],
        method: DeepMethod,
        batch_size: int,
        device: torch.device,
    ) -> None:
        """Models that all have one training set meet the same rows in the same order, so their batch is made once."""
        self.is_shared = method.shares_batch and len(set(train_sets)) == 1 < len(train_sets)
        sources, training = train_sets[:1] if self.is_shared else train_sets, trainings[0]
        further = (training.strong_view if view == "strong" else view for view in method.views)
        self.inputs, self.kinds = Inputs(sources, training.scaling, device), (training.augment, *further)
        seeds, shape, numbers = [train_set.seed for train_set in sources], self.inputs.shape, range(len(self.kinds))
        self.augments = self.inputs.are_images and self.kinds != ("none",)
        if self.augments:
            self.augmentation = Augmentation(shape, training.mirror, device, self.kinds)
            # The first view's numbers are the same for every method, and so are its images.
            draws = [Augmentation.draws(kind) for kind in self.kinds]
            self.noises = [Noise(seeds, f"view {n}", (batch_size, draws[n]), device) for n in numbers]
        rates = [each.input_dropout for each in trainings]
        self.dropout = torch.tensor(rates, device=device).view(-1, 1, *(1 for _ in shape))
        self.masks = [Noise(seeds, f"dropout {n}", (batch_size, *shape), device) for n in numbers if any(rates)]

    def of_stack(self, positions: Tensor, step: Tensor) -> list[Tensor]:
        """Return each view of positions (M, B), standardised. Without augmentation or dropout all are one tensor."""
        inputs = self.inputs.gather(positions[:1] if self.is_shared else positions)
        if self.augments:
            views = [
                self.augmentation.apply(kind, inputs.flatten(0, 1), noise.at(step).flatten(0, 1))
                for kind, noise in zip(self.kinds, self.noises, strict=True)
            ]
            views = [self.inputs.standardise(view.unflatten(0, inputs.shape[:2])) for view in views]
        else:
            views = [self.inputs.standardise(inputs)] * len(self.kinds)
        if self.masks:
            # The sign keeps to float32, in which a CPU is far quicker than with booleans.
            kept = ((mask.at(step) - self.dropout).sign_().clamp_min_(0) for mask in self.masks)
            return [mask.mul_(view).div_(1 - self.dropout) for view, mask in zip(views, kept, strict=True)]
        expanded = {id(view): view.expand(len(positions), *view.shape[1:]) for view in views}
        return [expanded[id(view)] for view in views]


def standardised(features: np.ndarray, scaling: Scaling, device: torch.device) -> Tensor:
    """Standardise, and then narrow to float32, which would lose small differences between large values."""
    if features.dtype != np.uint8:
        return torch.from_numpy(scaling.apply(features)).to(device, torch.float32)
    scale, shift = _image_factors(scaling, device)
    return (
        torch.from_numpy(features)
        .to(device)
        .to(torch.float32, memory_format=torch.contiguous_format)
        .mul_(scale)
        .add_(shift)
    )


def in_chunks(features: np.ndarray, rows: np.ndarray, scaling: Scaling, device: torch.device) -> Iterator[Tensor]:
    for chunk in np.split(rows, range(EVALUATION_ROWS, len(rows), EVALUATION_ROWS)):
        yield standardised(features[chunk], scaling, device)


@torch.no_grad()
@fast_products()
def evaluate(
    network: nn.Module, user_seed: int | None, chunks: Iterable[Tensor], part: Callable[[Tensor], Tensor] | None = None
) -> Tensor:
    modes = {layer: layer.training for layer in network.modules()}
    network.eval()
    with user_randomness(user_seed, next(network.parameters()).device, "evaluation"):
        outputs = torch.cat([(network if part is None else part)(chunk) for chunk in chunks])
    for layer, mode in modes.items():
        layer.training = mode
    return outputs


def _image_factors(scaling: Scaling, device: torch.device) -> Tensor:
    factors = np.stack([1 / scaling.std, scaling.offset - scaling.mean / scaling.std])
    return torch.tensor(factors, dtype=torch.float32, device=device)
