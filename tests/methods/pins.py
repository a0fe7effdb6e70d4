"""Each built-in method's run keys, and its numbers on a tiny problem, under its name and version.

`python -m tests.methods.pins` adds the entries that pins.json lacks. It never changes one.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pllbench import PartialLabelClassifier
from pllbench.data.store import DataStore
from pllbench.planning.planner import make_plan
from pllbench.planning.request import Request
from tests.support import DEEP, METHODS, SHORT_FITS, SHORT_SCHEDULES, blobs, save_dataset

FILE = Path(__file__).with_suffix(".json")
FEATURES, LABELS, CANDIDATES = blobs(96)


def entry_name(name):
    return f"{name} {METHODS[name].version}"


def run_keys(folder):
    """By method: tuned on a real-world set, untuned on a tabular one, and on images with a generator."""
    whole = np.arange(96 * 16).reshape(96, 16) % 251  # Unlike random numbers, these never change with NumPy.
    labels = np.arange(96) % 5
    save_dataset(folder, "real", whole, labels, np.eye(5, dtype=bool)[labels] | (np.arange(5) == 0))
    save_dataset(folder, "plain", whole, labels)
    save_dataset(folder, "images", whole.reshape(96, 1, 4, 4), labels, test_examples=16)
    keys = {name: [] for name in METHODS}
    for dataset, candidates in {"real": "r=1", "plain": "r=1", "images": "instance-dependent"}.items():
        request = Request("field", tuple(METHODS), (dataset,), candidates=(candidates,), trials=1)
        for cell in make_plan(request, DataStore(Path(folder))).plan.cells:
            keys[cell.method].append(cell.runs[0].key)
    return keys


def numbers(name, **settings):
    """A deep method's loss in each epoch of three steps, and then any method's probabilities for one row."""
    if name in DEEP:
        settings = SHORT_SCHEDULES.get(name, {}) | {"epochs": 3, "batch_size": 32} | settings
    settings = SHORT_FITS.get(name, {}) | settings
    model = PartialLabelClassifier(METHODS[name], device="cpu", **settings).fit(FEATURES, CANDIDATES)
    return [*model.details_.get("losses", []), *model.predict_proba(FEATURES[:2].mean(0, keepdims=True))[0].tolist()]


if __name__ == "__main__":
    pins = json.loads(FILE.read_text()) if FILE.exists() else {}
    with TemporaryDirectory() as folder:
        for name, keys in run_keys(folder).items():
            pins.setdefault(entry_name(name), {"keys": keys, "numbers": [float(f"{x:.7g}") for x in numbers(name)]})
    FILE.write_text("{\n" + ",\n".join(f'"{name}": {json.dumps(pin)}' for name, pin in pins.items()) + "\n}\n")
