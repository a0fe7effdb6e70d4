"""The checks that hold for every format, and the one layout that they all end in."""

import csv
import io
import shlex

import numpy as np
import scipy.sparse

from pllbench.data.dataset import UNKNOWN_LABEL
from pllbench.data.importing.leaks import leaking_features
from pllbench.data.importing.messages import listed, quoted
from pllbench.data.importing.model import Imported, Meaning, ParsedDataset, Part
from pllbench.errors import InputError


def assemble(parsed: ParsedDataset) -> Imported:
    train, test, notices = parsed.train, parsed.test, list(parsed.notices)
    parts = [train, test] if test else [train]
    are_images = train.features.ndim == 4
    for part in () if are_images else parts:
        _check_features(part)
    kept = _training_rows(train, has_test=test is not None)
    if not kept.all():
        first = train.locate("labels", int(np.argmin(kept)))
        notices.append(f"Left out {np.count_nonzero(~kept)} row(s) with neither a label nor candidates, from {first}.")
    row_numbers = (np.arange(1, len(kept) + 1) if parsed.row_numbers is None else parsed.row_numbers)[kept]
    if all((part.labels == UNKNOWN_LABEL).all() for part in parts):
        notices.append(
            "There are no true labels, so runs are compared by covering rate, which is no accuracy. "
            "If the file does hold them, delete the set's folder and import it again with --labels."
        )
        if test:
            empty = _candidates_of(test, parsed.classes).sum(axis=1) == 0
            _refuse(test, "candidates", empty, "has neither a true label nor candidates", "Every test row needs one.")
    elif test:
        _refuse(test, "labels", test.labels == UNKNOWN_LABEL, "has no true label", "Every test row needs one.")
    if parsed.classes < 2:
        raise InputError("it has only one class. A data set needs at least two: check the labels.")
    if np.count_nonzero(kept) < 2:
        raise InputError("it has fewer than two training examples. Check that the file is complete.")

    kept = np.concatenate([kept, np.ones(len(test.labels) if test else 0, dtype=bool)])
    is_sparse = any(scipy.sparse.issparse(part.features) for part in parts)
    pieces = [scipy.sparse.csr_array(part.features) if is_sparse else part.features for part in parts]
    features = (scipy.sparse.vstack(pieces, "csr") if is_sparse else np.concatenate(pieces))[kept]
    labels = np.concatenate([part.labels for part in parts])[kept]
    if not are_images:
        if leaks := leaking_features(features, labels):
            notices.append(_leak_warning(parsed, leaks))
        # A sparse file cannot hold -0.0, and must give the same hash as a dense one.
        features = features.toarray() if is_sparse else np.ascontiguousarray(np.add(features, 0.0, out=features))
    candidates, outside = None, np.zeros(len(kept), dtype=bool)
    if train.candidates is not None:
        sets = np.concatenate([_candidates_of(part, parsed.classes) for part in parts])
        candidates = np.ascontiguousarray(sets[kept])
        missed = ~candidates[np.arange(len(labels)), labels]
        outside[kept] = missed & (labels != UNKNOWN_LABEL) & candidates.any(axis=1)
    if outside.any():
        row = int(np.argmax(outside))
        part, row = (test, row - len(train.labels)) if test and row >= len(train.labels) else (train, row)
        notices.append(
            f"{np.count_nonzero(outside)} true label(s) lie outside their candidate sets, and are kept as they are. "
            f"The first is at {part.locate('labels', row)}."
        )
    return Imported(
        features=features,
        labels=labels,
        candidates=candidates,
        classes=parsed.classes,
        test_examples=len(test.labels) if test else 0,
        roles=parsed.roles,
        labels_outside=int(outside.sum()),
        notices=notices,
        class_names=parsed.class_names,
        feature_names=parsed.feature_names,
        row_numbers=row_numbers.tolist(),
    )


def _leak_warning(parsed: ParsedDataset, leaks: list[int]) -> str:
    names, line = [str(parsed.feature_names[index]) for index in leaks], io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    flag = shlex.quote(line.getvalue()) if line.getvalue().isprintable() else "NAMES"
    return (
        f"Warning: the feature column(s) {listed(map(quoted, names))} agree with the true labels far too well, and may "
        f"give the answer away. To leave them out, delete the set's folder and import it again with --exclude {flag}."
    ) + " Annotators' columns can become the candidate sets, with --candidates." * bool(parsed.class_names)


def _candidates_of(part: Part, classes: int) -> np.ndarray:
    return np.zeros((len(part.labels), classes), dtype=bool) if part.candidates is None else part.candidates


def _check_features(part: Part) -> None:
    if scipy.sparse.issparse(part.features):
        entries = part.features.tocoo()
        rows, columns = (axis[~np.isfinite(entries.data)] for axis in entries.coords)
    else:
        rows, columns = np.nonzero(~np.isfinite(part.features))
    if len(rows):
        what = "NaN" if np.isnan(part.features[rows[0], columns[0]]) else "an infinite value"
        fix = "Fill in the missing values, or remove these rows."
        _refuse(part, "features", np.bincount(rows) > 0, f"has {what} as feature {columns[0] + 1}", fix)


def _training_rows(train: Part, has_test: bool) -> np.ndarray:
    """Which rows to keep: all but those that have neither a label nor candidates."""
    unknown = train.labels == UNKNOWN_LABEL
    if unknown.all() and train.candidates is None:
        raise InputError(
            f"there are no true labels: every row lacks one, from {train.locate('labels', 0)}. "
            "Add them, or candidate sets, to the file."
        )
    if train.candidates is None:
        return ~unknown
    empty = ~train.candidates.any(axis=1)
    unlabelled = empty & unknown & (not unknown.all())
    fix = "Give each at least one candidate, or remove these rows."
    _refuse(train, "candidates", empty & ~unlabelled, "has an empty candidate set", fix)
    if not has_test and not unknown.all():
        fix = "Cross-validation tests every row: fill in the labels, or split the file into training and test rows."
        fix += " With --labels none, no label is used."
        _refuse(train, "labels", unknown & ~unlabelled, "has no true label", fix)
    return ~unlabelled


def _refuse(part: Part, role: Meaning, rows: np.ndarray, problem: str, fix: str) -> None:
    if count := np.count_nonzero(rows):
        others = f" ({count} rows in all)" if count > 1 else ""
        raise InputError(f"{part.locate(role, int(np.argmax(rows)))} {problem}{others}. {fix}")
