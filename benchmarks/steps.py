"""Time per optimiser step and model, against a training loop as research scripts write it."""

import time
from collections.abc import Iterator
from dataclasses import replace
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.commands import Bench, Figures, spread
from benchmarks.script_loop import script_milliseconds
from pllbench.candidates.generators import with_false_labels
from pllbench.data.store import DataStore
from pllbench.methods.base import Settings
from pllbench.methods.deep.contract import DeepMethod
from pllbench.methods.deep.proden import PRODEN
from pllbench.training.arithmetic import fast_products
from pllbench.training.data import TrainingData
from pllbench.training.hardware import Hardware, resolve_devices
from pllbench.training.settings import TrainingSettings
from pllbench.training.trainer import Trainer


class Workload(NamedTuple):
    dataset: str
    rows: int  # The time of a step hardly depends on their number.
    models: int
    is_search: bool  # Its models then share their rows, and differ in their rates. Otherwise each is a trial.
    training: dict[str, Any]
    script_steps: int


ADAM = {"optimizer": "adam", "lr": 1e-3, "weight_decay": 1e-5, "batch_size": 128}
SGD = {"optimizer": "sgd", "lr": 1e-2, "weight_decay": 1e-5, "batch_size": 256}
WORKLOADS = {
    "linear": Workload("lost", 896, 50, False, ADAM | {"backbone": "linear"}, 1500),
    "linear, in a search": Workload("lost", 896, 20, True, ADAM | {"backbone": "linear"}, 1500),
    "mlp": Workload("lost", 896, 5, False, ADAM | {"backbone": "mlp"}, 1000),
    "images": Workload("fmnist", 10_240, 2, False, SGD | {"backbone": "mlp-bn"}, 60),
}
RESNET = {"resnet32": Workload("cifar10", 768, 1, False, SGD | {"backbone": "resnet32"}, 3)}
LEAST_SECONDS = 1.5


def against_the_script(bench: Bench, workloads: dict[str, Workload] = WORKLOADS) -> Iterator[Figures]:
    hardware = Hardware(resolve_devices((bench.device,))[0], 1, frozenset(bench.accelerate))
    hardware.claim()
    for name, workload in workloads.items():
        data, rows = DataStore(bench.data_dir).load(workload.dataset), np.arange(workload.rows)
        sets = data.candidates if data.candidates is not None else with_false_labels(data.labels, 10, 5, 0)
        train_set, training = TrainingData(data.features, rows, sets[rows]), TrainingSettings(**workload.training)
        script, ours, shares = [], [], []
        for _ in range(bench.rounds):
            script.append(script_milliseconds(train_set, training, workload.script_steps, hardware.device))
            ours.append(
                stack_milliseconds(stack_of(train_set, training, workload.models, hardware, workload.is_search))
            )
            shares.append(100 * _step_flops(train_set, training) / (ours[-1] / 1000) / _product_rate(hardware.device))
        yield {
            "Workload": name,
            "Script loop, ms": spread(script),
            "pllbench, ms": spread(ours),
            "Ratio": spread(np.divide(script, ours).tolist()),
            "Share of the product rate, %": spread(shares, 2),
        }


def stack_of(
    train_set: TrainingData,
    training: TrainingSettings,
    models: int,
    hardware: Hardware,
    is_search: bool = False,
    method: DeepMethod | None = None,
) -> Trainer:
    """Build a stack that trains without end, by default of PRODEN."""
    rates = [training.lr * (1 + model / models) if is_search else training.lr for model in range(models)]
    trainings = [training.model_copy(update={"lr": lr, "epochs": 10**9}) for lr in rates]
    train_sets = [train_set if is_search else replace(train_set, trial=(seed, 0)) for seed in range(models)]
    return Trainer([method or PRODEN(Settings())] * models, train_sets, trainings, hardware)


def stack_milliseconds(trainer: Trainer, least_seconds: float = LEAST_SECONDS) -> float:
    """Time one step of one model, over whole epochs after the first."""
    ends = []
    for _ in trainer.train():
        trainer.losses()  # Waits for the device.
        ends.append(time.perf_counter())
        if ends[-1] - ends[0] > least_seconds:
            break
    return 1000 * (ends[-1] - ends[0]) / ((len(ends) - 1) * trainer.steps_per_epoch * len(trainer.train_sets))


def _step_flops(train_set: TrainingData, training: TrainingSettings) -> float:
    """Count the operations in the matrix products and convolutions of one model's step."""
    batch = replace(
        train_set, rows=train_set.rows[: training.batch_size], candidates=train_set.candidates[: training.batch_size]
    )
    with FlopCounterMode(display=False) as counter:
        next(stack_of(batch, training, 1, Hardware()).train())
    return counter.get_total_flops()


@fast_products()
def _product_rate(device: str) -> float:
    """Measure the operations per second in a large float32 product."""
    matrix, seconds = torch.randn(*[1024 if device == "cpu" else 8192] * 2, device=device), []
    for _ in range(5):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return 2 * len(matrix) ** 3 / median(seconds)
