"""Time per optimiser step and model, against training loops as research scripts write them."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import Bench, measure_python, spread
from pllbench.data.store import DataStore

Row = dict[str, str]


class Workload(NamedTuple):
    arguments: str
    epochs: tuple[int, int]
    baseline_steps: int


ADAM = "--set optimizer=adam lr=1e-3 weight_decay=1e-5 batch_size=128"
SGD = "--r 5 --set optimizer=sgd lr=1e-2 weight_decay=1e-5 batch_size=256"
WORKLOADS = {
    "linear": Workload(f"--datasets lost --backbone linear --trials 20 {ADAM}", (40, 340), 4000),
    "mlp": Workload(f"--datasets lost --backbone mlp --trials 1 {ADAM}", (100, 500), 2000),
    "images": Workload(f"--datasets fmnist --backbone mlp-bn --trials 2 {SGD}", (1, 4), 200),
}
RESNET = Workload(f"--datasets part --backbone resnet32 --trials 1 {SGD}", (1, 6), 8)
GPU_EPOCH_FACTOR = 6  # Keeps the difference of two lengths well above the noise of start-up.
GPU_BASELINE_STEPS = 60


def against_the_baseline(bench: Bench) -> Iterator[Row]:
    for name, workload in WORKLOADS.items():
        baseline, proden, terial = [], [], []
        for _ in range(bench.rounds):
            baseline.append(_script(bench, bench.shared / "baseline/script_loop.py", name, workload))
            proden.append(_step(bench, "proden", workload))
            terial += [_step(bench, "terial", workload)] if name == "images" else []
        yield _compared(f"{name}: script loop / PRODEN", baseline, proden)
        if terial:
            yield _compared(f"{name}: TERIAL / PRODEN", terial, proden)


def resnet(bench: Bench) -> Iterator[Row]:
    """It takes a small part of CIFAR-10: the time of a step does not depend on the number of rows."""
    cifar, rows = DataStore(bench.data_dir).load("cifar10"), 1280 + 32 if bench.device == "cpu" else 5120 + 32
    with tempfile.TemporaryDirectory() as folder:
        arrays = {"features": cifar.features[:rows], "labels": cifar.labels[:rows]}
        DataStore(Path(folder)).save(
            "part", title="part", domain="", **arrays, candidates=None, classes=10, test_examples=32, source={}
        )
        baseline, ours = [], []
        for _ in range(bench.rounds):
            baseline.append(_script(bench, Path(__file__).with_name("resnet_loop.py"), str(bench.data_dir), RESNET))
            ours.append(_step(replace(bench, data_dir=Path(folder)), "proden", RESNET))
    yield _compared("resnet32: script loop / PRODEN", baseline, ours)


def _step(bench: Bench, method: str, workload: Workload) -> float:
    short, long = workload.epochs
    epochs = short, long * (1 if bench.device == "cpu" else GPU_EPOCH_FACTOR)
    seconds, records = bench.seconds_per_epoch(f"{workload.arguments} --methods {method}", epochs)
    steps = sum(record.train_examples // record.identity.settings["batch_size"] for record in records)
    return 1000 * seconds / steps


def _script(bench: Bench, script: Path, argument: str, workload: Workload) -> float:
    steps = max(workload.baseline_steps, 0 if bench.device == "cpu" else GPU_BASELINE_STEPS)
    measured = measure_python([str(script), argument, "--steps", str(steps), "--device", bench.device])
    return json.loads(measured.output)["ms_per_step"]


def _compared(name: str, first: list[float], second: list[float]) -> Row:
    ratios = [one / other for one, other in zip(first, second, strict=True)]
    return {"Workload": name, "First, ms": spread(first), "Second, ms": spread(second), "Ratio": spread(ratios)}
