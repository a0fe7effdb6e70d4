"""MAT files of version 7.3, which are HDF5, through h5py."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.sparse

from pllbench.data.importing.contents import EMPTY, Contents
from pllbench.data.importing.limits import MAX_STRUCT_DEPTH, SizeLimit, check_variable_count
from pllbench.data.importing.messages import damaged, quoted, shape_text

NUMERIC_CLASSES = {
    "double",
    "single",
    "logical",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}
ELSEWHERE = "a link, which is never followed"


def read_variables(path: Path, size_limit: SizeLimit) -> Contents:
    contents = Contents()
    # Given an open file, HDF5 takes no lock, which network file systems may refuse.
    with path.open("rb") as stream, h5py.File(stream, "r") as file:
        wanted, total = {}, 0
        for count, (name, node) in enumerate(_leaves(file, ""), start=1):
            check_variable_count(count)
            if obstacle := _obstacle(node):
                contents.skip(name, obstacle)
                continue
            for dataset in _datasets(node):
                total += math.prod(dataset.shape) * dataset.dtype.itemsize
                size_limit.check(total, f"the variables up to {quoted(name)} ({shape_text(dataset.shape[::-1])})")
            wanted[name] = node
        for name, node in wanted.items():
            contents.add(name, _sparse(name, node) if _is_sparse(node) else _dense(node))
    return contents


def _child(group: Any, key: str) -> Any:
    """None for a link, which could lead to any file on this machine."""
    return group[key] if isinstance(group.get(key, getlink=True), h5py.HardLink) else None


def _leaves(group: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for key in group:
        if key.startswith("#"):  # MATLAB's store for the contents of cells and objects.
            continue
        node = _child(group, key)
        if isinstance(node, h5py.Group) and len(node) and not _is_sparse(node) and prefix.count(".") < MAX_STRUCT_DEPTH:
            yield from _leaves(node, f"{prefix}{key}.")
        else:
            yield prefix + key, node


def _is_sparse(node: Any) -> bool:
    return isinstance(node, h5py.Group) and "MATLAB_sparse" in node.attrs


def _datasets(node: Any) -> list[Any]:
    return [_child(node, key) for key in ("data", "ir", "jc") if key in node] if _is_sparse(node) else [node]


def _obstacle(node: Any) -> str | None:
    """What the node is, unless it is an array of real numbers inside this file."""
    for dataset in _datasets(node):
        if dataset is None:
            return ELSEWHERE
        if not isinstance(dataset, h5py.Dataset):
            return "an empty struct, or one nested too deep"
        if dataset.external or dataset.is_virtual:
            return ELSEWHERE
        if dataset.shape is None or dataset.attrs.get("MATLAB_empty"):
            return EMPTY
        matlab_class = np.asarray(dataset.attrs.get("MATLAB_class", "double")).astype(str).item()
        if matlab_class not in NUMERIC_CLASSES:
            return {"cell": "a cell array", "char": "text"}.get(matlab_class, "a MATLAB object, such as a table")
        if dataset.dtype.kind not in "biuf":
            return "not real numbers"
    return None


def _dense(dataset: Any) -> np.ndarray:
    values = np.asarray(dataset[()])
    return values.T if "MATLAB_class" in dataset.attrs else values


def _sparse(name: str, group: Any) -> Any:
    # A matrix of zeros has only its column pointers.
    values, rows, pointers = (np.ravel(group[key][()] if key in group else []) for key in ("data", "ir", "jc"))
    if not len(pointers):
        raise damaged(f"the sparse matrix {quoted(name)} has no columns")
    shape = (int(np.asarray(group.attrs["MATLAB_sparse"]).item()), len(pointers) - 1)
    return scipy.sparse.csc_array((values.astype(np.float64), rows.astype(np.int64), pointers.astype(np.int64)), shape)
