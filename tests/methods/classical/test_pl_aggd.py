import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist

from pllbench.methods.base import NotApplicable
from pllbench.methods.classical import memory, pl_aggd
from pllbench.methods.classical.pl_aggd import PLAGGD, convex_weights, difference_grams


def best_distributions(objective, allowed):
    """A general solver's minimum over matrices whose rows are distributions on their allowed entries."""

    def matrix(values):
        full = np.zeros(allowed.shape)
        full[allowed] = values
        return full

    result = minimize(
        lambda values: objective(matrix(values)),
        (allowed / allowed.sum(axis=1, keepdims=True))[allowed],
        method="SLSQP",
        bounds=[(0, 1)] * allowed.sum(),
        constraints={"type": "eq", "fun": lambda values: matrix(values).sum(axis=1) - 1},
        options={"ftol": 1e-14, "maxiter": 500},
    )
    return matrix(result.x)


def plain_fit(features, candidates, queries, k, lam, mu, gamma, rounds):
    n = len(features)
    unit = features / np.linalg.norm(features, axis=1, keepdims=True)
    near = (cdist(unit, unit) + 9 * np.eye(n)).argsort(axis=1).argsort(axis=1) < k

    def kernel(rows):
        return np.exp(-cdist(rows, features, "sqeuclidean") / (2 * pdist(features).mean() ** 2))

    def regress(targets, rows):
        system = np.block([[kernel(features) + gamma * np.eye(n), np.ones((n, 1))], [np.ones(n), 0]])
        solution = np.linalg.solve(system, np.pad(targets, [(0, 1), (0, 0)]))
        return kernel(rows) @ solution[:n] + solution[n]

    def error(graph, values):
        return ((values - graph @ values) ** 2).sum()

    def one_round(confidence):
        scores = regress(confidence, features)
        graph = best_distributions(lambda w: lam * error(w, unit) + mu * error(w, confidence), near)
        return best_distributions(lambda f: mu * error(graph, f) + ((f - scores) ** 2).sum(), candidates)

    first_graph = best_distributions(lambda w: error(w, unit), near)
    confidence = best_distributions(lambda f: error(first_graph, f), candidates)
    for _ in range(rounds):
        confidence = one_round(confidence)
    return regress(confidence, queries), confidence.argmax(axis=1)


@pytest.mark.parametrize("rounds", [1, 3])
def test_it_agrees_with_a_general_solver_on_the_formulas(monkeypatch, sets, fitted, rounds):
    monkeypatch.setattr(pl_aggd, "GRAM_ROWS", 4)
    features, queries = np.split(np.random.default_rng(0).normal(size=(14, 4)), [9])
    candidates = sets({0}, {0, 1}, {1, 2}, {2}, {0, 1, 2}, {1}, {0, 2}, {0, 1}, {2})
    scores, labels = plain_fit(features, candidates, queries, k=3, lam=0.5, mu=2, gamma=0.1, rounds=rounds)
    settings = {"neighbours": 3, "reconstruction": 0.5, "smoothness": 2, "regularisation": 0.1, "iterations": rounds}
    method = fitted(PLAGGD, features, candidates, **settings)
    assert_allclose(method.scores(queries), scores, atol=2e-4)
    assert (method.recovered_labels() == labels).all()


@pytest.mark.parametrize(
    ("neighbours", "weights"),
    [([-1, 3], [0.75, 0.25]), ([1, 3], [1, 0]), ([0, 0], [0.5, 0.5]), ([0, 0, 2], [0.5, 0.5, 0])],
    ids=["between", "beyond", "twins", "twins and another"],
)
def test_the_weights_that_rebuild_zero(neighbours, weights):
    points = np.array([0.0, *neighbours])[:, None]
    indices = np.tile(np.arange(1, len(points)), (len(points), 1))
    assert_allclose(convex_weights(difference_grams(points, indices))[0], weights, atol=1e-6)


def test_it_counts_the_memory_of_many_neighbours(monkeypatch, blobs, fitted):
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**7)
    features, candidates, _ = blobs()
    fitted(PLAGGD, features, candidates, iterations=1)
    with pytest.raises(NotApplicable, match="memory"):
        fitted(PLAGGD, features, candidates, neighbours=100)
