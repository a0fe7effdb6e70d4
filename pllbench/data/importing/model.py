"""What passes between the steps of an import."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Meaning = Literal["features", "candidates", "labels"]

ABSENT = "none"  # In a flag: nothing in the file plays this role.


@dataclass(frozen=True)
class ImportOptions:
    """The flags that settle an ambiguous file, as typed."""

    features: str | None = None
    candidates: str | None = None
    labels: str | None = None
    label_base: int | None = None
    label_layout: Literal["n-by-q", "q-by-n"] | None = None
    encoding: str | None = None
    exclude: str | None = None
    missing: str | None = None
    size: int | None = None
    flatten: bool = False


@dataclass(frozen=True)
class Part:
    """The training rows or the test rows, not yet checked."""

    features: Any  # Dense, a sparse matrix in rows, or bytes N×C×H×W.
    labels: np.ndarray
    candidates: np.ndarray | None
    locate: Callable[[Meaning, int], str]  # Where a row's features, candidates or label lie in the file.


@dataclass(frozen=True)
class ParsedDataset:
    train: Part
    test: Part | None
    classes: int
    roles: dict[str, str]
    notices: list[str]
    feature_names: Sequence[str | int]  # As --exclude takes them.
    class_names: list[str] = field(default_factory=list)  # Only tables have any.
    row_numbers: np.ndarray | None = None  # Of the training rows in the file, from 1. None: they are its first.


@dataclass(frozen=True)
class Imported:
    features: np.ndarray
    labels: np.ndarray
    candidates: np.ndarray | None
    classes: int
    test_examples: int
    roles: dict[str, str]  # Such as "test labels", and the variable or column that played it.
    labels_outside: int  # True labels that are not in their candidate sets.
    notices: list[str]
    class_names: list[str]
    feature_names: Sequence[str | int] = ()
    row_numbers: Sequence[int] = ()  # Of the training rows in the file, from 1.
