"""Whole commands that spend their time in searches: halving against the full search, each on one core."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import Bench, Figures, Measured, measure_python, spread

RELEASE = "1fe5cc4"
RELEASE_NEEDS = ["liac-arff"]  # Beyond today's dependencies.
SMALL_SETS = "--datasets lost msrcv2 --methods proden cc terial sure"
DPCLS = "--datasets birdsong --methods dpcls"


def small_sets(bench: Bench) -> Iterator[Figures]:
    yield _against_random(bench, SMALL_SETS, Path(), bench.data_dir, target=3)


def dpcls(bench: Bench) -> Iterator[Figures]:
    """Compare with the full search of version 0.1, since the method itself has become faster too."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE, "pllbench"], check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        measure_python(["-m", "pip", "install", "--no-deps", "--target", folder, *RELEASE_NEEDS])
        # The release cannot read today's data folder, so it prepares its own.
        source = ["--from", str(bench.source.resolve())] if bench.source else []
        measure_python(["-m", "pllbench", "prepare", "--datasets", "birdsong", *source], folder=Path(folder))
        yield _against_random(bench, DPCLS, Path(folder), Path(folder, "data"), target=8)


def italian(bench: Bench) -> Iterator[Figures]:
    measured = _measure(bench, "--datasets italian", Path(), bench.data_dir)
    yield {
        "run": "--datasets italian",
        "Core-hours (target 6)": f"{measured.seconds / 3600:.2f}",
        "GB a worker (target 6)": f"{measured.peak_bytes / 1e9:.1f}",
    }


def _against_random(bench: Bench, arguments: str, baseline: Path, its_data: Path, target: int) -> Figures:
    ways = (
        (f"{arguments} --strategy random", baseline, its_data),
        (f"{arguments} --strategy halving", Path(), bench.data_dir),
    )
    rounds = [[_measure(bench, *way).seconds for way in ways] for _ in range(bench.rounds)]
    full, halved = zip(*rounds, strict=True)
    ratio = spread([one / other for one, other in rounds])
    return {
        "run": arguments,
        "Random, s": spread(full),
        "Halving, s": spread(halved),
        f"Ratio (target {target})": ratio,
    }


def _measure(bench: Bench, arguments: str, code: Path, data: Path) -> Measured:
    with tempfile.TemporaryDirectory() as runs:
        folders = ["--data-dir", str(data.resolve()), "--runs-dir", runs]
        words = ["-m", "pllbench", "run", *arguments.split(), "--jobs", "1", "--device", bench.device, *folders]
        return measure_python(words, folder=code)
