"""Which column of a table plays which role."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from pllbench.data.importing.image_files import is_image_name
from pllbench.data.importing.limits import MAX_COLUMNS
from pllbench.data.importing.messages import listed, quoted
from pllbench.data.importing.model import ABSENT, ImportOptions, Meaning
from pllbench.data.importing.numerals import MISSING, looks_numeric, readings
from pllbench.data.importing.text import Line
from pllbench.data.importing.vocabulary import PartName, mentions_candidates, part_of_word, role_of_name, words
from pllbench.errors import InputError

# Matched against a name's words, joined by spaces.
NOT_A_FEATURE = (
    r"(.* )?(id|idx|index)|unnamed \d+( \d+)?|level 0|uu?id|row( ?(id|no|num|number|names?))?|no|nr"
    r"|(cv |k ?)?fold|split|pred(iction|icted)?( .*)?|y pred"
)
SPLIT_NAMES = ("split", "set", "subset", "part", "partition")
SPLIT_FLAGS: dict[str, tuple[PartName, PartName]] = {"is test": ("train", "test"), "is train": ("test", "train")}
SPLIT_FLAGS |= {"test": SPLIT_FLAGS["is test"], "train": SPLIT_FLAGS["is train"]}
YES_OR_NO = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


@dataclass(frozen=True, eq=False)
class FileColumn:
    index: int
    heading: str
    name: str  # The heading, made unique.
    sample: list[str]  # Its first cells.

    def __str__(self) -> str:
        return quoted(self.name)

    @property
    def spelling(self) -> str:
        return " ".join(words(self.heading))

    def part_of(self, cell: str) -> PartName | None:
        """The part that a cell names, were this the split column."""
        if self.spelling in SPLIT_FLAGS and cell.casefold() in YES_OR_NO:
            return SPLIT_FLAGS[self.spelling][YES_OR_NO[cell.casefold()]]
        return part_of_word(cell.casefold()) if len(cell) > 2 or self.spelling in SPLIT_NAMES else None


@dataclass(frozen=True)
class Columns:
    features: list[FileColumn]
    candidates: list[FileColumn]  # Several give the union of their classes.
    labels: FileColumn | None
    split: FileColumn | None
    unused: list[FileColumn]
    count: int
    labels_guessed: bool
    files: list[FileColumn]  # In a table of images, the one column that names them. There are no features then.


def names_labels(heading: str, options: ImportOptions) -> bool:
    flagged = [text.strip().casefold() for text in (options.labels, options.candidates) if text]
    return heading.casefold() in flagged or role_of_name(heading) in ("labels", "candidates")


def assign_columns(
    header: Line, sample: list[Line], options: ImportOptions, last_is_class: bool = False, lists_images: bool = False
) -> Columns:
    """A header of empty cells stands for none. `last_is_class` says where the labels are if no heading does."""
    columns = columns_of(header, sample)
    excluded = _flagged("exclude", options.exclude, columns)
    features = _without(_flagged("features", options.features, columns), *excluded)
    if lists_images:
        features = features or [column for column in columns if any(map(is_image_name, column.sample))]
        if len(features) != 1:
            raise _refusal("one column must name the image files. Choose it with --features NAME.", columns)
    is_unlabelled = (options.labels or "").casefold() == ABSENT and ABSENT not in (c.name.casefold() for c in columns)
    labels = None if options.labels is None or is_unlabelled else _find("labels", options.labels, columns)
    free = _without(columns, labels, *features, *excluded)
    if options.candidates is None:
        candidates = list(filter(None, [_only("candidates", _candidate_options(free), columns)]))
    else:
        candidates = (
            [] if options.candidates.casefold() == ABSENT else _flagged("candidates", options.candidates, columns)
        )
    free = _without(free, *candidates)
    if options.labels is None:
        labels = _only("labels", _label_options(free), columns)
    labels_guessed = labels is None and not is_unlabelled
    if labels_guessed and not header.width:
        labels = _only_column_of_classes(_without(free, _find_split(free)), columns)
    elif labels_guessed and last_is_class and columns[-1] in free:
        labels = columns[-1]
    if labels is None and not candidates:
        raise _refusal(
            "there are no true labels and no candidate sets: no column is headed 'label' or 'candidates'. "
            "Add one, or name it with --labels or --candidates. "
            f"If line {header.line} is no header, add one above it.",
            columns,
        )
    if labels is None and not is_unlabelled and (hidden := [c for c in free if _lies_within(c, candidates)]):
        raise _refusal(
            f"no column is headed 'label', but {listed(map(str, hidden))} may hold the true labels. "
            f"Name their column with --labels, or give --labels {ABSENT}.",
            columns,
        )
    if len({labels, *candidates, *features}) <= len(candidates) + len(features) or labels in excluded:
        raise InputError("one column has two roles. Give --features, --candidates and --labels different columns.")
    split = _find_split(_without(free, labels))
    free = _without(free, labels, split)
    if options.features is None and not lists_images:
        features = _default_features(free, columns, has_header=header.width > 0)
    if not features:
        problem = "no column holds numeric features. Add some, or name them with --features."
        if any(is_image_name(cell) for column in free for cell in column.sample):
            problem += " For the images that it lists, import the folder that holds it and them."
        raise _refusal(problem, columns)
    unused = [column for column in _without(free, *features) if column.heading or any(column.sample)]
    features, files = ([], features) if lists_images else (features, [])
    return Columns(features, candidates, labels, split, unused, len(columns), labels_guessed, files)


def _without(columns: list[FileColumn], *taken: FileColumn | None) -> list[FileColumn]:
    dropped = set(taken)
    return [column for column in columns if column not in dropped]


def columns_of(header: Line, sample: list[Line]) -> list[FileColumn]:
    if len(header.cells) > MAX_COLUMNS:
        raise InputError(f"the header is over the limit of {MAX_COLUMNS:,} columns. Save the data as .npz.")
    headings = list(header.cells)
    if headings[0] == "#" and all(len(row.cells) < len(headings) for row in sample):
        del headings[0]  # As `numpy.savetxt` writes it, with spaces as separators or with others.
    headings[0] = headings[0].removeprefix("#").strip()
    if (
        all(row.width == len(headings) + 1 for row in sample)
        and len({row.cells[0] for row in sample}) == len(sample) > 1
    ):
        headings.insert(0, "")  # R writes row names without a heading.
    columns, seen = [], Counter[str]()
    for index, heading in enumerate(headings):
        seen[heading] += 1
        name = f"column {index + 1}" if not heading else heading if seen[heading] == 1 else f"{heading}.{seen[heading]}"
        columns.append(FileColumn(index, heading, name, [row.cells[index] for row in sample if index < len(row.cells)]))
    return columns


def _candidate_options(columns: list[FileColumn]) -> list[FileColumn]:
    named = [column for column in columns if role_of_name(column.heading) == "candidates"]
    return named or [column for column in columns if any("|" in cell for cell in column.sample)]


def _label_options(columns: list[FileColumn]) -> list[FileColumn]:
    named = [column for column in columns if role_of_name(column.heading) == "labels"]
    return [column for column in named if column.spelling != "y"] or named  # Beside a label, y is a coordinate.


def _lies_within(column: FileColumn, candidates: list[FileColumn]) -> bool:
    """Whether most of its cells name one of their row's candidates. As a feature, it would give the answer away."""
    rows = zip(column.sample, *(each.sample for each in candidates), strict=False)
    hits = [
        cell.casefold().removesuffix(".0") in re.split(r"\s*[][(){}'\"|;,]\s*", "|".join(sets).casefold())
        for cell, *sets in rows
        if cell
    ]
    return len(set(column.sample)) > 1 and sum(hits) > 0.8 * len(hits)


def _only_column_of_classes(free: list[FileColumn], columns: list[FileColumn]) -> FileColumn:
    """Without headings: the one column that repeats a few words or whole numbers. Words beat numbers, unless last."""
    repeating = [c for c in free if 1 < len(set(c.sample)) <= len(c.sample) / 2]
    worded = [c for c in repeating if not any(map(looks_numeric, c.sample))]
    whole = [c for c in repeating if all(n % 1 == 0 for cell in c.sample for n in readings(cell).values())]
    options = [c for c in whole if not worded or c in worded or c is free[-1]]
    if len(options) != 1:
        raise InputError(
            "the file has no header, and no one column stands out as the true labels. Add a header, or give their "
            f"column's number, from 1 to {len(columns)}, with --labels. If there are none, give --labels {ABSENT}."
        )
    return options[0]


def _find_split(columns: list[FileColumn]) -> FileColumn | None:
    splits = []
    for column in columns:
        parts = set(map(column.part_of, column.sample))
        if parts & {"train", "test"} and (None not in parts or column.spelling in SPLIT_NAMES):
            splits.append(column)
    if len(splits) > 1:
        raise InputError(
            f"the columns {listed(map(str, splits))} each split the rows. Keep one, and remove the others."
        )
    return splits[0] if splits else None


def _default_features(free: list[FileColumn], columns: list[FileColumn], has_header: bool) -> list[FileColumn]:
    if spread := [
        column for column in free if mentions_candidates(column.heading) and re.search(r"\d", column.heading)
    ]:
        raise _refusal(
            f"{listed(map(str, spread))} look like candidates. If each names a class, list them with --candidates. "
            "If they are 0/1 marks, join them in one column, as in cat|dog. Or list the features with --features.",
            columns,
        )
    return [column for column in free if (column.spelling or not has_header) and is_feature(column)]


def is_feature(column: FileColumn) -> bool:
    if re.fullmatch(NOT_A_FEATURE, column.spelling):
        return False
    if role_of_name(column.heading) in ("labels", "candidates") and column.spelling != "y":
        return False  # A second copy of the labels would give the answer away.
    # Anything with a number in it is a feature, so that its other cells are refused instead of dropped.
    filled = [cell for cell in column.sample if cell]
    return any(map(looks_numeric, filled)) or (bool(filled) and all(cell.casefold() in MISSING for cell in filled))


def _flagged(flag: str, text: str | None, columns: list[FileColumn]) -> list[FileColumn]:
    """`text` lists names and FIRST:LAST ranges. The columns keep the file's order."""
    if text is None:
        return []
    by_name = {column.name.casefold() for column in columns}
    indices: set[int] = set()
    items = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    for item in [text] if text.strip().casefold() in by_name else items:
        ends = [item] if item.casefold() in by_name else item.split(":", 1)
        positions = [_find(flag, end, columns).index for end in ends]
        indices.update(range(min(positions), max(positions) + 1))
    if not indices:
        raise _refusal(f"--{flag} needs the names of columns.", columns)
    return [columns[index] for index in sorted(indices)]


def _find(flag: str, name: str, columns: list[FileColumn]) -> FileColumn:
    for form in (str, str.casefold):
        if matches := [column for column in columns if form(column.name) == form(name.strip())]:
            return matches[0]
    if any(column.heading for column in columns):
        raise _refusal(f"--{flag} names {quoted(name)}, which is not a column.", columns)
    if name.strip() not in (str(column.index + 1) for column in columns):
        raise InputError(
            f"the file has no header, so --{flag} takes a number from 1 to {len(columns)}, not {quoted(name)}."
        )
    return columns[int(name) - 1]


def _only(role: Meaning, options: list[FileColumn], columns: list[FileColumn]) -> FileColumn | None:
    if len(options) > 1:
        raise _refusal(f"the {role} could be any of {listed(map(str, options))}. Choose with --{role} NAME.", columns)
    return options[0] if options else None


def _refusal(problem: str, columns: list[FileColumn]) -> InputError:
    return InputError(f"{problem}\nFound the columns: {listed(map(str, columns), most=40)}.")
