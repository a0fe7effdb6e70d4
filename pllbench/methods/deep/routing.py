"""Neighbourhood routing (Ma et al., ICML 2019) between a batch's instances and their candidate labels.

Chunks are (..., K, B, m) and (..., K, q, m). Edges and their shares p are (..., K, q, B), and zero off the graph.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

LOWEST_PLAIN_TEMPERATURE = 0.02  # Below it, the exponential of a cosine over τ may overflow.


def unit(chunks: Tensor) -> Tensor:
    return chunks * (chunks.square().sum(-1, keepdim=True) + 1e-24).rsqrt()


@dataclass(frozen=True)
class Routing:
    """Eq. 3 to 5. Both directions start from `products`, each label's chunk times each instance's."""

    iterations: int
    temperature: float

    def from_labels(self, products: Tensor, instances: Tensor, labels: Tensor, edges: Tensor) -> Tensor:
        """Return the share of each edge that each factor explains, as a label sees it."""
        shares, keys = self._shares(products, edges), instances.mT.contiguous()  # Eq. 3
        for _ in range(self.iterations):
            centres = unit((shares @ instances).add_(labels))  # Eq. 4
            shares = self._shares(centres @ keys, edges)  # Eq. 5
        return shares

    def from_instances(self, products: Tensor, labels: Tensor, edges: Tensor, most_edges: int = 0) -> Tensor:
        """Return the shares as an instance sees them. If all have few edges, the other labels are left out."""
        classes, width = labels.shape[-2:]
        if not 0 < most_edges**2 <= 3 * classes:
            if classes > 2 * width:
                return self._without_centres(products, edges, lambda shares: labels @ (labels.mT @ shares))
            return self._without_centres(products, edges, (labels @ labels.mT).matmul)
        edges, slots = edges.topk(most_edges, -2)
        pairs = (classes * slots.unsqueeze(-2) + slots.unsqueeze(-3)).flatten(-3)
        gram = (labels @ labels.mT).flatten(-2).gather(-1, pairs.expand(*products.shape[:-2], -1))
        columns = gram.unflatten(-1, (most_edges, most_edges, -1)).unbind(-2)

        def times_gram(shares: Tensor) -> Tensor:
            total = columns[0] * shares[..., :1, :]
            for slot in range(1, most_edges):
                total.addcmul_(columns[slot], shares[..., slot : slot + 1, :])
            return total

        slots = slots.expand(*products.shape[:-2], -1, -1)
        shares = self._without_centres(products.gather(-2, slots), edges, times_gram)
        return torch.zeros_like(products, dtype=shares.dtype).scatter_(-2, slots, shares)

    def _without_centres(self, products: Tensor, edges: Tensor, times_gram: Callable[[Tensor], Tensor]) -> Tensor:
        """Route without forming the many centres: Eq. 5 needs only their lengths and products with the labels."""
        shares = self._shares(products, edges)
        for _ in range(self.iterations):
            unscaled = times_gram(shares).add_(products)
            squares = (unscaled + products).mul_(shares).sum(-2, keepdim=True).add_(1)
            shares = self._shares(unscaled, edges, squares.clamp_min(1e-12).rsqrt())
        return shares

    def _shares(self, products: Tensor, edges: Tensor, factor: Tensor | float = 1.0) -> Tensor:
        """Take the softmax over factors. Cosines are bounded, so a plain exponential usually serves."""
        if products.requires_grad or self.temperature < LOWEST_PLAIN_TEMPERATURE or products.dtype != edges.dtype:
            return (products * (factor / self.temperature)).softmax(-3) * edges
        powers = (products * (factor * (math.log2(math.e) / self.temperature))).exp2_()
        return powers.mul_(edges / powers.sum(-3, keepdim=True))
