"""From a candidate setting to its sets, and the recipe behind instance-dependent ones."""

import re

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from pllbench.data import candidates as generators
from pllbench.data.candidates import FlipRule
from pllbench.errors import InputError
from pllbench.experiments.candidate_spelling import parse_setting
from pllbench.experiments.flip_matrices import FlipMatrix, find_matrix
from pllbench.hashing import derive_seed
from pllbench.results.candidate_setting import BAND, CandidateSetting
from pllbench.results.plan import INSTANCE_DEPENDENT
from pllbench.training.settings import Optimizer, TrainingSettings


class GeneratorSettings(TrainingSettings):
    """The network that is trained on true labels, and the rule that turns its beliefs into candidates."""

    epochs: int = Field(default=20, ge=1)
    optimizer: Optimizer = "sgd"
    lr: float = Field(default=1e-2, ge=0)
    weight_decay: float = Field(default=1e-4, ge=0)
    rule: FlipRule = "valen"
    rate: float = Field(default=0.4, ge=0)


def resolve_candidates(text: str) -> str:
    """The spelling that equal settings share."""
    return str(parse_setting(text))


def false_label_count(setting: str) -> int | None:
    return int(setting.removeprefix("r=")) if re.fullmatch(r"r=[0-9]+", setting) else None


def matrix_of(setting: CandidateSetting) -> FlipMatrix | None:
    return find_matrix(setting.option) if setting.kind == "matrix" else None


def draw_candidates(spec: str, labels: ArrayLike, classes: int, seed: int) -> np.ndarray:
    """Boolean n×q sets for labels from 0. They are the ones that cross-validation with this seed would use."""
    setting, given = parse_setting(spec), np.asarray(labels)
    if setting.kind == INSTANCE_DEPENDENT:
        raise InputError(
            "Instance-dependent sets need a network trained on the features, so labels alone cannot give them. "
            "Run an experiment with this setting, or choose another."
        )
    if given.ndim != 1 or given.dtype.kind not in "iuf" or not np.isin(given, np.arange(classes)).all():
        raise InputError(f"The labels must be a vector of whole numbers from 0 to {classes - 1}.")
    matrix, given = matrix_of(setting), given.astype(np.int64)
    check_class_count(setting, classes, matrix, "these labels")
    return add_noise(setting, draw_base(setting, given, classes, seed, matrix), given, seed)


def check_class_count(setting: CandidateSetting, classes: int, matrix: FlipMatrix | None, what: str) -> None:
    """Each generator knows its own limits, so it is tried on no rows."""
    labels, sets = np.zeros(0, np.int64), np.zeros((0, classes), bool)
    try:
        if setting.kind != INSTANCE_DEPENDENT:
            draw_base(setting, labels, classes, 0, matrix)
        add_noise(setting, sets, labels, 0)
    except ValueError as error:
        name = f"The flip matrix {matrix.file_name}" if matrix else f"Candidate setting '{setting}'"
        raise InputError(f"{name} does not suit {what}: {error}. Change the setting or the data.") from None


def draw_base(
    setting: CandidateSetting, labels: np.ndarray, classes: int, trial_seed: int, matrix: FlipMatrix | None
) -> np.ndarray:
    """The sets before any noise, for every kind that needs no network."""
    seed = derive_seed(trial_seed, "candidates")
    match setting.kind, setting.values:
        case "r", (count,):
            return generators.with_false_labels(labels, classes, int(count), seed)
        case "flip", (probability,):
            return generators.flipped(labels, classes, probability, seed, at_least_one=bool(setting.option))
        case "uniform", _:
            return generators.uniform_subsets(labels, classes, seed, released=bool(setting.option))
        case "cour", (share, count, *epsilon):
            return generators.cour(labels, classes, share, int(count), epsilon[0] if epsilon else None, seed)
    flips = np.array(matrix.rows) if matrix else generators.circular_matrix(classes, _offsets(setting))
    return generators.by_flip_matrix(labels, classes, flips, seed)


def add_noise(setting: CandidateSetting, sets: np.ndarray, labels: np.ndarray, trial_seed: int) -> np.ndarray:
    """Noise has a seed of its own, so a noisy setting's other rows are exactly those of its base."""
    if not setting.noise:
        return sets
    return generators.with_noise(sets, labels, setting.noise, derive_seed(trial_seed, "noise"))


def _offsets(preset: CandidateSetting) -> dict[int, float]:
    sides = (1,) if preset.kind == "pair" else (1, -1)
    return {side * distance: value for distance, value in enumerate(preset.values or BAND, 1) for side in sides}
