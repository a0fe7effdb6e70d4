"""Distance correlation (Székely, Rizzo and Bakirov, 2007) between the chunks of a representation."""

from typing import Any

import torch
from torch import Tensor

EPSILON = 1e-8  # Inside every square root, whose slope at 0 is infinite.


def mean_distance_correlation(chunks: Tensor) -> Tensor:
    """Return the mean over all pairs of the K chunks in `(..., K, n, m)`, or 0 where K < 2 or n < 3."""
    count, rows = chunks.shape[-3:-1]
    if count < 2 or rows < 3:
        return chunks.new_zeros(chunks.shape[:-3])
    with torch.autocast(chunks.device.type, enabled=False):  # EPSILON vanishes in half precision.
        wide = chunks.to(torch.promote_types(chunks.dtype, torch.float32))
        covariance = (_CentredDistanceProducts.apply(wide).clamp_min(0) + EPSILON).sqrt()
    variance = covariance.diagonal(dim1=-2, dim2=-1)
    correlation = covariance / ((variance.unsqueeze(-1) * variance.unsqueeze(-2)).sqrt() + 1e-10)
    return correlation.triu(1).sum((-2, -1)) / (count * (count - 1) / 2)


class _CentredDistanceProducts(torch.autograd.Function):
    """For each pair of chunks, the mean product of their doubly centred distance matrices.

    The gradient is written out because autograd's makes three times as many passes over the n×n matrices.
    """

    @staticmethod
    def forward(ctx: Any, chunks: Tensor) -> Tensor:
        squares = chunks.square().sum(-1, keepdim=True)
        ones = torch.ones_like(squares)
        # ‖a‖² − 2a·b + ‖b‖² + ε as a single product.
        squared = torch.cat([-2 * chunks, squares + EPSILON, ones], -1) @ torch.cat([chunks, ones, squares], -1).mT
        inverse = squared.clamp_min_(EPSILON).rsqrt()
        distances = squared.mul_(inverse)
        means = distances.mean(-1, keepdim=True)
        offsets = means - means.mean(-2, keepdim=True) / 2
        centred = distances.sub_(offsets).sub_(offsets.mT).flatten(-2)
        ctx.save_for_backward(chunks, inverse, centred)
        return centred @ centred.mT / centred.shape[-1]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        chunks, inverse, centred = ctx.saved_tensors
        # Centring is a projection, so a mix of centred matrices is already the gradient of the distances.
        mix = 2 * (gradient + gradient.mT) / centred.shape[-1]
        pulls = (mix @ centred).view_as(inverse).mul_(inverse)
        pulls.diagonal(dim1=-2, dim2=-1).zero_()  # These terms cancel below, but only up to rounding.
        return pulls.sum(-1, keepdim=True) * chunks - (chunks.mT @ pulls).mT
