"""MAT files up to version 7, through SciPy."""

import struct
import warnings
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import scipy.io
import scipy.sparse

from pllbench.data.importing.contents import Contents
from pllbench.data.importing.limits import MAX_STRUCT_DEPTH, SizeLimit, check_variable_count
from pllbench.data.importing.messages import damaged, quoted

HEADER_BYTES = 128
TAG_BYTES = 8
COMPRESSED = 15


def read_variables(path: Path, size_limit: SizeLimit) -> Contents:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        if scipy.io.matlab.matfile_version(file)[0] == 1:
            size_limit.check(_unpacked_bytes(file, size_limit.file_bytes), "its variables")
        variables = scipy.io.loadmat(file, spmatrix=False, chars_as_strings=False)
    contents = Contents()
    for name, value in variables.items():
        if not name.startswith("__"):
            _collect(contents, name, value)
    return contents


def _unpacked_bytes(file: BinaryIO, file_bytes: int) -> int:
    """Adds up the sizes that the variables declare, unpacking only the tag of each."""
    file.seek(HEADER_BYTES - 2)
    tag = struct.Struct("<II" if file.read(2) == b"IM" else ">II")
    position, sizes = HEADER_BYTES, []
    while position < file_bytes:
        file.seek(position)
        kind, size = tag.unpack(file.read(TAG_BYTES))
        position += TAG_BYTES + size
        if position > file_bytes:
            raise damaged(f"its last variable lacks {position - file_bytes:,} bytes")
        if kind == COMPRESSED:
            _, size = tag.unpack(zlib.decompressobj().decompress(file.read(4096), TAG_BYTES))
        sizes.append(size)
        check_variable_count(len(sizes))
    return sum(sizes)


def _collect(contents: Contents, name: str, value: Any) -> None:
    if scipy.sparse.issparse(value):
        contents.add(name, value)
    elif not isinstance(value, np.ndarray):  # SciPy puts its error message in the variable's place.
        raise damaged(f"{quoted(name)} cannot be read")
    elif type(value) is not np.ndarray:
        contents.skip(name, "a MATLAB object, such as a table")
    elif value.dtype.names is None:
        if value.dtype.hasobject:
            contents.skip(name, "a cell array")
        else:
            contents.add(name, value)
    elif value.size != 1 or name.count(".") >= MAX_STRUCT_DEPTH:
        contents.skip(name, "an array of structs, or a struct nested too deep")
    else:
        for field in value.dtype.names:
            _collect(contents, f"{name}.{field}", value.flat[0][field])
