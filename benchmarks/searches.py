"""Whole commands that spend their time in searches: halving against the full search, each on one core."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import Bench, Figures, Measured, measure_python, spread

RELEASE = "1fe5cc4"
SMALL_SETS = "--datasets lost msrcv2 --methods proden cc terial sure"
DPCLS = "--datasets birdsong --methods dpcls"


def small_sets(bench: Bench) -> Iterator[Figures]:
    yield _against_random(bench, SMALL_SETS, Path(), target=3)


def dpcls(bench: Bench) -> Iterator[Figures]:
    """Compare with the full search of version 0.1, since the method itself has become faster too."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE, "pllbench"], check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield _against_random(bench, DPCLS, Path(folder), target=8)


def italian(bench: Bench) -> Iterator[Figures]:
    measured = _measure(bench, "--datasets italian", Path())
    yield {
        "run": "--datasets italian",
        "Core-hours (target 6)": f"{measured.seconds / 3600:.2f}",
        "GB a worker (target 6)": f"{measured.peak_bytes / 1e9:.1f}",
    }


def _against_random(bench: Bench, arguments: str, baseline: Path, target: int) -> Figures:
    ways = ((f"{arguments} --strategy random", baseline), (f"{arguments} --strategy halving", Path()))
    rounds = [[_measure(bench, *way).seconds for way in ways] for _ in range(bench.rounds)]
    full, halved = zip(*rounds, strict=True)
    ratio = spread([one / other for one, other in rounds])
    return {
        "run": arguments,
        "Random, s": spread(full),
        "Halving, s": spread(halved),
        f"Ratio (target {target})": ratio,
    }


def _measure(bench: Bench, arguments: str, code: Path) -> Measured:
    with tempfile.TemporaryDirectory() as runs:
        folders = ["--data-dir", str(bench.data_dir.resolve()), "--runs-dir", runs]
        words = ["-m", "pllbench", "run", *arguments.split(), "--jobs", "1", "--device", bench.device, *folders]
        return measure_python(words, folder=code)
