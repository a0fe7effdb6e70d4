"""Turns a file's variables into parts, with a row for each example and classes counted from 0."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pllbench.data.dataset import UNKNOWN_LABEL
from pllbench.data.importing.contents import Contents
from pllbench.data.importing.labels import Orientation, choose_base, clear_winner, least_outside, without_negatives
from pllbench.data.importing.limits import SizeLimit, check_class_count
from pllbench.data.importing.messages import listed, quoted
from pllbench.data.importing.model import ImportOptions, Meaning, ParsedDataset, Part
from pllbench.data.importing.pixels import as_pixels, holds_images
from pllbench.data.importing.roles import Cast, Casting, mismatch
from pllbench.data.importing.variables import COLUMNS, ROWS, Variable
from pllbench.errors import InputError


@dataclass(frozen=True)
class OrientedPart:
    """The variables of one part, each read the right way round."""

    features: Orientation
    candidates: Orientation | None
    labels: Orientation | None

    @property
    def examples(self) -> int:
        return self.features.variable.shape[self.features.axis]

    def by_role(self) -> dict[Meaning, Orientation]:
        views: dict[Meaning, Orientation | None] = {
            "features": self.features,
            "candidates": self.candidates,
            "labels": self.labels,
        }
        return {role: view for role, view in views.items() if view}

    def locate(self, role: Meaning, row: int) -> str:
        return self.by_role().get(role, self.features).locate(row)


def read_arrays(contents: Contents, options: ImportOptions, size_limit: SizeLimit) -> ParsedDataset:
    for flag, value in (("--encoding", options.encoding), ("--missing", options.missing)):
        if value is not None:
            raise InputError(f"{flag} is for text files. Drop it.")
    casting = Casting(contents, options, size_limit)
    casts = list(casting.casts().values())
    parts = [_orient_labels(cast, view, options) for cast, view in zip(casts, _orient_features(casts), strict=True)]
    with np.errstate(all="ignore"):  # Values that overflow, or are no numbers, are refused by row later on.
        features, shape_notices = _read_features([part.features for part in parts], options)
        candidates = [part.candidates.marks() if part.candidates else None for part in parts]
        indices, classes, counting = _read_labels(parts, candidates, options.label_base)
    kept = _feature_numbers(features[0].shape[1], options.exclude)
    if options.exclude is not None:
        features = [values[:, np.array(kept) - 1] for values in features]
    labels = np.split(np.nan_to_num(indices, nan=UNKNOWN_LABEL).astype(np.int64), [parts[0].examples])
    train, *test = map(Part, features, labels, candidates, [part.locate for part in parts])

    roles = {}
    for prefix, part in zip(("training ", "test ") if test else ("",), parts, strict=True):
        for role, view in part.by_role().items():
            how = counting if role == "labels" and view.width == 1 else ""
            if view.axis == COLUMNS and view.width > 1:
                how = ", an example in each column"
            roles[prefix + role] = f"{view.variable}{how}"
    return ParsedDataset(
        train, test[0] if test else None, classes, roles, shape_notices + _notices(parts, casting), kept
    )


def _read_features(views: list[Orientation], options: ImportOptions) -> tuple[list[Any], list[str]]:
    first = views[0]
    may_be_images = not options.flatten and options.exclude is None and all(len(v.variable.shape) == 4 for v in views)
    if may_be_images and holds_images(first.variable.examples(first.axis).shape[1:]):
        pixels, notice = as_pixels([view.variable.examples(view.axis) for view in views])
        return pixels, [notice]
    rows = [view.variable.as_features(view.axis) for view in views]
    if len(first.variable.shape) > 2:
        return rows, [f"Each example of {first.variable} is flattened to {first.width} features."]
    return rows, []


def _feature_numbers(count: int, exclude: str | None) -> Sequence[int]:
    """Those that --exclude leaves, counted from 1."""
    if exclude is None:
        return range(1, count + 1)
    kept = set(range(1, count + 1))
    for item in exclude.split(","):
        ends = [int(end) if re.fullmatch(r"\d{1,15}", end.strip()) else 0 for end in item.split(":", 1)]
        if min(ends) < 1 or max(ends) > count:
            raise InputError(f"--exclude takes features by number, from 1 to {count}, not {quoted(item)}.")
        kept.difference_update(range(min(ends), max(ends) + 1))
    if not kept:
        raise InputError("--exclude leaves no feature. Name fewer.")
    return sorted(kept)


def _orient_features(casts: list[Cast]) -> list[Orientation]:
    """The examples run along the axis that has the labels' length. Where both have, they are the rows."""
    alternatives = []
    for cast in casts:
        views = [
            Orientation(cast.features, axis)
            for axis in (ROWS, COLUMNS)
            if (cast.candidates is None or cast.candidates.axes(cast.features.shape[axis]))
            and (cast.labels is None or cast.labels.axes(cast.features.shape[axis], as_labels=True))
        ]
        if not views:
            raise mismatch(cast.features, *filter(None, (cast.candidates, cast.labels)))
        # One example of n features is the last reading of a vector of n values.
        alternatives.append(sorted(views, key=lambda view: view.variable.shape[view.axis] == 1))
    fitting = [views for views in itertools.product(*alternatives) if len({view.width for view in views}) == 1]
    if not fitting:
        raise InputError(
            f"the shapes do not match: {casts[0].features} and {casts[1].features} must hold the same number of "
            "features. Correct the file, or name other variables with --features TRAIN,TEST."
        )
    return list(min(fitting, key=lambda views: len({view.axis for view in views})))


def _orient_labels(cast: Cast, features: Orientation, options: ImportOptions) -> OrientedPart:
    """Only a square matrix (n = q) can be read both ways. The way that leaves fewer faults wins."""
    examples = cast.features.shape[features.axis]

    def alternatives(variable: Variable | None, as_labels: bool) -> list[Orientation | None]:
        if variable is None:
            return [None]
        axes = variable.axes(examples, as_labels=as_labels)
        if options.label_layout and variable.is_matrix:
            axes = [ROWS if options.label_layout == "n-by-q" else COLUMNS]
            if variable.shape[axes[0]] != examples:
                raise InputError(
                    f"{variable} is not {options.label_layout} for {examples} examples. Drop --label-layout."
                )
        return [Orientation(variable, axis) for axis in axes]

    pairs = itertools.product(alternatives(cast.candidates, as_labels=False), alternatives(cast.labels, as_labels=True))
    readings = [OrientedPart(features, candidates, labels) for candidates, labels in pairs]
    if len(readings) == 1:
        return readings[0]
    faults = {parsed: _faults(parsed) for parsed in readings}
    distinct = {_fingerprint(parsed): parsed for parsed in sorted(readings, key=faults.__getitem__, reverse=True)}
    if winner := clear_winner({parsed: faults[parsed] for parsed in distinct.values()}):
        return winner
    raise InputError(
        f"there are as many classes as examples, and {cast.candidates or cast.labels} can be read both ways. Choose "
        "with --label-layout n-by-q (an example in each row) or --label-layout q-by-n (in each column)."
    )


def _faults(parsed: OrientedPart) -> float:
    if parsed.candidates is None:
        return 0
    marks = parsed.candidates.marks()
    faults = float(np.count_nonzero(~marks.any(axis=1)))
    if parsed.labels:
        # Between equals, two matrices of one file lie the same way round.
        crossed = parsed.labels.width > 1 and parsed.labels.axis != parsed.candidates.axis
        faults += least_outside(parsed.labels, marks) + 0.5 * crossed
    return faults


def _fingerprint(parsed: OrientedPart) -> tuple[bytes, ...]:
    return tuple(view.variable.rows(view.axis).tobytes() for view in (parsed.candidates, parsed.labels) if view)


def _stated_classes(parts: list[OrientedPart]) -> int | None:
    """The width of the label matrices, if there are any."""
    matrices = [view for part in parts for view in (part.candidates, part.labels) if view]
    matrices = [view for view in matrices if view.width > 1 or any(view is part.candidates for part in parts)]
    for view in matrices:
        if view.width == 1:
            raise InputError(
                f"{view.variable} cannot be the candidates. Save them as a 0/1 matrix, classes by examples."
            )
        if view.width != matrices[0].width:
            raise InputError(
                f"the shapes do not match: {matrices[0].variable} has {matrices[0].width} classes and {view.variable} "
                f"has {view.width}. Correct the file, or name other variables with --candidates and --labels."
            )
    return matrices[0].width if matrices else None


def _read_labels(
    parts: list[OrientedPart], sets: list[np.ndarray | None], base: int | None
) -> tuple[np.ndarray, int, str]:
    """The class index of every row (NaN if unknown), the number of classes, and how class numbers were counted."""
    classes = _stated_classes(parts)
    numbers = np.concatenate(
        [part.labels.numbers() if part.labels else np.full(part.examples, np.nan) for part in parts]
    )
    is_number = np.concatenate([np.full(part.examples, bool(part.labels and part.labels.width == 1)) for part in parts])
    if classes is not None and not is_number.any():
        if base is not None:
            raise InputError("--label-base is for class numbers, but the true labels are a matrix. Drop it.")
        return numbers, classes, ""
    numbers[is_number] = without_negatives(numbers[is_number], classes)
    known = is_number & ~np.isnan(numbers)
    names = " and ".join(str(part.labels.variable) for part in parts if part.labels and part.labels.width == 1)
    if classes is None and base is None:  # The numbers only name the classes, as in a CSV file.
        distinct, numbers[known] = np.unique(numbers[known], return_inverse=True)
        check_class_count(len(distinct), names)
        return numbers, len(distinct), f", with the classes {listed(f'{number:g}' for number in distinct)}"
    if base is None:
        filled = [
            np.zeros((p.examples, classes or 0), bool) if s is None else s for p, s in zip(parts, sets, strict=True)
        ]
        base = choose_base(numbers[known], np.concatenate(filled)[known], names)
    classes = classes or int(numbers[known].max(initial=base)) + 1 - base
    check_class_count(classes, names)
    if (wrong := known & ((numbers < base) | (numbers >= classes + base))).any():
        row = int(np.argmax(wrong))
        where = (
            parts[0].locate("labels", row)
            if row < parts[0].examples
            else parts[1].locate("labels", row - parts[0].examples)
        )
        raise InputError(
            f"{where} holds the label {numbers[row]:g}, but the {classes} classes run from {base} "
            f"to {classes + base - 1}. Correct the label, or --label-base."
        )
    numbers[known] -= base
    return numbers, classes, f", counted from {base}"


def _notices(parts: list[OrientedPart], casting: Casting) -> list[str]:
    notices, features = [], parts[0].features
    if all(part.features.variable.is_matrix and len(part.features.variable.counts) == 1 for part in parts):
        notices.append(f"{features.variable} is read with an example in each row. Transpose it if that is wrong.")
    used = {view.variable for part in parts for view in part.by_role().values()}
    unused = [variable for variable in casting.variables if variable not in used]
    for variable in list(unused):
        if variable.role == "features" and variable.part in ("unlabelled", "validation"):
            notices.append(f"Left out the {variable.part} examples in {variable}.")
            unused.remove(variable)
    if names := [*map(str, unused), *map(quoted, casting.skipped)]:
        notices.append(f"Not used: {listed(names)}.")
    return notices
