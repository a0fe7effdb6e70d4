"""One array of a file, and what its name, shape and values allow it to be."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from pllbench.data.importing.limits import MAX_CLASSES, SizeLimit, check_sparse_features
from pllbench.data.importing.messages import quoted, shape_text
from pllbench.data.importing.vocabulary import is_bookkeeping, mentions_candidates, parse_variable_name

ROWS, COLUMNS = 0, -1  # The axis along which the examples run.


class Variable:
    def __init__(self, name: str, values: Any, size_limit: SizeLimit) -> None:
        self.name = name
        self.shape: tuple[int, ...] = tuple(map(int, values.shape))
        self.role, self.part, self.struct = parse_variable_name(name)
        if self.role is None and mentions_candidates(name) and self.is_matrix and not is_bookkeeping(name):
            self.role = "candidates"
        self._values = values
        self._allowance = size_limit

    def __str__(self) -> str:
        return f"{quoted(self.name)} ({shape_text(self.shape)})"

    @property
    def is_matrix(self) -> bool:
        return sum(length > 1 for length in self.shape) > 1

    @property
    def is_anonymous(self) -> bool:
        """Its name says nothing, so its shape and values may give it a role."""
        return self.role is None and not is_bookkeeping(self.name)

    @property
    def counts(self) -> set[int]:
        """The numbers of examples that it could hold as features."""
        return {self.shape[ROWS], self.shape[COLUMNS]}

    def width(self, axis: int) -> int:
        return math.prod(self.shape) // self.shape[axis]

    def rows(self, axis: int, itemsize: int = 1) -> np.ndarray:
        """A dense matrix with a row for each example. `itemsize` is that of the type it is about to take."""
        values, is_sparse = self._values, scipy.sparse.issparse(self._values)
        self._allowance.check(math.prod(self.shape) * (8 if is_sparse else itemsize), f"{self} as a dense matrix")
        return np.moveaxis(values.toarray() if is_sparse else values, axis, 0).reshape(self.shape[axis], -1)

    def examples(self, axis: int) -> np.ndarray:
        """A dense array with each example in its own shape."""
        return np.moveaxis(self._values, axis, 0)

    def as_features(self, axis: int) -> Any:
        """Float64, with a row for each example. A sparse matrix stays sparse."""
        if not scipy.sparse.issparse(self._values):
            return self.rows(axis, itemsize=8).astype(np.float64)
        check_sparse_features(math.prod(self.shape), self._values.nnz, str(self))
        return (self._values if axis == ROWS else self._values.T).tocsr()

    @cached_property
    def is_indicator(self) -> bool:
        """A matrix of 0 and 1, or of -1 and 1."""
        stored = self._stored()
        return len(self.shape) == 2 and self.is_matrix and bool(np.all((stored == 0) | (stored == 1) | (stored == -1)))

    @cached_property
    def is_class_numbers(self) -> bool:
        """A vector of whole numbers. NaN and -1 stand for an unknown label."""
        stored = self._stored()
        whole = (stored == np.round(stored)) & (stored >= -1) & (stored <= np.float64(MAX_CLASSES))
        return not self.is_matrix and bool(np.all(whole | np.isnan(stored)))

    @cached_property
    def label_axes(self) -> list[int]:
        """Where the examples could run, were these true labels: most examples mark exactly one class."""
        if not self.is_indicator:
            return [ROWS, COLUMNS]
        share = {axis: np.count_nonzero(self._marks(axis) == 1) / self.shape[axis] for axis in (ROWS, COLUMNS)}
        sound = [axis for axis in share if self._marks(axis).max(initial=0) <= 1]
        axes = sound or [axis for axis in share if share[axis] > 0.5] or list(share)
        return axes if not sound else [axis for axis in sound if share[axis] == max(map(share.__getitem__, sound))]

    @cached_property
    def marks_several(self) -> bool:
        """Some example has several classes, whichever way it is read."""
        return self.is_indicator and all(self._marks(axis).max(initial=0) > 1 for axis in (ROWS, COLUMNS))

    def axes(self, examples: int, *, as_labels: bool = False) -> list[int]:
        """The axes that could hold this many examples."""
        return [axis for axis in (self.label_axes if as_labels else (ROWS, COLUMNS)) if self.shape[axis] == examples]

    def _stored(self) -> np.ndarray:
        stored = self._values.data if scipy.sparse.issparse(self._values) else self._values
        return stored.view(np.uint8) if stored.dtype == bool else stored

    def _marks(self, axis: int) -> np.ndarray:
        """How many classes each example marks, in no order. A sparse matrix's examples without marks are left out."""
        if scipy.sparse.issparse(self._values):
            return np.unique(self._values.coords[axis][self._values.data > 0], return_counts=True)[1]
        return np.count_nonzero(self._values > 0, axis=1 if axis == ROWS else 0)
