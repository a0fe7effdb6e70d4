import numpy as np
import pytest
import torch

from tests.support import assert_close, blobs, member, method_named, trained, trainer_of

FEATURES, _, CANDIDATES = blobs(1000)
ROWS = np.arange(1000)


def views(rate, step=0, method="proden"):
    one = member(FEATURES, CANDIDATES, ROWS, batch_size=1000, input_dropout=rate)
    trainer = trainer_of(method_named(method), [one])
    return trainer.views.of_stack(torch.tensor(ROWS)[None], torch.tensor(step))


def test_it_zeroes_its_share_of_the_inputs_and_scales_the_rest():
    (whole,), (dropped,) = views(0), views(0.2)
    assert (dropped == 0).float().mean() == pytest.approx(0.2, abs=0.015)
    assert_close(dropped[dropped != 0], whole[dropped != 0] / 0.8)


def test_each_step_and_view_has_a_mask_of_its_own():
    masks = [view == 0 for step in (0, 1) for view in views(0.5, step, "plcr")]
    assert len({mask.numpy().tobytes() for mask in masks}) == len(masks) > 2


def test_prediction_drops_nothing():
    members = [member(FEATURES, CANDIDATES, ROWS, input_dropout=rate) for rate in (0, 0.5)]
    untrained = trainer_of(method_named("cc"), members)
    assert np.array_equal(untrained.scores(0, ROWS), untrained.scores(1, ROWS))


def test_models_of_one_stack_may_differ_in_it():
    members = [member(FEATURES, CANDIDATES, ROWS[:100], input_dropout=rate) for rate in (0, 0.1, 0.5)]
    stack = trained(method_named("terial"), members)
    singles = [trained(method_named("terial"), [one]).scores(0, ROWS) for one in members]
    np.testing.assert_allclose([stack.scores(index, ROWS) for index in range(3)], singles, atol=1e-3)
    assert not np.allclose(singles[0], singles[1], atol=1e-2)
