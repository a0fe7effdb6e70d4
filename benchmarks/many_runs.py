"""Times planning, `status` and `report` for experiments of many runs, start-up included."""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.report_speed import RECORDS_PER_DATASET, SEEDS, write_sweep
from pllbench.results.store import RunStore

SIZES = (10_000, 100_000)
PLAN = "run --dry-run --datasets digits --methods terial proden cc pl-knn pl-svm --r 1 3 5 7 --device cpu"
RUNS_PER_TRIAL = 100  # Five methods, four settings and five folds.


def measure(sizes: Sequence[int] = SIZES) -> dict[int, dict[str, dict[str, float]]]:
    """Return the seconds by number of runs and by command. Each size is rounded up to whole data sets."""
    figures = {}
    for size in sizes:
        datasets = [f"set{number}" for number in range(math.ceil(size / RECORDS_PER_DATASET))]
        runs = len(datasets) * RECORDS_PER_DATASET
        with tempfile.TemporaryDirectory() as folder:
            write_sweep(RunStore(Path(folder, "runs")), datasets)
            figures[runs] = {
                "planning": _time(f"{PLAN} --trials {runs // RUNS_PER_TRIAL}", folder, f" {runs} to do"),
                "status": _time("status", folder, f" {runs} of {runs} runs finished"),
                "report": _time("report --format json", folder, '"status": "ok"', runs // SEEDS),
            }
    return figures


def _time(arguments: str, folder: str, proof: str, occurrences: int = 1) -> dict[str, float]:
    """Time a command. `proof` is output which shows that it dealt with every run."""
    command = [sys.executable, "-m", "pllbench", *arguments.split(), "--runs-dir", "runs", "--data-dir", "data"]
    start, before = time.perf_counter(), os.times()
    result = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=True)
    seconds, after = time.perf_counter() - start, os.times()
    if result.stdout.count(proof) != occurrences:
        raise RuntimeError(f"`pllbench {arguments}` did not cover every run:\n{result.stdout[:1000]}{result.stderr}")
    on_cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return {"seconds": round(seconds, 2), "cpu_seconds": round(on_cpu, 2)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=SIZES, help="sizes to try (default: 10000 100000)")
    sizes = parser.parse_args().runs
    if min(sizes) < 1:
        parser.error("--runs must be at least 1")
    print(json.dumps(measure(sizes), indent=2))
