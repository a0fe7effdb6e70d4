"""Modes of a CPU's float32 arithmetic that save time. Each holds only within a block, and none lowers the precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

PRODUCTS: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Treat denormal numbers as zero.

    Weight decay drives unused weights into denormal numbers, on which a CPU is many times slower.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def fast_products() -> Iterator[None]:
    """Hand matrix products to oneDNN on AMD's recent processors, where torch's default library takes twice as long."""
    with _products_in("bf16" if _onednn_keeps_float32() else PRODUCTS.fp32_precision):
        yield


@cache
def _onednn_keeps_float32() -> bool:
    """Tell whether allowing bfloat16, which is torch's only way to choose oneDNN, leaves products in float32.

    oneDNN takes that offer up only with AMX units. A product that bfloat16 would round confirms it.
    """
    units = torch.cpu.get_capabilities()
    if not units.get("avx512_bf16") or units.get("amx_bf16"):
        return False
    identity = torch.eye(256, dtype=torch.float32, device="cpu")
    values = torch.full_like(identity, 1 + 2**-20)
    with _products_in("bf16"):
        return torch.equal(values @ identity, values)


@contextmanager
def _products_in(precision: str) -> Iterator[None]:
    before, PRODUCTS.fp32_precision = PRODUCTS.fp32_precision, precision
    try:
        yield
    finally:
        PRODUCTS.fp32_precision = before
