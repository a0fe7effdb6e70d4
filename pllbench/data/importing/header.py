"""A table's separator, and which of its rows is the header, if any is."""

import itertools
import statistics
from collections.abc import Callable
from dataclasses import replace

from pllbench.data.importing.formats import SUPPORTED
from pllbench.data.importing.numerals import MISSING, looks_numeric
from pllbench.data.importing.text import HEAD_LINES, Line, Sheet, possible_sheets
from pllbench.errors import InputError


def open_sheet(text: str, names_labels: Callable[[str], bool]) -> Sheet:
    """`names_labels` tells the name of a label or candidates column, which marks the header among title rows."""
    readings = []
    for sheet in possible_sheets(text):
        if rows := [row for row in sheet.head if row.width > 1]:
            header = _find_header(rows, names_labels)
            below = [row for row in sheet.head if row.line > header.line]
            extra = 1 + len(header.cells) - header.width
            regular = sum(0 <= len(row.cells) - header.width <= extra for row in below) > len(below) / 2
            named = any(map(names_labels, header.cells))
            numbers = 0 if named else sum(looks_numeric(cell) for row in below[:5] for cell in row.cells)
            readings.append(((named, regular, numbers), replace(sheet, header=header), rows))
    if not readings:
        raise InputError(f"this is not a table with several columns. {SUPPORTED}")
    _, sheet, rows = max(readings, key=lambda parsed: parsed[0])
    if not _is_example(sheet, names_labels):
        return sheet
    width = len(sheet.header.cells)
    first = next(row for row in rows if len(row.cells) >= width - 1 and any(map(looks_numeric, row.cells)))
    return replace(sheet, header=Line(first.line - 1, [""] * max(len(row.cells) for row in rows)))


def _find_header(rows: list[Line], names_labels: Callable[[str], bool]) -> Line:
    usual = statistics.median_high(row.filled for row in rows)
    plain = next(row for row in rows if row.filled >= usual)
    for row in rows:
        # A class may be called `y` or `target` too, but then its row has numbers and lies below a row of words.
        is_data = (
            row.line > plain.line and any(map(looks_numeric, row.cells)) and not any(map(looks_numeric, plain.cells))
        )
        if row.filled >= max(2, usual - 1) and any(map(names_labels, row.cells)) and not is_data:
            return row
    return next(row for row in rows if row.filled >= usual - (not row.cells[0]))


def _is_example(sheet: Sheet, names_labels: Callable[[str], bool]) -> bool:
    """Whether the supposed header is a row like the others. Numbers, such as wavelengths, can be headings too."""
    cells = sheet.header.cells
    numbers = [cell for cell in cells if looks_numeric(cell)]
    if not numbers:
        return False
    others = (row.cells for row in replace(sheet, header=Line(0, [])).rows() if row.cells != cells)
    sample = list(itertools.islice(others, max(HEAD_LINES, 200_000 // len(cells))))
    recurs, is_heading = False, False
    for index, cell in enumerate(cells):
        if cell and not looks_numeric(cell):
            column = [row[index] for row in sample if index < len(row) and row[index]]
            if cell in column or "|" in cell:
                recurs = True
            elif sum(map(looks_numeric, column[:HEAD_LINES])) > len(column[:HEAD_LINES]) / 2:
                if cell.casefold() not in MISSING:
                    return False
            else:
                is_heading |= names_labels(cell) or len(set(column)) <= len(column) / 2
    counted = numbers[:-1] if len(numbers) > 3 else numbers  # pandas numbers an appended column from 0 again.
    is_numbered = len(counted) > 1 and any(counted == [str(n + first) for n in range(len(counted))] for first in (0, 1))
    return recurs or not (is_heading or is_numbered)
