"""Reads a MAT file in a child process.

On a damaged file, SciPy's reader and HDF5 can crash, loop for ever or take all memory. A child contains all three.
"""

import contextlib
import importlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

from pllbench.data.importing.contents import Contents
from pllbench.data.importing.limits import MIB, SizeLimit
from pllbench.data.importing.messages import damaged, library_errors
from pllbench.errors import InputError

BASE_CPU_SECONDS = 20  # And one more for each MiB of the file.


def read_in_child(reader: str, path: Path, size_limit: SizeLimit) -> Contents:
    """`reader` names the module of this package whose `read_variables` does the work."""
    command = [sys.executable, "-P", "-c", f"import {__name__} as child; child.serve()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    request = pickle.dumps((reader, path, size_limit))
    child = subprocess.run(command, input=request, capture_output=True, env=environment, check=False)
    if child.returncode != 0:
        raise damaged(f"its reader crashed or ran out of time, with status {child.returncode}")
    reply = pickle.loads(child.stdout)  # Written by `serve`, never taken from the file.
    if isinstance(reply, InputError):
        raise reply
    return reply


def serve() -> None:
    pickle.dump(answer(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer, protocol=5)


def answer(reader: str, path: Path, size_limit: SizeLimit) -> Contents | InputError:
    """Only for a child: it restricts the process for good."""
    read_variables = importlib.import_module(f"{__package__}.{reader}").read_variables
    _restrict_resources(size_limit)
    try:
        with library_errors():
            return read_variables(path, size_limit)
    except InputError as error:
        return error


def _restrict_resources(size_limit: SizeLimit) -> None:
    if sys.platform == "win32":
        return
    import resource

    import psutil

    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_CPU: BASE_CPU_SECONDS + size_limit.file_bytes // MIB,
        resource.RLIMIT_AS: psutil.Process().memory_info().vms + 2 * size_limit.limit,
    }
    for kind, limit in limits.items():
        with contextlib.suppress(ValueError, OSError):  # A stricter limit is in force, or the system has no such limit.
            resource.setrlimit(kind, (limit, limit))
