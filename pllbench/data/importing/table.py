"""CSV, TSV and ARFF files: feature columns, a `label` or a `candidates` column or both, and perhaps a `split`."""

import contextlib
import itertools
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pllbench.data.dataset import UNKNOWN_LABEL
from pllbench.data.importing.arff import ArffSheet, is_arff
from pllbench.data.importing.classes import read_classes
from pllbench.data.importing.columns import Columns, FileColumn, assign_columns, names_labels
from pllbench.data.importing.header import open_sheet
from pllbench.data.importing.limits import MAX_BYTES, SizeLimit
from pllbench.data.importing.messages import listed, quoted
from pllbench.data.importing.model import ImportOptions, Meaning, ParsedDataset, Part
from pllbench.data.importing.numerals import decimal_mark, looks_numeric, parse_number
from pllbench.data.importing.text import Line, Sheet
from pllbench.data.importing.vocabulary import role_of_name
from pllbench.errors import InputError
from pllbench.files import read_text

SAMPLE_CELLS = 200_000  # Roles and the decimal mark are settled on these, so that the rest can stream.


@dataclass
class Body:
    """The rows of the training and test parts, in the file's order."""

    sets: list[list[str]]  # The cells of each column of candidates.
    features: array = field(default_factory=lambda: array("d"))
    files: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)  # Among all the file's rows, from 1.
    is_test: list[bool] = field(default_factory=list)
    left_out: int = 0


def read_table(
    path: Path,
    options: ImportOptions,
    size_limit: SizeLimit,
    read_images: Callable[[list[str]], np.ndarray] | None = None,
) -> ParsedDataset:
    """With `read_images`, a column of file names takes the place of the features."""
    for flag, value in (("--label-layout", options.label_layout), ("--flatten", options.flatten)):
        if value:
            raise InputError(f"{flag} is for the matrices of .mat and .npz files. Drop it.")
    text, encoding = read_text(path, options.encoding)
    missing = options.missing
    sheet: Sheet | ArffSheet
    if is_arff(text):
        # The format has its own mark for a missing value, and its sparse rows expand without bound.
        sheet, missing, size_limit = ArffSheet(text), missing or "", SizeLimit(MAX_BYTES)
    else:
        sheet = open_sheet(text, lambda heading: names_labels(heading, options))
    sample = list(itertools.islice(sheet.rows(), max(20, SAMPLE_CELLS // len(sheet.header.cells))))
    if not sample:
        raise InputError(f"there are no rows below the header on line {sheet.header.line}. Is the file complete?")
    columns = assign_columns(
        sheet.header, sample, options, isinstance(sheet, ArffSheet), lists_images=bool(read_images)
    )
    body = _read_body(sheet, columns, size_limit)
    classes = read_classes(body.labels, body.sets, options.label_base, missing)

    features = np.frombuffer(body.features).reshape(len(body.lines), len(columns.features))
    if read_images:
        features = read_images(body.files)
    labels = np.array([UNKNOWN_LABEL if label is None else label for label in classes.labels], dtype=np.int64)
    candidates = None
    if columns.candidates:
        size_limit.check(len(labels) * len(classes.names), "the candidate sets")
        candidates = np.zeros((len(labels), len(classes.names)), dtype=bool)
        for row, members in enumerate(classes.sets):
            candidates[row, members] = True

    def part(rows: np.ndarray) -> Part:
        def locate(role: Meaning, row: int) -> str:
            column = {"features": None, "candidates": next(iter(columns.candidates), None), "labels": columns.labels}[
                role
            ]
            return _locate(body.lines[rows[row]], int(rows[row]), column)

        return Part(features[rows], labels[rows], None if candidates is None else candidates[rows], locate)

    is_test = np.array(body.is_test, dtype=bool)
    if is_test.all():
        raise InputError(f"column {columns.split} marks no row as train. Correct it, or remove the column.")
    test = part(np.flatnonzero(is_test)) if is_test.any() else None
    notices = _header_notices(sheet.header, columns) + classes.notices + _notices(columns, body, features)
    if not options.encoding and encoding.lower() not in ("ascii", "utf-8", "utf-8-sig"):
        notices.insert(0, f"The file is read as {encoding}. If the names look wrong, give its --encoding.")
    train, names = part(np.flatnonzero(~is_test)), [column.name for column in columns.features]
    roles, numbers = _roles(columns, classes.names), np.array(body.numbers)[~is_test]
    return ParsedDataset(train, test, len(classes.names), roles, notices, names, classes.names, numbers)


def _locate(line: int, row: int, column: FileColumn | None = None) -> str:
    return f"line {line} (data row {row + 1})" + (f", column {column}" if column else "")


def _read_body(sheet: Sheet | ArffSheet, columns: Columns, size_limit: SizeLimit) -> Body:
    body = Body([[] for _ in columns.candidates])
    mark = decimal_mark((cell for column in columns.features for cell in column.sample), sheet.separator)
    # A row may stop short of its label only beside candidates: otherwise a cut file would pass for a whole one.
    required = (*columns.features, *columns.files, *columns.candidates, None if columns.candidates else columns.labels)
    needed = 1 + max(column.index for column in required if column)
    model = "the header" if sheet.header.width else "the table"
    for row in sheet.rows():
        number = len(body.lines)
        if len(row.cells) < needed or row.width > columns.count:
            raise InputError(
                f"{_locate(row.line, number)} has {len(row.cells)} cell(s), but {model} has {columns.count}. "
                "If the file is cut short, copy it again. Otherwise correct or remove the line."
            )
        row.cells.extend([""] * (columns.count - len(row.cells)))
        part = columns.split.part_of(row.cells[columns.split.index]) if columns.split else "train"
        if columns.split and part is None:
            cell = quoted(row.cells[columns.split.index])
            raise InputError(f"{_locate(row.line, number, columns.split)} holds {cell}. Write train or test.")
        if part not in ("train", "test"):
            body.left_out += 1
            continue
        body.features.extend(parse_features(row, number, columns.features, mark))
        body.files += [row.cells[column.index] for column in columns.files]
        size_limit.check(len(body.features) * body.features.itemsize, "the features")
        body.labels.append(_class_cell(row, number, columns.labels) if columns.labels else "")
        if "|" in body.labels[-1]:
            raise InputError(
                f"{_locate(row.line, number, columns.labels)} holds several classes, so these are no true labels. "
                "Correct the row, or name the columns with --candidates and --labels."
            )
        for cells, column in zip(body.sets, columns.candidates, strict=True):
            cells.append(_class_cell(row, number, column))
        body.lines.append(row.line)
        body.numbers.append(len(body.lines) + body.left_out)
        body.is_test.append(part == "test")
    return body


def parse_features(row: Line, number: int, columns: list[FileColumn], mark: str | None) -> list[float]:
    if mark != ",":
        with contextlib.suppress(ValueError):  # Plain numbers need no closer look.
            values = [float(row.cells[column.index]) for column in columns]
            if abs(sum(values)) < np.inf and not any("_" in row.cells[column.index] for column in columns):
                return values
    values = []
    for column in columns:
        cell = row.cells[column.index]
        try:
            values.append(parse_number(cell, mark))
        except ValueError as error:
            raise InputError(f"{_locate(row.line, number, column)} holds {quoted(cell)}, {error}") from error
    return values


def _class_cell(row: Line, number: int, column: FileColumn) -> str:
    cell = row.cells[column.index]
    if "\n" in cell:
        raise InputError(f"{_locate(row.line, number, column)} runs over several lines. Close its quote.")
    return cell


def _roles(columns: Columns, class_names: list[str]) -> dict[str, str]:
    roles = {"features": f"column(s) {listed(map(str, columns.features or columns.files))}"}
    for role, used in (("candidates", columns.candidates), ("labels", [columns.labels]), ("split", [columns.split])):
        if any(used):
            roles[role] = f"column{'s' * (len(used) > 1)} {listed(map(str, used))}"
    roles["labels" if columns.labels else "candidates"] += f", with the classes {listed(map(quoted, class_names))}"
    return roles


def _header_notices(header: Line, columns: Columns) -> list[str]:
    guess = f"The true labels are taken from {columns.labels}; --labels names another column."
    notices = [guess] if columns.labels and columns.labels_guessed else []
    if not header.width:
        return [f"The file has no header: its examples begin on line {header.line + 1}.", *notices]
    heading = (columns.labels or columns.candidates[0]).heading
    if sum(map(looks_numeric, header.cells)) >= header.filled / 2 and not role_of_name(heading):
        notices.append(f"Line {header.line} is taken for the header. If it is an example, add a header above it.")
    return notices


def _notices(columns: Columns, body: Body, features: np.ndarray) -> list[str]:
    notices = []
    if columns.unused:
        hint = "" if columns.files else " --features chooses the feature columns."
        notices.append(f"Not used: column(s) {listed(map(str, columns.unused))}.{hint}")
    if body.left_out:
        notices.append(
            f"Left out {body.left_out} row(s) that column {columns.split} marks as validation or unlabelled."
        )
    if (
        columns.features
        and len(features) > 2
        and np.array_equal(features[:, 0], features[0, 0] + np.arange(len(features)))
    ):
        notices.append(f"The feature {columns.features[0]} only counts the rows. Leave it out with --features.")
    return notices
