"""A finished run stays finished, and a method's numbers change only with its version."""

import json

import pytest

from tests.methods.pins import FILE, entry_name, numbers, run_keys
from tests.support import METHODS

PINS = json.loads(FILE.read_text())
ADD = "Add the pin of a new method or version with `python -m tests.methods.pins`."
# Its perceptron trains for ten epochs at a high rate, which grows the rounding of one processor or library to 2.5%.
TOLERANCES = {"auto": 0.04}


def pinned(values, name=""):
    return pytest.approx(values, rel=TOLERANCES.get(name, 2e-4), abs=1e-6)


def test_run_keys_never_change(tmp_path):
    assert {entry_name(name) for name in METHODS} <= PINS.keys(), ADD
    expected = {name: PINS[entry_name(name)]["keys"] for name in METHODS}
    assert run_keys(tmp_path) == expected, "Users' finished runs would be done again. See OPTIONAL_KEYS."


@pytest.mark.parametrize("name", METHODS)
def test_numbers_change_only_with_the_version(name):
    assert numbers(name) == pinned(PINS[entry_name(name)]["numbers"], name), (
        f"{name} gives other numbers. If that is meant, raise its `version`, so that old runs are done again. {ADD}"
    )


def test_terial_can_give_the_numbers_of_version_1():
    assert numbers("terial", loss_on="routed", input_dropout=0) == pinned(PINS["terial 1"]["numbers"])
