"""Sound files whose contents are wrong: each refusal names the variable and the row."""

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("variable", "position", "value", "expected"),
    [
        ("data", (4, 1), -np.inf, "'data', row 5 has an infinite value"),
        ("partial_target", (..., 6), 0, "'partial_target', row 7 (column 7 as saved) has an empty candidate set"),
        ("partial_target", (0, 6), 0.5, "'partial_target', row 7 (column 7 as saved) holds 0.5"),
        ("partial_target", (0, 6), np.nan, "'partial_target', row 7 (column 7 as saved) holds nan"),
        ("target", (..., 2), 0, "'target', row 3 (column 3 as saved) has no true label"),
        ("target", (..., 2), 1, "'target', row 3 (column 3 as saved) marks 4 classes"),
    ],
)
def test_wrong_values(refusal, sample, variable, position, value, expected):
    variables = sample.palm()
    variables[variable][position] = value
    assert expected in refusal(variables)


@pytest.mark.parametrize(
    ("value", "expected"), [(9, "the label 9"), (1.5, "1.5"), (-3, "the label -3"), (np.inf, "inf")]
)
def test_wrong_class_numbers(refusal, sample, value, expected):
    labels = sample.labels * 1.0
    labels[10] = value
    assert f"'target', row 11 holds {expected}" in refusal(sample.palm(target=labels))


@pytest.mark.parametrize(
    ("variable", "kept"),
    [("data", np.s_[1:]), ("target", np.s_[:, 1:]), ("partial_target", np.s_[:, 1:]), ("partial_target", np.s_[1:])],
)
@pytest.mark.parametrize("features", [3, 4])
def test_mismatched_shapes(refusal, sample, variable, kept, features):
    variables = sample.palm(data=np.resize(sample.features, (24, features)))
    variables[variable] = variables[variable][kept]
    message = refusal(variables)
    assert "the shapes do not match" in message
    assert "'{}' ({} x {})".format(variable, *variables[variable].shape) in message


def test_parts_with_different_features(refusal, sample):
    variables = {"train": sample.palm(), "test": sample.palm(data=sample.features[:, :2])}
    assert "same number of features" in refusal(variables)


def test_no_true_labels(refusal, sample):
    test = sample.palm(data=sample.features + 1, target=None)
    assert "no candidate sets" in refusal(sample.palm(target=None, partial_target=None))
    assert "no true labels" in refusal({"X": sample.features, "Y": sample.candidates})
    assert "Every test row needs one" in refusal({"train": sample.palm(), "test": test})


def test_one_class(refusal, sample):
    assert "only one class" in refusal({"X": sample.features, "y": np.ones(24)})


def test_labels_outside_their_sets_are_counted(read, sample):
    sample.candidates[[3, 8]] = ~sample.candidates[[3, 8]]
    for target in (sample.one_hot, sample.labels + 1):
        data = read(sample.palm(target=target))
        sample.assert_equals(data)
        assert data.is_outside.sum() == 2
        assert "'target', row 4" in data.notices[-1]


def test_rows_with_neither_label_nor_candidates_are_left_out(read, sample):
    variables = sample.palm()
    variables["target"][:, :2] = variables["partial_target"][:, :2] = 0
    data = read(variables)
    np.testing.assert_array_equal(data.features, sample.features[2:])
    assert "Left out 2 row(s)" in data.notices[0]


def test_unreadable_candidates_do_not_pass_for_a_fully_labelled_set(read, refusal, sample):
    variables = sample.palm(partial_target=np.array([np.flatnonzero(row) for row in sample.candidates], dtype=object))
    assert "'partial_target' cannot be the candidates: it is a cell array" in refusal(variables)
    assert read(variables, candidates="none").candidates is None


def test_complex_features(refusal, sample):
    assert "'data' cannot be the features: it is complex" in refusal(sample.palm(data=sample.features * 1j))
