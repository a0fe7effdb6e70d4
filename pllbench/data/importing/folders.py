"""A folder of images: with a subfolder for each class, or with one table that lists them."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from pllbench.data.importing.classes import read_classes
from pllbench.data.importing.image_files import SUFFIXES, is_image_name, read_images
from pllbench.data.importing.limits import SizeLimit
from pllbench.data.importing.messages import listed, quoted
from pllbench.data.importing.model import ImportOptions, ParsedDataset, Part
from pllbench.data.importing.table import read_table
from pllbench.data.importing.vocabulary import part_of_word
from pllbench.errors import InputError
from pllbench.files import read_text, walk

LAYOUTS = "Put each class's images in a subfolder, or add a CSV with the columns file, candidates and label."


def read_folder(folder: Path, options: ImportOptions) -> ParsedDataset:
    files = [path for path in walk(folder) if not any(map(_is_hidden, path.relative_to(folder).parts))]
    images = [path for path in files if is_image_name(path.name)]
    if not images:
        raise InputError(
            f"this folder holds no images ({', '.join(SUFFIXES)}). "
            "Give a folder that does, or the path of one .mat, .npz, .csv, .tsv or .arff file."
        )
    tables = [path for path in files if path.parent == folder and _lists_images(path, options)]
    if len(tables) > 1:
        names = listed(quoted(path.name) for path in tables)
        raise InputError(f"{names} each list images. Join them in one, with a column `split` for train and test.")
    parsed = _read_listed(tables[0], images, options) if tables else _read_class_folders(folder, images, options)
    if others := sorted({*files} - {*images, *tables}):
        parsed.notices.append(f"Not used: {listed(quoted(str(path.relative_to(folder))) for path in others)}.")
    return parsed


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _lists_images(path: Path, options: ImportOptions) -> bool:
    if path.suffix.lower() not in (".csv", ".tsv"):
        return False
    text = read_text(path, options.encoding)[0].lower()
    return any(suffix in text for suffix in SUFFIXES)


def _read_listed(table: Path, images: list[Path], options: ImportOptions) -> ParsedDataset:
    """A cell holds a path from the table's folder, or a file's name where only one image has it."""
    counts, used = Counter(path.name for path in images), set()
    by_name = {path.name: path for path in images if counts[path.name] == 1}

    def find(cell: str) -> Path:
        path = table.parent / cell.replace("\\", "/")
        if not path.is_file() and cell not in by_name:
            raise InputError(
                f"{table.name} lists {quoted(cell)}, which is no file here. Give its path from this folder."
            )
        used.add(path := path if path.is_file() else by_name[cell])
        return path

    parsed = read_table(
        table, options, SizeLimit.of(table), lambda cells: read_images([*map(find, cells)], options.size)
    )
    if unused := len({*images} - used):
        parsed.notices.append(f"Left out {unused} image(s) that {table.name} does not list for training or testing.")
    return parsed


def _read_class_folders(folder: Path, images: list[Path], options: ImportOptions) -> ParsedDataset:
    if replace(options, size=None) != ImportOptions():
        raise InputError("the subfolders name the classes here, so no option but --size applies. Drop the others.")
    steps = {path: path.relative_to(folder).parts for path in images}
    parts = {path: part_of_word(own[0].casefold()) for path, own in steps.items()}
    # `train` may be a class too. It is a part where it has folders within it.
    is_split = any(parts[path] == "train" and len(steps[path]) > 2 for path in images)
    depth = int(is_split)
    for path in images:
        if len(steps[path]) < depth + 2 or (is_split and parts[path] is None):
            where = "a class within train or test" if is_split else "a class"
            raise InputError(f"{quoted('/'.join(steps[path]))} is not in the folder of {where}. {LAYOUTS}")
    train = [path for path in images if not is_split or parts[path] == "train"]
    test = [path for path in images if is_split and parts[path] == "test"]
    classes = read_classes([steps[path][depth] for path in train + test], [], None, missing="")
    pixels, labels = read_images(train + test, options.size), np.array(classes.labels, np.int64)
    notices = list(classes.notices)
    if left_out := len(images) - len(labels):
        notices.append(f"Left out {left_out} validation or unlabelled image(s). A folder `test` gives a test part.")

    def part(paths: list[Path], rows: slice) -> Part:
        return Part(pixels[rows], labels[rows], None, lambda role, row: str(paths[row]))

    roles = {"labels": f"the subfolders, with the classes {listed(map(quoted, classes.names))}"}
    tested = part(test, slice(len(train), None)) if test else None
    return ParsedDataset(part(train, slice(len(train))), tested, len(classes.names), roles, notices, [], classes.names)
