import numpy as np
import pytest
from numpy.testing import assert_allclose

from pllbench.methods.classical import dissimilarity, dpcls
from pllbench.methods.classical.dpcls import DPCLS
from tests.methods.classical import dense
from tests.methods.classical.dense import CANDIDATES, FEATURES, QUERIES, SETS, UNIFORM


def plain_fit(k, alpha, beta, lam, rounds):
    """The queries' scores, the confidences and the rounds that it took."""
    weights, _ = dense.gaussian_weights(k)
    graph = (weights + weights.T) / 2
    laplacian = np.diag(graph.sum(axis=1)) - graph
    disjoint = np.array([[not first & second for first in SETS] for second in SETS])

    def best_confidence(scores, a):
        return dense.best_distributions(lambda f: ((f - scores) ** 2).sum() + alpha * (a * (f @ f.T)).sum(), CANDIDATES)

    confidence, a, phi = UNIFORM, 0 * graph, 0 * graph
    for done in range(rounds):
        mu = 1e-4 * 1.1**done
        targets, confidence = confidence, best_confidence(dense.regress(confidence, lam), a)
        d = (mu * a - phi) @ np.linalg.inv(2 * beta * laplacian + mu * np.eye(len(graph)))
        a = np.where(disjoint, 1, (d + (phi - alpha * confidence @ confidence.T) / mu).clip(0, 1))
        if np.abs(d - a).max() < 1e-5:
            break
        phi = phi + mu * (d - a)
    return dense.regress(targets, lam, QUERIES), confidence, done + 1


@pytest.mark.slow
@pytest.mark.parametrize(("rounds", "reduction", "tolerance"), [(20, 1e-6, 1e-4), (800, dissimilarity.REDUCTION, 2e-3)])
def test_it_agrees_with_dense_solvers_on_the_formulas(monkeypatch, fitted, rounds, reduction, tolerance):
    monkeypatch.setattr(dissimilarity, "BLOCK_ROWS", 4)
    monkeypatch.setattr(dissimilarity, "REDUCTION", reduction)
    scores, confidence, done = plain_fit(k=3, alpha=0.05, beta=0.02, lam=0.1, rounds=rounds)
    settings = {"neighbours": 3, "repulsion": 0.05, "smoothness": 0.02, "regularisation": 0.1, "iterations": rounds}
    method = fitted(DPCLS, FEATURES, CANDIDATES, **settings)
    assert_allclose(method.scores(QUERIES), scores, atol=tolerance)
    assert (method.recovered_labels() == confidence.argmax(axis=1)).all()
    assert method.details["iterations"] == pytest.approx(done, abs=2)


@pytest.mark.parametrize("share", [0.1, 0.9])
def test_small_and_large_sets_are_pushed_apart_as_the_formula_says(share):
    random = np.random.default_rng(0)
    values, candidates = random.random((30, 30)), random.random((30, 6)) < share
    confidence = candidates * random.random(candidates.shape)
    pushed = dpcls._pushing(values, candidates, 0.4)(confidence)
    assert_allclose(pushed[candidates], (0.2 * (values + values.T) @ confidence)[candidates])
