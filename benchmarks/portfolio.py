"""The accuracy of `auto`'s members and of their ensemble, on validation rows of its development sets."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from benchmarks.commands import Bench, Figures
from pllbench.data.splits import fold_split
from pllbench.data.store import DataStore
from pllbench.methods.auto.auto import Auto, AutoSettings, covered, ensemble_weights
from pllbench.training.hardware import Hardware
from pllbench.training.scaling import fit_scaling

PARTS = 5  # Of the validation rows. Each is scored with a choice that the others have made.


def members_and_ensemble(bench: Bench) -> Iterator[Figures]:
    Hardware().claim()
    table: dict[str, dict[str, float]] = defaultdict(dict)
    for name in Auto.developed_on:
        data = DataStore(bench.data_dir).load(name)
        assert data.candidates is not None
        train = fold_split(data.info.examples, folds=5, fold=0, seed=0).train
        features = fit_scaling(data.features, train).apply(data.features[train])
        held, members = Auto(AutoSettings(), seed=0).held_out_probabilities(features, data.candidates[train])
        for model, scores in (members | _combined(np.stack([*members.values()]), data.candidates[train[held]])).items():
            table[model][name] = 100 * np.mean(scores.argmax(1) == data.labels[train[held]])
    for model, accuracies in table.items():
        figures = accuracies | {"Mean": fmean(accuracies.values())}
        yield {"Model": model} | {heading: f"{figure:.1f}" for heading, figure in figures.items()}


def _combined(probabilities: np.ndarray, candidates: np.ndarray) -> dict[str, np.ndarray]:
    random, best, weighted = np.random.default_rng(0), np.zeros(candidates.shape), np.zeros(candidates.shape)
    for part in np.array_split(random.permutation(len(candidates)), PARTS):
        others = np.delete(probabilities, part, axis=1), np.delete(candidates, part, axis=0)
        best[part] = probabilities[covered(*others).sum(1).argmax(), part]
        weighted[part] = np.tensordot(ensemble_weights(*others, random), probabilities[:, part], 1)
    return {"The one with the best covering rate": best, "Equal weights": probabilities.mean(0), "auto": weighted}
