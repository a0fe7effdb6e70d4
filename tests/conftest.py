from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings

from pllbench.cli.main import main
from tests.support import blobs, save_dataset

SHARED_DATASETS = Path(__file__).resolve().parents[2] / "shared" / "datasets"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU: run `make test-gpu`")


@pytest.fixture(scope="session")
def real_data():
    if not SHARED_DATASETS.is_dir():
        pytest.skip("needs the real data sets in ../shared/datasets")
    return SHARED_DATASETS


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `pllbench` in an empty folder. An exception that would reach the user as a traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PLLBENCH_DATA_DIR", raising=False)
    monkeypatch.delenv("PLLBENCH_RUNS_DIR", raising=False)

    def invoke(*arguments):
        return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)

    return invoke


@pytest.fixture
def run(cli):
    """`pllbench run` in one process, beside two small data sets: `toy` has candidates, and `plain` has none."""
    features, labels, candidates = blobs(103)
    save_dataset("data", "toy", features, labels, candidates)
    save_dataset("data", "plain", features, labels, test_examples=20)

    def invoke(arguments, exit_code=0):
        result = cli("run", "--jobs", "1", *arguments.split())
        assert result.exit_code == exit_code, result.output
        return result

    return invoke
