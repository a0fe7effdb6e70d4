"""One method's crash ends no sweep, at any number of jobs."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from pllbench.execution import attempts
from pllbench.fitting.fit import fit
from pllbench.results.trial_store import read_arrays, stored_arrays
from tests.processes import COMMAND
from tests.support import records

METHODS = """
import multiprocessing, os
from pllbench.methods.classical.pl_knn import PLKNN
from pllbench.methods.deep.cc import CC

def double(value):
    return 2 * value

class Exits(PLKNN):
    def fit(self, features, candidates):
        os._exit(3)

class Aborts(CC):
    def loss(self, logits, batch):
        os.kill(os.getpid(), 9)

class Pooled(PLKNN):
    def fit(self, features, candidates):
        with multiprocessing.Pool(1) as pool:
            assert pool.map(double, [1]) == [2]
        super().fit(features, candidates)

class Poisons(PLKNN):
    def fit(self, features, candidates):
        PLKNN.fit = Poisons.fit
        raise RuntimeError("CUDA error: device-side assert triggered")
"""


@pytest.mark.slow
def test_the_rest_goes_on_quietly_and_a_poisoned_worker_is_replaced(run):
    Path("mine.py").write_text(METHODS)
    methods = [f"mine.py:{name}" for name in ("Exits", "Aborts", "Poisons", "Pooled")]
    arguments = ["run", "--datasets", "plain", "--r", "1", "--epochs", "1", "--jobs", "1", "--device", "cpu"]
    result = subprocess.run([*COMMAND, *arguments, "--methods", *methods, "pl-knn"], capture_output=True, text=True)
    reasons = {record["identity"]["method"]: record["reason"] for record in records().values()}
    assert (result.returncode, reasons["pooled"], reasons["pl-knn"]) == (1, "", "")
    assert "code 3" in reasons["exits"]
    assert "code -9" in reasons["aborts"]
    assert "KeyboardInterrupt" not in result.stderr


@pytest.mark.parametrize(
    "error",
    [
        torch.AcceleratorError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 4 bytes."),
    ],
    ids=["CUDA", "cuBLAS", "Windows"],
)
def test_every_way_to_run_out_of_memory_halves_the_stack(run, monkeypatch, error):
    def in_little_memory(learner, train_sets, *arguments):
        if len(train_sets) > 3:
            raise error
        return fit(learner, train_sets, *arguments)

    monkeypatch.setattr(attempts, "fit", in_little_memory)
    run("--datasets toy --methods cc --tune 0 --epochs 1 --set batch_size=32")
    assert sorted(record["details"]["stack_size"] for record in records().values()) == [2, 2, 3, 3, 3]


@pytest.mark.slow
def test_no_flipped_bit_of_a_trial_gives_other_sets_or_an_exception(tmp_path):
    arrays = {"train": np.arange(5), "test": np.arange(5, 7), "candidates": np.eye(5, dtype=bool)}
    stored_arrays(path := tmp_path / "trial.npz", lambda: arrays)
    whole = path.read_bytes()
    for place, bit in zip(range(len(whole)), np.random.default_rng(0).integers(8, size=len(whole)), strict=True):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])
        np.testing.assert_equal(read_arrays(path) or arrays, arrays)
    flags = whole.index(b"PK\1\2") + 8  # The lowest bit says that the first member is encrypted.
    path.write_bytes(whole[:flags] + b"\1" + whole[flags + 1 :])
    np.testing.assert_equal(stored_arrays(path, lambda: arrays), arrays)
    assert read_arrays(path) is not None
