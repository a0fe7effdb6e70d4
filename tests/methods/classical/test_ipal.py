import numpy as np
import pytest
from numpy.testing import assert_allclose
from pydantic import ValidationError

from pllbench.methods.classical.ipal import (
    IPAL,
    IPALSettings,
    propagate,
    reconstruction_weights,
    restore_class_mass,
)
from pllbench.methods.classical.label_sets import normalise_rows
from pllbench.methods.neighbours import unit_rows

POINTS = np.array([[1.0, 0], [4, 3], [5, 12], [0, 2]])


@pytest.fixture
def candidates(sets):
    return sets({0}, {0, 1}, {0, 1}, {1})


def test_worked_graph():
    indices, weights = reconstruction_weights(unit_rows(POINTS), 2)
    graph = np.zeros((4, 4))
    np.put_along_axis(graph, indices, normalise_rows(weights), axis=1)
    expected = [[0, 1, 0, 0], [0.458333, 0, 0.541667, 0], [0, 0.431034, 0, 0.568966], [0, 0, 1, 0]]
    assert_allclose(graph, expected, atol=1e-6)


def test_worked_propagation(candidates):
    graph = reconstruction_weights(unit_rows(POINTS), 2)
    assert_allclose(propagate(*graph, candidates, 0.95, 1)[:, 0], [1, 0.717708, 0.229741, 0], atol=1e-6)
    confidence = propagate(*graph, candidates, 0.95, 100)
    assert_allclose(confidence[:, 0], [1, 0.599631, 0.270539, 0], atol=1e-6)
    restored = restore_class_mass(confidence, candidates)
    assert_allclose(restored[1:3], [[0.641259, 0.375963], [0.289320, 0.684995]], atol=1e-6)


def test_worked_prediction_with_a_label_that_no_neighbour_has(candidates, fitted):
    method = fitted(IPAL, POINTS, np.pad(candidates, [(0, 0), (0, 1)]), neighbours=2)
    query = np.array([[3.0, 4]])
    assert method.recovered_labels().tolist() == [0, 0, 1, 1]
    assert_allclose(method.residuals(query), [[0.551515, 0.484848, 1]], atol=1e-6)
    assert method.predict(query) == [1]


def test_a_zero_row_keeps_its_first_confidences(sets):
    points = unit_rows(np.array([[0.0, 0], [1, 0], [0, 1]]))
    confidence = propagate(*reconstruction_weights(points, 2), sets({0, 1}, {0}, {0}), 0.95, 5)
    assert confidence[0].tolist() == [0.5, 0.5]


def test_propagation_stays_below_one():
    with pytest.raises(ValidationError, match="less than 1"):
        IPALSettings(propagation="1")
