"""NumPy's .npz archives. Arrays of objects are pickles, and are never loaded."""

import math
import warnings
import zipfile
from pathlib import Path

import numpy as np
import scipy.sparse

from pllbench.data.importing.contents import Contents
from pllbench.data.importing.formats import SUPPORTED, UNPACK
from pllbench.data.importing.limits import SizeLimit, check_variable_count
from pllbench.data.importing.messages import damaged, library_errors, quoted, shape_text
from pllbench.errors import InputError

SPARSE_PIECES = ("data", "indices", "indptr", "shape")


def read_npz(path: Path, size_limit: SizeLimit) -> Contents:
    contents, arrays = Contents(), {}
    with library_errors(), warnings.catch_warnings(action="ignore"), zipfile.ZipFile(path) as archive:
        members = _array_members(archive)
        size_limit.check(sum(member.file_size for member in members), "its arrays")
        for member in members:
            name = member.filename.removesuffix(".npy").replace("/", ".")
            if _holds_objects(archive, member, size_limit):
                contents.skip(name, "pickled Python objects, which are never loaded")
                continue
            with archive.open(member) as file:
                arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
        for name, matrix in _take_sparse(arrays).items():
            contents.add(name, matrix)
        for name, values in arrays.items():
            contents.add(name, values)
    return contents


def _array_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    names = archive.namelist()
    check_variable_count(len(names))
    if "xl/workbook.xml" in names or "content.xml" in names:
        raise InputError("this is a workbook. Save the sheet as CSV.")
    if any(name.endswith("/data.pkl") for name in names):
        raise InputError(f"this is a PyTorch pickle, which can run code and is never loaded. {SUPPORTED}")
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    if not members:
        raise InputError(f"this is a zip archive without NumPy arrays. {UNPACK}")
    # zipfile unpacks the other methods without any bound on memory.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError("it is compressed in a way that NumPy never uses. Save it with `numpy.savez`.")
    return members


def _holds_objects(archive: zipfile.ZipFile, member: zipfile.ZipInfo, size_limit: SizeLimit) -> bool:
    """Reads the array's header alone, and refuses a shape that its member cannot hold."""
    with archive.open(member) as file:
        short = np.lib.format.read_magic(file) == (1, 0)
        shape, _, dtype = (np.lib.format.read_array_header_1_0 if short else np.lib.format.read_array_header_2_0)(file)
    if dtype.hasobject:
        return True
    size, what = math.prod(shape) * dtype.itemsize, f"{quoted(member.filename)} ({shape_text(shape)})"
    size_limit.check(size, what)
    if size > member.file_size:
        raise damaged(f"{what} lacks values")
    return False


def _take_sparse(arrays: dict[str, np.ndarray]) -> dict[str, scipy.sparse.sparray]:
    """Replaces pieces such as `X_data`, `X_indices`, `X_indptr` and `X_shape` by one matrix, `X`."""
    matrices = {}
    for prefix in [name.removesuffix("indptr") for name in arrays if name.endswith("indptr")]:
        if all(prefix + piece in arrays for piece in SPARSE_PIECES):
            values, indices, pointers, shape = (arrays.pop(prefix + piece) for piece in SPARSE_PIECES)
            stated = arrays.pop(f"{prefix}format", np.array("csr")).astype(str).item()
            by_rows = stated != "csc" and len(pointers) == shape[0] + 1
            build = scipy.sparse.csr_array if by_rows else scipy.sparse.csc_array
            matrices[prefix.rstrip("_.") or "data"] = build((values, indices, pointers), tuple(shape.tolist()))
    return matrices
