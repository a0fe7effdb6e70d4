"""Time and peak memory of one fold of each classical method, on synthetic data of the English POS set's size."""

import argparse
import json
import multiprocessing
import resource
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from pllbench.methods.classical.contract import ClassicalMethod
from pllbench.methods.classical.ipal import IPAL
from pllbench.methods.classical.pl_ecoc import PLECOC
from pllbench.methods.classical.pl_knn import PLKNN
from pllbench.methods.classical.pl_svm import PLSVM
from pllbench.methods.classical.sure import SURE

METHODS: dict[str, type[ClassicalMethod]] = {method.name: method for method in (PLKNN, PLSVM, PLECOC, IPAL, SURE)}
ROWS, FEATURES, CLASSES, MEAN_SET_SIZE = 24_000, 300, 45, 1.19
CLASS_SPREAD = 0.2  # Of the class centres, against noise of 1: the classes overlap, so most rows are support vectors.


def synthetic_data(rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the features, candidate sets and true labels of Gaussian classes."""
    rng = np.random.default_rng(0)
    labels = rng.integers(CLASSES, size=rows)
    features = rng.normal(scale=CLASS_SPREAD, size=(CLASSES, FEATURES))[labels] + rng.normal(size=(rows, FEATURES))
    candidates = rng.random((rows, CLASSES)) < (MEAN_SET_SIZE - 1) / (CLASSES - 1)
    candidates[np.arange(rows), labels] = True
    return features, candidates, labels


def one_fold(name: str, rows: int) -> dict[str, float]:
    """Fit four fifths of the rows, recover their labels and predict the rest."""
    features, candidates, labels = synthetic_data(rows)
    train = rows * 4 // 5
    features = (features - features[:train].mean(axis=0)) / features[:train].std(axis=0)
    method = METHODS[name](METHODS[name].settings_type(), seed=0)
    start, cpu_start = time.perf_counter(), time.process_time()
    method.fit(features[:train], candidates[:train])
    method.recovered_labels()
    predictions = method.predict(features[train:])
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "seconds": round(seconds, 1),
        "cpu_seconds": round(cpu_seconds, 1),
        "peak_gb": round(peak / 1e9, 2),
        "estimated_gb": round(method.memory_needed(train, FEATURES, CLASSES) / 1e9, 2),
        "accuracy": round(100 * float(np.mean(predictions == labels[train:])), 1),
        "threads": max((pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"), default=1),
    }


def measure(names: Sequence[str] = tuple(METHODS), rows: int = ROWS) -> dict[str, Any]:
    """Return each method's figures by name. Each runs in a fresh process, so that the peak is its own."""
    context = multiprocessing.get_context("forkserver")  # A spawned child would inherit this process's peak.
    figures = {}
    for name in names:
        with ProcessPoolExecutor(1, mp_context=context) as child:
            figures[name] = child.submit(one_fold, name, rows).result()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", metavar="METHOD", help=f"any of {', '.join(METHODS)} (default: all)")
    parser.add_argument("--rows", type=int, default=ROWS, help="training and test rows together (default: %(default)s)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.methods if name not in METHODS]:
        parser.error(f"unknown method {', '.join(unknown)}; choose from {', '.join(METHODS)}")
    if arguments.rows < 100:
        parser.error("--rows has to be at least 100")
    print(json.dumps(measure(arguments.methods or tuple(METHODS), arguments.rows), indent=2))


if __name__ == "__main__":
    main()
