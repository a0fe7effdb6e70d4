"""Reads a researcher's own file into the layout of `pllbench.data.dataset`.

file ─formats→ mat5 | mat73 | npz ─→ variables ─roles, layout→ parts ─validation→ Imported
             → text, header | arff ─→ rows ─columns, table→ parts
folder ─folders, table, image_files→ parts
"""

from pathlib import Path

from pllbench.data.importing.folders import read_folder
from pllbench.data.importing.formats import detect_format
from pllbench.data.importing.isolation import read_in_child
from pllbench.data.importing.layout import read_arrays
from pllbench.data.importing.limits import SizeLimit
from pllbench.data.importing.model import Imported, ImportOptions
from pllbench.data.importing.npz import read_npz
from pllbench.data.importing.table import read_table
from pllbench.data.importing.validation import assemble
from pllbench.errors import InputError

__all__ = ["Choices", "Imported", "read_data_file"]

NO_FLAGS = ImportOptions()


def read_data_file(path: Path, options: ImportOptions = NO_FLAGS) -> Imported:
    """Raises `InputError`, naming the file, when it is damaged, too large, inconsistent or ambiguous."""
    try:
        if path.is_dir():
            return assemble(read_folder(path, options))
        if options.size:
            raise InputError("--size is for a folder of images. Drop it, or give the folder.")
        file_format = detect_format(path)
        size_limit = SizeLimit.of(path)
        if file_format == "text":
            return assemble(read_table(path, options, size_limit))
        contents = read_npz(path, size_limit) if file_format == "npz" else read_in_child(file_format, path, size_limit)
        return assemble(read_arrays(contents, options, size_limit))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except MemoryError as error:
        raise InputError(f"{path}: the data does not fit in memory. Import it on a larger machine.") from error
