import tracemalloc

import psutil
import pytest

from pllbench.methods.base import NotApplicable
from pllbench.methods.classical import contract, kernels, memory
from pllbench.methods.classical.dpcls import DPCLS
from pllbench.methods.classical.pl_cl import PLCL
from pllbench.methods.classical.sure import SURE


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    "files",
    [
        {"own": "0::/", "memory.max": 1000},
        {"own": "0::/job/step", "job/memory.max": 1000, "job/step/memory.max": "max"},
        {"own": "5:cpu:/\n4:memory:/job", "memory/job/memory.limit_in_bytes": 1000},
    ],
    ids=["container", "limit on an ancestor", "version 1"],
)
def test_a_lower_cgroup_limit_counts(cgroups, files):
    cgroups(files)
    assert memory.memory_limit() == 1000


@pytest.mark.parametrize("files", [{}, {"own": "0::/", "memory.max": "max"}, {"own": "0::/", "memory.max": 2**63}])
def test_otherwise_the_limit_is_the_machines_memory(cgroups, files):
    cgroups(files)
    assert memory.memory_limit() == psutil.virtual_memory().total


def test_a_method_declines_what_does_not_fit(cgroups, method_type, blobs, fitted):
    cgroups({"own": "0::/", "memory.max": 1000})
    features, candidates, _ = blobs()
    with pytest.raises(NotApplicable, match=r"needs about [\d.]+ GB of memory"):
        fitted(method_type, features, candidates)


def test_estimates_at_scale(method_type):
    assert 19_200 * 300 * 8 < method_type.memory_needed(19_200, 300, 45) < 1e10


def test_sure_counts_its_kernel():
    assert 28.8e9 < SURE.memory_needed(60_000, 784, 10) < 31e9


@pytest.mark.parametrize("method_type", [PLCL, DPCLS])
def test_the_estimate_of_several_square_arrays_is_near_the_peak(monkeypatch, blobs, fitted, method_type):
    for module in (contract, kernels):
        monkeypatch.setattr(module, "BLOCK_BYTES", 2**20)
    features, candidates, _ = blobs(rows=1200)
    fitted(method_type, features[:20], candidates[:20], iterations=2)  # Imports SciPy outside the measurement.
    tracemalloc.start()
    fitted(method_type, features, candidates, iterations=2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak == pytest.approx(method_type.memory_needed(1200, 6, 6), rel=0.15)
