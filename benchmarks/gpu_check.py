"""Holds every deep method on a GPU to the CPU, times the step with each acceleration, and writes one JSON file.

It makes its own data. `--device cpu` rehearses it in small.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.script_loop import script_milliseconds
from benchmarks.steps import stack_milliseconds, stack_of
from pllbench.candidates.generators import with_false_labels
from pllbench.checks.bench import train_set, unseen_scores
from pllbench.errors import InputError
from pllbench.files import write_text
from pllbench.fitting.context import FitContext
from pllbench.fitting.fit import fit
from pllbench.fitting.learner import DeepLearner, new_learner
from pllbench.fitting.method_settings import is_deep
from pllbench.methods.registry import METHODS
from pllbench.training.data import TrainingData
from pllbench.training.hardware import Hardware, resolve_devices
from pllbench.training.settings import TrainingSettings

SECONDS = 7 * 60  # Nothing is begun after that, and the file says what was left out.
# So that three epochs reach every stage of a method.
SHORT_SCHEDULES: dict[str, dict[str, Any]] = {
    "valen": {"warm_up": 1},
    "pop": {"warm_up": 0, "window": 1},
    "idgp": {"warm_up": 1},
    "fredis": {"interval": 1},
    "crosel": {"memory": 1},
    "solar": {"estimation_epochs": 1},
}
NETWORKS = {"linear": ((1, 28, 28), 5), "mlp-bn": ((1, 28, 28), 5), "resnet18": ((3, 32, 32), 1)}  # Shape and models.
OPTIONS = [(), ("bf16",), ("cuda-graphs",), ("bf16", "cuda-graphs"), ("compile",), ("bf16", "compile", "cuda-graphs")]


def agreement(name: str, hardware: Hardware) -> dict[str, Any]:
    values = {"backbone": "mlp-bn", "optimizer": "sgd", "lr": 0.01, "epochs": 3, "batch_size": 32}
    learner = new_learner(METHODS[name], values | SHORT_SCHEDULES.get(name, {}))
    assert isinstance(learner, DeepLearner)
    train_sets = [train_set(128, seed) for seed in range(2)]
    ours, theirs = (unseen_scores(fit(learner, train_sets, FitContext(each))[1]) for each in (hardware, Hardware()))
    same = float(np.mean(ours.argmax(1) == theirs.argmax(1)))
    # Where a step draws, the two devices have different random streams.
    agrees = same > 0.85 if learner.new_method().draws else np.allclose(ours, theirs, rtol=0.02, atol=0.02)
    return {"ok": bool(agrees), "largest_gap": float(np.abs(ours - theirs).max()), "same_predictions": same}


def step_time(backbone: str, hardware: Hardware, by_script: bool = False) -> dict[str, Any]:
    (shape, models), random, is_small = NETWORKS[backbone], np.random.default_rng(0), hardware.device == "cpu"
    training = TrainingSettings(backbone=backbone, batch_size=4 if is_small else 256, weight_decay=1e-5)
    rows = np.arange(training.batch_size * (2 if is_small else 20))
    images = random.integers(256, size=(len(rows), *shape), dtype=np.uint8)
    taught = TrainingData(images, rows, with_false_labels(rows % 10, 10, 5, 0))
    if by_script:
        return {"ok": True, "ms": script_milliseconds(taught, training, 2 if is_small else 40, hardware.device)}
    trainer = stack_of(taught, training, models, hardware)
    milliseconds = stack_milliseconds(trainer, 0 if is_small else 2)
    failure = getattr(trainer.forward, "failure", "")
    return {"ok": bool(np.isfinite(trainer.losses()).all()) and not failure, "ms": milliseconds, "error": failure}


def checks(device: str, compiles: bool) -> Iterator[tuple[str, Callable[[], dict[str, Any]]]]:
    """Yield each check with its name. The compiler's come last, as they take most of the time."""
    lacking = {"cuda-graphs"} if device == "cpu" else set()
    options = [each for each in OPTIONS if not lacking & set(each) and (compiles or "compile" not in each)]
    for each in (each for each in options if set(each) <= {"cuda-graphs"}):
        for name in (name for name, method in METHODS.items() if is_deep(method)):
            yield (
                f"{name} against the CPU, {_named(each)}",
                partial(agreement, name, Hardware(device, 1, frozenset(each))),
            )
    for backbone in NETWORKS:
        yield f"{backbone} step, script loop", partial(step_time, backbone, Hardware(device), by_script=True)
    for each in options:
        for backbone in NETWORKS:
            yield f"{backbone} step, {_named(each)}", partial(step_time, backbone, Hardware(device, 1, frozenset(each)))


def _named(options: tuple[str, ...]) -> str:
    return "+".join(options) or "plain"


def check_device(device: str, path: Path, compiles: bool = True) -> bool:
    """Run the checks, and return whether all pass. The file is written after each, so a crash loses none."""
    started, hardware = time.monotonic(), Hardware(device)
    hardware.claim()
    found: dict[str, dict[str, Any]] = {}
    for name, check in checks(device, compiles):
        try:
            found[name] = check() if time.monotonic() - started < SECONDS else {"ok": False, "error": "out of time"}
        except Exception as error:
            found[name] = {"ok": False, "error": f"{type(error).__name__}: {error}"}
        print(name, json.dumps(found[name]), file=sys.stderr)
        facts = hardware.describe() | {"torch": torch.__version__, "seconds": time.monotonic() - started}
        write_text(path, json.dumps(facts | {"checks": found}, indent=1) + "\n")
    return all(each["ok"] for each in found.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--out", type=Path, default=Path("reports/gpu-check.json"))
    options = parser.parse_args()
    try:
        passed = check_device(resolve_devices((options.device,))[0], options.out)
    except InputError as error:
        sys.exit(str(error))
    sys.exit(0 if passed else f"Some checks failed: see {options.out}.")


if __name__ == "__main__":
    main()
