import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from pllbench.methods.deep.contract import Problem
from pllbench.methods.deep.distance_correlation import mean_distance_correlation
from pllbench.methods.deep.routing import Routing, unit
from pllbench.methods.deep.terial import affinity
from tests.support import assert_close, batch_of, blobs, exact, member, method_named, trained

INSTANCES = exact([[(1, 0), (0, 1)], [(0.6, 0.8), (0.8, -0.6)]]).transpose(0, 1)
LABELS = exact([[(0.6, 0.8), (0, 1)], [(1, 0), (0.8, -0.6)], [(0, 1), (-1, 0)]]).transpose(0, 1)
S = exact([[1, 1, 0], [0, 1, 1]])
Y = exact([[0.7, 0.3, 0], [0, 0.8, 0.2]])


def terial(**settings):
    """The readings for which the worked example holds."""
    return method_named("terial", **settings)


def step(method, instances=INSTANCES, labels=LABELS, candidates=S, confidence=Y, **fields):
    network = SimpleNamespace(
        instances=lambda inputs: instances,
        labels=lambda: labels,
        scores=affinity,
        most_candidates=int(candidates.sum(-1).max()),
    )
    return method.step(network, batch_of(candidates, {"confidence": confidence}, **fields))


def routed(method, instances, labels, candidates):
    routing = Routing(method.settings.iterations, method.settings.temperature)
    return routing.from_instances(labels @ instances.mT, labels, candidates.T).mT


def random_graph(seed=0, width=4):
    random = torch.Generator().manual_seed(seed)
    instances, labels = (unit(torch.randn(3, nodes, width, generator=random).double()) for nodes in (6, 5))
    candidates = ((torch.rand(6, 5, generator=random) < 0.5) | torch.eye(4, 5).bool()[[0, 1, 2, 3, 0, 1]]).double()
    candidates[:, 4] = 0
    weights = candidates * torch.rand(6, 5, generator=random)
    return instances, labels, candidates, weights / weights.sum(-1, keepdim=True)


def test_worked_example():
    method = terial()
    assert_close(routed(method, INSTANCES, LABELS, S)[0], [[0.432464, 0.818180, 0], [0, 0.381579, 0.834154]])
    assert_close(
        Routing(6, 1).from_labels(LABELS @ INSTANCES.mT, INSTANCES, LABELS, S.T)[0],
        [[0.448964, 0], [0.818180, 0.432464], [0, 0.841519]],
    )
    instances, labels = method.propagate(INSTANCES, LABELS, S, Y)
    assert_close(instances[:, 0], [(0.993377, 0.114902), (0.021478, 0.999769)])
    assert_close(labels[:, 1], [(0.992752, 0.120178), (0.811461, -0.584407)])
    assert_close(affinity(instances, labels), [[1.778949, 0.433142, 0.137263], [0.390637, 1.741895, 0.002690]])
    for reading, expected in ((method, 0.747523), (terial(loss_on="routed"), 0.743379)):
        loss, state = step(reading)
        assert_close(loss, expected)
        assert_close(state["confidence"], [[0.793443, 0.206557, 0], [0, 0.850586, 0.149414]])
    assert_close(affinity(INSTANCES, LABELS), [[1.6, 0.4, 0], [0.4, 1.6, 0]])


def node_by_node(node, neighbours, weights, settings):
    """One node's chunks (K, m) after a layer, written from the equations."""
    centre = node
    for _ in range(settings.iterations + 1):
        shares = [((centre * other).sum(-1) / settings.temperature).softmax(0)[:, None] for other in neighbours]
        centre = unit(node + sum(share * other for share, other in zip(shares, neighbours, strict=True)))
    if settings.update == "centre":
        return unit((1 - settings.alpha) * node + settings.alpha * centre)
    pull = sum(weight * share * other for weight, share, other in zip(weights, shares, neighbours, strict=True))
    return unit(node + settings.alpha * pull)


@pytest.mark.parametrize(
    ("label_routing", "update"), list(itertools.product(["mean", "sum", "off"], ["residual", "centre"]))
)
@pytest.mark.parametrize(("width", "most"), [(2, 0), (4, 0), (4, 3)], ids=["many labels", "few labels", "few edges"])
def test_every_reading_matches_a_loop_over_nodes(label_routing, update, width, most):
    method = terial(label_routing=label_routing, update=update, temperature=0.7, alpha=0.4, iterations=2)
    instances, labels, candidates, confidence = random_graph(width=width)
    candidates[candidates.cumsum(1) > 3] = 0
    confidence = confidence * candidates
    new_instances, new_labels = method.propagate(instances, labels, candidates, confidence, most)
    for u, row in enumerate(candidates.bool()):
        expected = node_by_node(instances[:, u], labels[:, row].unbind(1), confidence[u, row], method.settings)
        assert_close(new_instances[:, u], expected, 1e-12)
    for v, column in enumerate(candidates.bool().T):
        weights = confidence[column, v] / (max(1, confidence[:, v].sum()) if label_routing == "mean" else 1)
        expected = node_by_node(labels[:, v], instances[:, column].unbind(1), weights, method.settings)
        assert_close(new_labels[:, v], labels[:, v] if label_routing == "off" else expected, 1e-12)
    assert_close(new_labels[:, 4], labels[:, 4], 1e-12)  # No instance has this label.


@pytest.mark.parametrize("temperature", [0.2, 1, 3])
def test_the_routing_likelihood_never_falls(temperature):
    instances, labels, candidates, _ = random_graph(1)
    likelihoods = []
    for iterations in range(8):
        shares = routed(terial(iterations=iterations, temperature=temperature), instances, labels, candidates)
        centres = unit(instances + shares @ labels)
        edges = (centres @ labels.mT / temperature).logsumexp(0) * candidates
        likelihoods.append((instances * centres).sum((0, 2)) + temperature * edges.sum(1))
    assert (torch.stack(likelihoods).diff(dim=0) >= -1e-12).all()
    assert (likelihoods[-1] > likelihoods[0]).any()


def test_a_low_temperature_gives_each_edge_to_one_factor():
    instances, labels, candidates, _ = (each.float() for each in random_graph())
    assert_close(routed(terial(temperature=1e-4), instances, labels, candidates).amax(0), candidates)


def test_layers_repeat_the_routing_and_zero_leaves_it_out():
    twice = terial().propagate(*terial().propagate(INSTANCES, LABELS, S, Y), S, Y)
    for layers, scores in ((0, affinity(INSTANCES, LABELS)), (2, affinity(*twice))):
        assert_close(step(terial(layers=layers, loss_on="routed")).loss, -(Y * scores.log_softmax(-1)).sum() / 2)


def test_routing_gradient_makes_the_gradient_exact():
    def is_exact(**settings):
        instances = INSTANCES.clone().requires_grad_()
        return torch.autograd.gradcheck(lambda x: step(terial(**settings), x).loss, instances, raise_exception=False)

    assert is_exact(loss_on="routed", routing_gradient=True)
    assert not is_exact(loss_on="routed", routing_gradient=False)
    assert is_exact(loss_on="unrouted")


def test_the_independence_loss_enters_every_other_step():
    graph = random_graph()
    plain = step(terial(independence=0), *graph, turn=1).loss
    assert_close(step(terial(independence=0.5), *graph, turn=0).loss, plain)
    assert_close(step(terial(independence=0.5), *graph, turn=1).loss, plain + 0.5 * mean_distance_correlation(graph[0]))


def test_the_independence_loss_can_alternate_by_epoch_and_take_other_chunks():
    graph = instances, labels, candidates, confidence = random_graph()
    plain = step(terial(independence=0), *graph).loss
    routed = terial().propagate(instances, labels, candidates, confidence)[0]
    for source, chunks in (("routed", routed), ("labels", labels)):
        method = terial(independence=1, independence_of=source, alternation="epoch")
        assert_close(step(method, *graph, turn=1, epoch=exact(2)).loss, plain)
        assert_close(step(method, *graph, turn=0, epoch=exact(3)).loss, plain + mean_distance_correlation(chunks))


def test_routing_can_start_late():
    for progress, same in ((0.4, {"layers": 0}), (0.5, {})):
        late = step(terial(routing_start=0.5, loss_on="routed"), progress=exact(progress))
        assert_close(late.loss, step(terial(loss_on="routed", **same)).loss)
        assert_close(late.state["confidence"], step(terial(**same)).state["confidence"])


def test_weighted_routing_lets_confidence_into_the_centres():
    method, certain = terial(weighted_routing=True), exact([[1, 0, 0], [0, 1, 0]])
    assert_close(
        method.propagate(INSTANCES, LABELS, S, certain)[0], terial().propagate(INSTANCES, LABELS, certain, certain)[0]
    )


def test_dropout_draws_from_the_models_own_stream():
    loss = step(terial(dropout=0.5), draw=lambda sample, chunks: chunks * exact([2, 0])).loss
    assert terial(dropout=0.5).draws
    assert_close(loss, step(terial(), unit(INSTANCES * exact([1, 0]))).loss)


def test_the_score_scale_is_fixed_or_learned():
    fixed, learned = (
        terial(score_scale=3, learn_scale=learn).build(Problem((7,), 4, "linear")) for learn in (False, True)
    )
    inputs = torch.randn(5, 7)
    assert_close(fixed(inputs), 3 * affinity(fixed.instances(inputs), fixed.labels()), 1e-5)
    assert (fixed.log_scale.requires_grad, learned.log_scale.requires_grad) == (False, True)


@pytest.mark.parametrize("backbone", ["linear", "mlp-bn", "lenet"])
def test_the_matched_control_has_as_many_parameters(backbone):
    networks = (
        method_named(name, factors=9).build(Problem((1, 28, 28), 10, backbone)) for name in ("terial", "proden-matched")
    )
    assert len({sum(p.numel() for p in network.parameters() if p.requires_grad) for network in networks}) == 1


def test_a_prediction_does_not_depend_on_its_batch():
    network = terial(activation="leaky_relu").build(Problem((7,), 4, "mlp-bn")).eval()
    inputs = torch.randn(5, 7)
    assert_close(network(inputs)[:1], network(inputs[:1]), 1e-4)


U = [(0, 0), (3, 0), (0, 4), (3, 4)]
V = [(1, 0), (0, 1), (-1, 0), (1, 0)]
W = [(0, 0), (1, 0), (1, 1), (2, 2)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("chunks", "expected"), [([U, V], 0.732443), ([V, W], 0.640982), ([U, U], 1.0), ([U, V, W], 0.772901), ([U], 0)]
)
def test_distance_correlation(chunks, expected, dtype):
    assert_close(mean_distance_correlation(torch.tensor(chunks, dtype=dtype)), expected)


def test_distance_correlation_gradient():
    chunks = exact([U, V]).requires_grad_()
    mean_distance_correlation(chunks).backward()
    assert_close(chunks.grad[0, 0], [0.008406, 0.017474])
    assert torch.autograd.gradcheck(mean_distance_correlation, random_graph()[0].requires_grad_())


def test_distance_correlation_of_degenerate_batches():
    assert mean_distance_correlation(exact([U[:2], V[:2]])) == 0
    constant = exact([U, [(1, 1)] * 4]).requires_grad_()
    value = mean_distance_correlation(constant)
    value.backward()
    assert_close(value, 0.007311)
    assert constant.grad.isfinite().all()


def test_a_routing_gradient_that_no_loss_would_use_is_refused(run):
    refused = run("--datasets toy --methods terial --set terial.routing_gradient=true", exit_code=2)
    assert "loss_on=routed" in refused.stderr


def test_the_step_of_the_other_readings_is_the_plain_one_at_the_defaults():
    features, _, candidates = blobs(64)
    plain, general = method_named("terial"), method_named("terial")
    general.is_default_reading = False
    scores = [
        trained(each, [member(features, candidates, np.arange(64))]).scores(0, np.arange(64))
        for each in (plain, general)
    ]
    assert plain.is_default_reading
    np.testing.assert_allclose(*scores, atol=1e-6)
