"""Files that hold plain arrays of numbers, such as a flip matrix or a method's predictions."""

import itertools
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse

from pllbench.data.importing.contents import Contents
from pllbench.data.importing.formats import detect_format
from pllbench.data.importing.isolation import read_in_child
from pllbench.data.importing.limits import SizeLimit
from pllbench.data.importing.messages import library_errors, listed, quoted
from pllbench.data.importing.npz import read_npz
from pllbench.data.importing.numerals import MISSING, decimal_mark, looks_numeric, parse_number
from pllbench.data.importing.text import HEAD_LINES, Line, possible_sheets
from pllbench.errors import InputError
from pllbench.files import read_text

SUFFIXES = (".mat", ".npz", ".npy", ".csv", ".tsv", ".txt")
UNNAMED = "values"  # The one array of a .npy or text file.
NOT_FINITE = re.compile(r"(?i)[-+]?(inf|nan)")


@dataclass(frozen=True)
class Numbers:
    arrays: dict[str, np.ndarray]  # Each has two axes or more. A vector is a column.
    headings: Sequence[str] = ()  # Of the columns of a text file, where it has any.
    row_names: Sequence[str] = ()


def read_numbers(path: Path) -> Numbers:
    if not path.is_file():
        raise InputError(f"there is no such file. Give the path of a {', '.join(SUFFIXES[:-1])} or .txt file.")
    size_limit = SizeLimit.of(path)
    if path.suffix.lower() == ".npy":
        contents = _read_npy(path)
    elif (file_format := detect_format(path)) == "text":
        return _read_text(path)
    else:
        contents = read_npz(path, size_limit) if file_format == "npz" else read_in_child(file_format, path, size_limit)
    if not contents.arrays:
        others = "".join(f"; {quoted(name)} is {what}" for name, what in itertools.islice(contents.skipped.items(), 5))
        raise InputError(f"it holds no array of real numbers{others}. Save a plain numeric array.")
    arrays = {}
    for name, values in contents.arrays.items():
        if scipy.sparse.issparse(values):
            size_limit.check(8 * values.shape[0] * values.shape[1], quoted(name))
            values = values.toarray()
        arrays[name] = values
    return Numbers(arrays)


def numbered_order(names: Sequence[str]) -> list[int] | None:
    """What sorts names that differ in one number alone, such as p2, p0, p1."""
    numbers = [re.findall(r"\d{1,15}", name) for name in names]
    if len({re.sub(r"\d", "", name).casefold() for name in names}) != 1 or any(len(found) != 1 for found in numbers):
        return None
    if len({int(number) for (number,) in numbers}) < len(names):
        raise InputError(f"the headings {listed(map(quoted, names))} name a class twice. Give each class one.")
    return sorted(range(len(names)), key=lambda index: int(numbers[index][0]))


def is_numbering(values: np.ndarray) -> bool:
    """Whether they count up from 0 or 1, as the header and the index that pandas and R write by default do."""
    return any(np.array_equal(values, np.arange(len(values)) + first) for first in (0, 1))


def without_numbering(values: np.ndarray, side: int) -> np.ndarray:
    """Without such a header or index, where that leaves a square."""
    if values.shape == (side + 1, side) and is_numbering(values[0]):
        return values[1:]
    return values[:, 1:] if values.shape == (side, side + 1) and is_numbering(values[:, 0]) else values


def in_class_order(square: np.ndarray, numbers: Numbers) -> np.ndarray:
    """A matrix of classes by classes, sorted by its numbered headings. Rows without names lie as the columns do."""
    headings, rows = list(numbers.headings[-len(square) :]), list(numbers.row_names)
    in_place = list(range(len(square)))
    if len(set(rows)) == len(square) and set(rows) == set(headings):
        square, headings = square[:, [headings.index(name) for name in rows]], rows
    columns = numbered_order(headings) or in_place
    has_index = len(numbers.headings) > len(square)
    return square[np.ix_(numbered_order(rows) or (in_place if has_index else columns), columns)]


def _read_npy(path: Path) -> Contents:
    contents = Contents()
    with library_errors(), warnings.catch_warnings(action="ignore"):
        try:  # Mapping refuses pickles, and a shape that the file is too short for.
            contents.add(UNNAMED, np.array(np.lib.format.open_memmap(path, mode="r")))
        except ValueError as error:
            if "Python objects" not in str(error):
                raise
            contents.skip(UNNAMED, "pickled Python objects, which are never loaded")
    return contents


def _read_text(path: Path) -> Numbers:
    """Titles and a header above the numbers, and columns of text on either side, are left out."""
    sheets = possible_sheets(read_text(path)[0])
    sheet = max(sheets, key=lambda each: sum(_is_number(c.strip("[] ")) for row in each.head for c in row.cells))
    every = [row for each in sheet.rows() if (row := Line(each.line, [c.strip("[] ") for c in each.cells])).width]
    rows = [row for row in every if not row.cells[0].startswith("#")]
    end = max((index + 1 for row in rows for index, cell in enumerate(row.cells) if _is_number(cell)), default=0)
    rows = [cut for row in rows if (cut := Line(row.line, row.cells[:end])).width]
    model = next((row for row in reversed(rows) if _is_number(row.cells[row.width - 1])), None)
    if model is None:
        raise InputError("it holds no rows of numbers. Classes are given by number, not by name.")
    first = next(index for index, cell in enumerate(model.cells) if _is_number(cell))

    def is_heading(row: Line) -> bool:
        cells = row.cells[first : row.width]
        lacks_name = first > 0 and bool(model.cells[first - 1]) and not any(row.cells[:first])
        return row is not model and (not cells or lacks_name or not _is_data(cells))

    rows = list(itertools.dropwhile(is_heading, rows))
    if len(rows) > 1 and rows[0].width < model.width == rows[1].width:  # R writes no heading for the row names.
        rows = rows[1:] if rows[0].width == model.width - 1 and first else rows
    mark = decimal_mark((cell for row in rows[:HEAD_LINES] for cell in row.cells[first:]), sheet.separator)
    for row in rows:
        if row.width != model.width:
            raise InputError(
                f"line {row.line} has {row.width} cells, and line {model.line} has {model.width}. "
                "Keep only the numbers, with as many in every line."
            )
    values = np.array([[_number(cell, mark, row.line) for cell in row.cells[first : row.width]] for row in rows])
    width = max(row.width for row in every if row.line >= rows[0].line and not row.cells[0].startswith("#"))
    has_row_names = first > 0 or len(np.unique(values[:, 0].round())) == len(values) > 2
    above = [row for row in every if row.line < rows[0].line and re.search(r"\w", "".join(row.cells))]
    headings = _headings(above, width, has_row_names)[first : model.width]
    return Numbers({UNNAMED: values}, headings, [row.cells[first - 1] for row in rows] if first else ())


def _headings(above: list[Line], width: int, has_row_names: bool) -> list[str]:
    """The row just above the numbers, if it is as wide. NumPy starts it with #, and R heads no row names."""
    if not above:
        return []
    cells = above[-1].cells[: above[-1].width]
    cells = cells[1:] if cells[0] == "#" and len(cells) != width else [cells[0].lstrip("# "), *cells[1:]]
    if above[-1].cells[0].startswith("#") and len(cells) != width:
        return []
    return [""] * (width - len(cells)) + cells if len(cells) >= width - has_row_names else []


def _is_data(cells: list[str]) -> bool:
    """A row with one bad value is, so that it is reported. Numbered columns after a corner cell are a header."""
    numbers = [cell for cell in cells if _is_number(cell)]
    is_numbered = any(sorted(numbers) == sorted(str(first + n) for n in range(len(numbers))) for first in (0, 1))
    return numbers == cells or (len(numbers) == len(cells) - 1 > 1 and not is_numbered)


def _is_number(cell: str) -> bool:
    return looks_numeric(cell.removesuffix("%").strip()) or bool(NOT_FINITE.fullmatch(cell))


def _number(cell: str, mark: str | None, line: int) -> float:
    if not _is_number(cell):
        what = "a missing value" if cell.casefold() in MISSING else "which is not a number"
        raise InputError(f"line {line} has {quoted(cell)}, {what}. Put a number there, or remove the line.")
    if NOT_FINITE.fullmatch(cell):
        return float(cell)
    try:
        return parse_number(cell.removesuffix("%").strip(), mark) / (100 if cell.endswith("%") else 1)
    except ValueError as error:
        raise InputError(f"line {line} has {quoted(cell)}, {error}") from None
