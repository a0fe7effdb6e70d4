"""The faster library for matrix products is used only where it keeps float32."""

import pytest
import torch

from pllbench.training import arithmetic
from pllbench.training.arithmetic import PRODUCTS, fast_products


@pytest.fixture
def processor(monkeypatch):
    def with_units(*units):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(units, True))
        arithmetic._onednn_keeps_float32.cache_clear()

    yield with_units
    arithmetic._onednn_keeps_float32.cache_clear()


@pytest.mark.parametrize("shape", [(1, 256, 784, 300), (5, 100, 300, 16), (24, 10, 16, 256), (2, 31, 17, 33)])
def test_products_keep_the_precision_of_float32(shape):
    models, rows, inputs, outputs = shape
    generator = torch.Generator().manual_seed(0)
    left = torch.randn(models, rows, inputs, generator=generator)
    right = torch.randn(models, inputs, outputs, generator=generator)
    with fast_products():
        products = left @ right, left[0] @ right[0], (right.mT @ left.mT).mT
    exact = left.double() @ right.double()
    for product, expected in zip(products, (exact, exact[0], exact), strict=True):
        assert (product - expected).abs().max() < 1e-3  # bfloat16 is off by 0.03 or more.


@pytest.mark.parametrize("units", [(), ("avx512_f",), ("avx512_bf16", "amx_bf16")])
def test_other_processors_keep_the_default_library(processor, units):
    processor(*units)
    before = PRODUCTS.fp32_precision
    with fast_products():
        assert PRODUCTS.fp32_precision == before


def test_a_library_that_rounds_is_not_used(processor, monkeypatch):
    processor("avx512_bf16")
    monkeypatch.setattr(torch.Tensor, "__matmul__", lambda left, right: left.bfloat16().float().mm(right))
    with fast_products():
        assert PRODUCTS.fp32_precision != "bf16"


def test_the_callers_setting_comes_back_after_a_failure(monkeypatch):
    monkeypatch.setattr(arithmetic, "_onednn_keeps_float32", lambda: True)
    before = PRODUCTS.fp32_precision
    with pytest.raises(KeyError, match="bf16"), fast_products():
        raise KeyError(PRODUCTS.fp32_precision)
    assert PRODUCTS.fp32_precision == before
    assert torch.get_float32_matmul_precision() == "highest"
