"""From the bytes of a CSV or TSV file to its header and rows, however it was saved."""

import codecs
import contextlib
import csv
import itertools
import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pllbench.data.importing.formats import SUPPORTED
from pllbench.data.importing.numerals import looks_numeric
from pllbench.errors import InputError

SEPARATORS = "\t;,| "  # In order of preference: a file that has tabs or semicolons may have decimal commas too.
HEAD_LINES = 100
MAX_LINE_CHARACTERS = 2**24
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]  # Stripped of spaces.

    @property
    def width(self) -> int:
        """Without the empty cells that trailing separators leave."""
        return next((index for index in range(len(self.cells), 0, -1) if self.cells[index - 1]), 0)

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class Sheet:
    path: Path
    encoding: str
    separator: str
    header: Row

    def rows(self) -> Iterator[Row]:
        """The rows below the header. Files that were joined end to end repeat it."""
        for row in _split(_lines(self.path, self.encoding), self.separator):
            if row.line > self.header.line and row.cells != self.header.cells:
                yield row


def open_sheet(path: Path, names_labels: Callable[[str], bool]) -> Sheet:
    """`names_labels` tells the name of a label or candidates column, which marks the header among title rows."""
    encoding = detect_encoding(path)
    head = list(itertools.islice((line for line in _lines(path, encoding) if line.strip()), HEAD_LINES))
    stated = re.match(r'(?i)"?sep=(.)"?\W*$', head[0]) if head else None
    readings = []
    for separator in stated[1] if stated and stated[1] not in '"\r\n' else SEPARATORS:
        rows: list[Row] = []
        with contextlib.suppress(InputError):  # Under the right separator, reading the rows raises it again.
            rows.extend(itertools.islice(_split(_lines(path, encoding), separator), HEAD_LINES))
        if header := _find_header(rows, names_labels):
            below = [len(row.cells) for row in rows if row.line > header.line]
            regular = sum(0 <= length - header.width <= 1 + len(header.cells) - header.width for length in below)
            score = (any(map(names_labels, header.cells)), regular > len(below) / 2)
            readings.append((score, Sheet(path, encoding, separator, header)))
    if not readings:
        raise InputError(f"this is not a table with a header and several columns. {SUPPORTED}")
    return max(readings, key=lambda reading: reading[0])[1]


def _find_header(rows: list[Row], names_labels: Callable[[str], bool]) -> Row | None:
    rows = [row for row in rows if row.width > 1]
    if not rows:
        return None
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


def detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(4096)
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    if head.count(0) > len(head) / 4:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    for encoding in ("utf-8-sig", "cp1252"):
        try:
            with path.open(encoding=encoding) as text:
                while text.read(2**20):
                    pass
        except UnicodeDecodeError:
            continue
        return encoding
    return "latin-1"


def _lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            while line := file.readline(MAX_LINE_CHARACTERS):
                if "\0" in line:
                    raise InputError(f"this is neither text nor a format that can be imported. {SUPPORTED}")
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(f"a line is over the limit of {len(line):,} characters. Save the data as .npz.")
                yield line.strip("\ufeff\x1a")  # Marks of the start and the end of a file, left by joining files.
    except UnicodeError as error:
        raise InputError(f"the text is cut short, or is not {encoding}. Save it again as UTF-8.") from error


def _split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows that are neither empty nor comments, each with the number of its first line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            row = Row(line, [cell.strip() for cell in cells])
            if row.width > 1 or (row.width == 1 and not row.cells[0].startswith("#")):
                yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} cannot be read ({error}). Look for a quote that is never closed.") from error
