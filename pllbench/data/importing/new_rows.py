"""The features alone of a file, laid out as those of the data set that a model was fitted on."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse

from pllbench.data.importing.arff import ArffSheet, is_arff
from pllbench.data.importing.columns import FileColumn, columns_of, is_feature
from pllbench.data.importing.formats import detect_format
from pllbench.data.importing.header import open_sheet
from pllbench.data.importing.isolation import read_in_child
from pllbench.data.importing.limits import SizeLimit
from pllbench.data.importing.messages import listed, quoted
from pllbench.data.importing.npz import read_npz
from pllbench.data.importing.numerals import decimal_mark
from pllbench.data.importing.table import parse_features
from pllbench.data.importing.text import Sheet, possible_sheets
from pllbench.data.importing.variables import COLUMNS, ROWS, Variable
from pllbench.errors import InputError, within
from pllbench.files import read_text


def read_new_rows(
    path: Path, shape: tuple[int, ...], columns: list[str] | list[int], variable: str | None, encoding: str | None
) -> np.ndarray:
    """`columns` are the features' headings, or the numbers of those that an import kept, or none."""
    with within(str(path)):
        file_format, size_limit = detect_format(path), SizeLimit.of(path)
        if file_format == "text":
            if variable:
                raise InputError("--features names a variable of a .mat or .npz file. Drop it.")
            headings = [column for column in columns if isinstance(column, str)]
            features = _from_table(read_text(path, encoding)[0], headings, math.prod(shape))
        else:
            found = read_npz(path, size_limit) if file_format == "npz" else read_in_child(file_format, path, size_limit)
            variables = [Variable(name, values, size_limit) for name, values in found.arrays.items()]
            numbers = [column for column in columns if isinstance(column, int)]
            features = _from_variables(variables, variable, math.prod(shape), numbers)
        if len(faulty := np.flatnonzero(~np.isfinite(features).all(1))):
            raise InputError(f"row {faulty[0] + 1} has a missing or infinite value. Fill it in, or remove the row.")
        if len(shape) == 1:
            return features
        if (features != features.clip(0, 255).round()).any():
            raise InputError("the model takes images. Give N×C×H×W pixels, as whole numbers from 0 to 255.")
        return features.reshape(-1, *shape).astype(np.uint8)


def _from_table(text: str, headings: list[str], width: int) -> np.ndarray:
    sheet = ArffSheet(text) if is_arff(text) else _sheet_with(text, headings)
    if not (rows := list(sheet.rows())):
        raise InputError("there are no rows below the header. Is the file complete?")
    every = columns_of(sheet.header, rows[:1000])
    columns = _matching(every, headings, width)
    mark = decimal_mark((cell for column in columns for cell in column.sample), sheet.separator)
    needed = 1 + max(column.index for column in columns)
    for row in rows:
        if len(row.cells) < needed or row.width > len(every):
            raise InputError(f"line {row.line} has {len(row.cells)} cell(s), not {len(every)}. Correct or remove it.")
    return np.array([parse_features(row, number, columns, mark) for number, row in enumerate(rows)])


def _sheet_with(text: str, headings: list[str]) -> Sheet:
    """Known headings settle the separator and the header, even where they are numbers."""
    for sheet in possible_sheets(text) if headings else ():
        for row in sheet.head:
            if set(headings) <= set(row.cells):
                return replace(sheet, header=row)
    return open_sheet(text, set(headings).__contains__)


def _matching(columns: list[FileColumn], headings: list[str], width: int) -> list[FileColumn]:
    """By name. Only where the model or the file has no headings, by order."""
    has_header = any(column.heading for column in columns)
    numeric = [column for column in columns if is_feature(column) and (column.heading or not has_header)]
    is_numbered = all(heading.startswith("column ") for heading in headings)
    if is_numbered and len(numeric) == width:
        return numeric
    if not headings:
        raise InputError(
            f"the model takes {width} features, and {len(numeric)} columns hold numbers. Keep those alone."
        )
    by_name = {column.name.casefold(): column for column in columns} | {column.name: column for column in columns}
    if lacking := [heading for heading in headings if heading not in by_name and heading.casefold() not in by_name]:
        raise InputError(
            f"the model needs the column(s) {listed(map(quoted, lacking))}. Add them, or head them so.\n"
            f"Found the columns: {listed(map(str, columns), most=40)}."
        )
    return [by_name.get(heading) or by_name[heading.casefold()] for heading in headings]


def _from_variables(variables: list[Variable], name: str | None, width: int, numbers: list[int]) -> np.ndarray:
    def axes(variable: Variable) -> list[int]:
        exact = [axis for axis in (ROWS, COLUMNS) if variable.width(axis) == width]
        return exact or [axis for axis in (ROWS, COLUMNS) if numbers and variable.width(axis) >= max(numbers)]

    options = [variable for variable in variables if name in (None, variable.name) and axes(variable)]
    options = [variable for variable in options if variable.role == "features"] or options
    if len(options) != 1:
        raise InputError(
            f"the model takes {width} features, and {'several variables have' if options else 'no variable has'} as "
            f"many. Name one with --features.\nFound: {listed(map(str, variables), most=40)}."
        )
    features = options[0].as_features(axes(options[0])[0])
    features = features.toarray() if scipy.sparse.issparse(features) else features
    return features if features.shape[1] == width else features[:, np.array(numbers) - 1]
