"""The methods that are a loss alone, against worked examples and plain loops."""

import itertools
import math

import pytest
import torch

from tests.methods.deep.test_worked_examples import S, Z
from tests.support import METHODS, assert_close, batch_of, exact

EXAMPLES = [
    ("abs-mae", {}, 1.753744),
    ("abs-gce", {}, 1.111476),
    ("abs-gce", {"exponent": 1}, 1.753744 / 2),
    ("exp", {}, 1.753128),
    ("mcl-gce", {}, 2.198118),
    ("mcl-gce", {"form": "plench"}, -2.190248),
    ("mcl-mse", {}, 2.914414),
    ("mcl-mse", {"form": "plench"}, -14.618831),
    ("forward", {}, 1.961327),
    ("scl-nl", {}, 0.862712),
    ("scl-exp", {}, 1.699730),
    ("l-w", {}, 1.895190),
    ("op-w", {}, 1.743219),
    ("pc", {}, 4.125888),
    ("nn", {}, 3.737200),
    ("nn", {"form": "plench"}, 2.0),
    ("ga", {}, 3.737200),
    ("ga", {"form": "plench"}, 2.0),
]
FORMS = [(name, settings) for name, settings, _ in EXAMPLES]
COMPLEMENTARY = [form for form in FORMS if not form[0].startswith("abs")]


def loss_of(name, settings, logits, candidates):
    method = METHODS[name](METHODS[name].settings_type(**settings))
    return method.loss(logits, batch_of(candidates, method.initial_state(candidates)))


def every_set(classes):
    return torch.tensor(list(itertools.product([0.0, 1.0], repeat=classes))[1:])


@pytest.mark.parametrize(("name", "settings", "expected"), EXAMPLES)
def test_the_worked_example(name, settings, expected):
    assert_close(loss_of(name, settings, Z, S), expected)


@pytest.mark.parametrize(("name", "settings"), FORMS)
def test_no_part_of_the_loss_is_held_constant(name, settings):
    assert torch.autograd.gradcheck(lambda logits: loss_of(name, settings, logits, S), Z.clone().requires_grad_())


@pytest.mark.parametrize(("name", "settings"), FORMS)
def test_extreme_sets_and_logits_stay_finite(name, settings):
    for classes, scale, dtype in itertools.product([2, 4], [0, 20, 1e4], [torch.float32, torch.bfloat16]):
        sets, patterns = every_set(classes), torch.cartesian_prod(*[torch.tensor([-1.0, 0, 1])] * classes)
        logits = (scale * patterns).repeat(len(sets), 1).to(dtype).requires_grad_()
        loss = loss_of(name, settings, logits, sets.repeat_interleave(len(patterns), 0))
        (gradient,) = torch.autograd.grad(loss, logits)
        assert loss.isfinite()
        assert gradient.float().square().isfinite().all()  # Adam squares it.


@pytest.mark.parametrize(("name", "settings"), COMPLEMENTARY)
def test_full_sets_teach_nothing(name, settings):
    logits = Z.clone().requires_grad_()
    loss = loss_of(name, settings, logits, torch.ones_like(S))
    assert loss == 0
    assert not torch.autograd.grad(loss, logits)[0].any()


def test_forward_still_corrects_a_saturated_mistake():
    logits = torch.tensor([[200.0, 0, -200]], requires_grad=True)
    loss = loss_of("forward", {}, logits, torch.tensor([[0.0, 1, 1]]))
    assert_close(loss, 200.693147, 1e-4)
    assert_close(torch.autograd.grad(loss, logits)[0], [[1, -1, 0]])


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("name", ["mcl-gce", "mcl-mse"])
def test_mcl_is_unbiased_over_the_sets_that_hold_the_true_label(name, size):
    p, sets = Z[0].softmax(-1), every_set(4).double()
    sets = sets[(sets[:, 1] == 1) & (sets.sum(-1) == size)]
    supervised = (1 - p[1] ** 0.7) / 0.7 if name == "mcl-gce" else (p - exact([0, 1, 0, 0])).square().sum()
    assert_close(loss_of(name, {}, Z[0].expand_as(sets), sets), supervised)


def test_the_class_risks_of_the_worked_example():
    method = METHODS["nn"](METHODS["nn"].settings_type())
    risks = method.class_risks(Z, batch_of(S, method.initial_state(S)))
    assert_close(risks, [1.737200, 1.182631, 0.075351, 0.742018])


@pytest.mark.parametrize("form", ["paper", "plench"])
def test_nn_and_ga_match_a_plain_loop_where_a_risk_is_negative(form):
    training = exact([[1, 1, 0, 0], [1, 0, 1, 1], [1, 0, 0, 0], [1, 1, 0, 1], [1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 1]])
    sets = training[:5]  # No example of the batch excludes class 0.
    logits = 6 * sets + torch.randn(5, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    prior, losses = (1 - training).sum(0) / (1 - training).sum(), -logits.log_softmax(-1)
    rows = [[i for i in range(5) if not sets[i, m]] for m in range(4)]
    mean = [[sum(losses[i, k] for i in rows[m]) / max(len(rows[m]), 1) for k in range(4)] for m in range(4)]
    risks = [
        sum(prior[m if form == "paper" else k] * mean[m][k] for m in range(4)) - 3 * prior[k] * mean[k][k]
        for k in range(4)
    ]
    assert min(risks) < 0 < max(risks)
    scales = [1 if form == "paper" else len(rows[k]) for k in range(4)]
    expected = {
        "nn": sum(max(risk, 0) for risk in risks),
        "ga": -sum(min(scale * risk, 0) for scale, risk in zip(scales, risks, strict=True)),
    }
    for name, value in expected.items():
        method = METHODS[name](METHODS[name].settings_type(form=form))
        state = {"prior": method.initial_state(training)["prior"][:5]}
        assert_close(method.loss(logits, batch_of(sets, state)), value)


def test_naive_is_cross_entropy_with_equal_weight_on_each_candidate():
    logits, sets = exact([[0.1, 0.2, 0.7], [0.5, 0.25, 0.25]]).log(), exact([[1, 1, 0], [1, 0, 0]])
    assert_close(loss_of("naive", {}, logits, sets), -(math.log(0.1 * 0.2) / 2 + math.log(0.5)) / 2)
