"""A network, or a part of one, on any rows and outside of training."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from pllbench.training.inputs import standardised
from pllbench.training.randomness import user_randomness
from pllbench.training.scaling import Scaling

EVALUATION_ROWS = 512


def in_chunks(features: np.ndarray, rows: np.ndarray, scaling: Scaling, device: torch.device) -> Iterator[Tensor]:
    for chunk in np.split(rows, range(EVALUATION_ROWS, len(rows), EVALUATION_ROWS)):
        yield standardised(features[chunk], scaling, device)


@torch.no_grad()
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
