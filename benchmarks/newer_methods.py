"""Tests whether the methods for special problems do what they are for, and prints the tables of reports/methods.md.

python -m benchmarks.newer_methods [long-tail] [noise] [pruning] --data-dir data

It reads only a set's training part, of which a fifth is held out for validation.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from tabulate import tabulate

from pllbench import PartialLabelClassifier, load_dataset, make_candidates, split_rows
from pllbench.candidates.long_tail import long_tail, shot_accuracies
from pllbench.methods.deep.clsp import CLSPSettings, pruned
from pllbench.training.scaling import fit_scaling

FEATURES = "cifar10-resnet18"
TRAINING: dict[str, Any] = {"backbone": "linear", "epochs": 30, "lr": 3e-3, "weight_decay": 1e-3, "batch_size": 256}
SMALL_SETS = {"epochs": 100, "lr": 1e-2, "batch_size": 100}  # As `paper` trains tabular sets.
SEEDS = range(3)
MOST_ROWS = 4000  # To train on, in the tables without a long tail.

Line = tuple[str, dict[str, float]]


class Parts:
    def __init__(self, name: str, folder: str) -> None:
        self.data = load_dataset(name, folder)
        rows = np.random.default_rng(0).permutation(split_rows(self.data).train)
        self.validation, self.training = np.split(rows, [len(rows) // 5])

    def sets(self, setting: str, rows: np.ndarray, seed: int) -> np.ndarray:
        if self.data.candidates is not None:
            return self.data.candidates[rows]
        return make_candidates(setting, self.data.labels[rows], self.data.info.classes, seed)

    def accuracies(self, method: str, setting: str, rows: np.ndarray, seed: int, **settings: Any) -> dict[str, float]:
        training = TRAINING if self.data.info.name == FEATURES else TRAINING | SMALL_SETS
        model = PartialLabelClassifier(method, seed=seed, device="cpu", **training | settings)
        model.fit(self.data.features[rows], self.sets(setting, rows, seed))
        predictions, labels = model.predict(self.data.features[self.validation]), self.data.labels[self.validation]
        groups = shot_accuracies(predictions, labels, range(self.data.info.classes))
        return {name: 100 * share for name, share in ({"all": (predictions == labels).mean()} | groups).items()}


Load = Callable[[str], Parts]


def on_a_long_tail(load: Load, seed: int) -> Iterator[Line]:
    parts = load(FEATURES)
    rows = parts.training[long_tail(parts.data.labels[parts.training], parts.data.info.classes, 100, seed)]
    for decay, method in itertools.product((1e-3, 1e-2), ("proden", "solar", "records", "htc")):
        yield f"{method}, weight decay {decay}", parts.accuracies(method, "flip:0.3", rows, seed, weight_decay=decay)


def with_noise(load: Load, seed: int) -> Iterator[Line]:
    for name in ("digits", FEATURES):
        parts = load(name)
        for title, method, settings in [
            ("pico", "pico", {}),
            ("irnet", "irnet", {}),
            ("no growth", "irnet", {"start": 1}),
        ]:
            found = parts.accuracies(method, "noisy:0.3", parts.training[:MOST_ROWS], seed, queue=512, **settings)
            yield f"{name}, {title}", {"accuracy": found["all"]}


def pruning(load: Load, seed: int) -> Iterator[Line]:
    defaults = CLSPSettings()
    for name in (FEATURES, "digits", "birdsong", "msrcv2", "lost"):
        parts = load(name)
        rows = parts.training[:MOST_ROWS]
        sets, features = parts.sets("flip:0.3", rows, seed), parts.data.features
        kept = pruned(
            fit_scaling(features, rows).apply(features[rows]), sets, defaults.neighbours, defaults.pruned_share
        )
        figures = {"set size": sets.sum(1).mean(), "pruned": kept.sum(1).mean()}
        figures["true labels kept"] = 100 * kept[np.arange(len(rows)), parts.data.labels[rows]].mean()
        yield name, figures | {m: parts.accuracies(m, "flip:0.3", rows, seed)["all"] for m in ("proden", "clsp")}


TABLES = {"long-tail": on_a_long_tail, "noise": with_noise, "pruning": pruning}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)} (default: all)")
    parser.add_argument("--data-dir", default="data")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.tables if name not in TABLES]:
        parser.error(f"unknown table {', '.join(unknown)}; choose from {', '.join(TABLES)}")
    load = cache(lambda name: Parts(name, arguments.data_dir))
    for name in arguments.tables or TABLES:
        trials = [dict(TABLES[name](load, seed)) for seed in SEEDS]
        lines = [
            {name: title} | {key: _spread([trial[title][key] for trial in trials]) for key in figures}
            for title, figures in trials[0].items()
        ]
        print(tabulate(lines, "keys", "github"), end="\n\n", flush=True)


def _spread(values: list[float]) -> str:
    return f"{np.mean(values):.1f}±{np.std(values, ddof=1):.1f}"


if __name__ == "__main__":
    main()
