"""Neither a feature's unit nor an extreme value in a neighbour's rows changes a result."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pllbench import PartialLabelClassifier
from pllbench.training.scaling import fit_scaling
from tests.support import BY_FEATURE, DEEP, METHODS, SHORT_FITS, SHORT_SCHEDULES, blobs, member, method_named, trained

FEATURES, _, CANDIDATES = blobs(96)
ROWS = np.arange(64)
FEATURES[:, 5] = np.where(np.arange(96) % 2, 0.1 + 0.2, 0.3)  # Constant but for rounding.
FEATURES[:, 6] *= np.arange(96) >= len(ROWS)  # Constant in the training rows alone.
FACTORS = st.lists(st.floats(-300, 307).map(lambda exponent: 10.0**exponent), min_size=8, max_size=8)
EXTREMES = [1e-300, 2e307, 1e-13, 1e200, 3.0, 1e150, 1e30, 1e-160]


def standardised(features):
    return fit_scaling(features, ROWS).apply(features)


@pytest.mark.filterwarnings("error")
@given(FACTORS)
@example(EXTREMES)
def test_any_unit_gives_the_same_standardised_features(factors):
    plain = standardised(FEATURES)
    np.testing.assert_allclose(standardised(FEATURES * factors), plain, atol=1e-12)
    assert (plain[:, 5:7] == 0).all()
    np.testing.assert_allclose(plain[ROWS, :5].std(0), 1)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.slow) if name not in BY_FEATURE else name for name in METHODS]
)
def test_every_method_predicts_the_same_in_any_unit(name):
    def predictions(features):
        short = SHORT_SCHEDULES.get(name, {}) | {"epochs": 3} if name in DEEP else SHORT_FITS.get(name, {})
        model = PartialLabelClassifier(METHODS[name], device="cpu", **short).fit(features[ROWS], CANDIDATES[ROWS])
        return model.predict(features).tolist()

    assert predictions(FEATURES * EXTREMES) == predictions(FEATURES)


@pytest.mark.slow
@settings(max_examples=10)
@given(st.floats(3, 308), st.sampled_from([-1, 1]), st.sampled_from(["proden", "terial"]), st.permutations([0, 1]))
@example(12, 1, "proden", [0, 1])
@example(308, -1, "terial", [0, 1])
def test_a_model_does_not_depend_on_an_extreme_value_that_its_neighbour_trains_on(exponent, sign, name, order):
    features = FEATURES.copy()
    features[0, 0] = sign * 10.0**exponent
    members = [member(features, CANDIDATES, ROWS + start) for start in order]
    stack = trained(method_named(name), members)
    for index, one in enumerate(members):
        alone = trained(method_named(name), [one]).scores(0, np.arange(96))
        assert np.isfinite(alone).all()
        np.testing.assert_allclose(stack.scores(index, np.arange(96)), alone, rtol=1e-3, atol=1e-3)
