"""TSC, LSSMTC and DRCC against dense transcriptions of their update rules."""

import numpy as np
import pytest
from equations import blobs, squared_distances
from numpy.linalg import eigh, norm, pinv
from scipy.linalg import polar
from sklearn.metrics import adjusted_rand_score

from fuzzsweep.algorithms import DRCC, LSSMTC, TSC, Source
from fuzzsweep.algorithms.baselines.factor import Factor
from fuzzsweep.algorithms.baselines.graphs import neighbour_graph
from fuzzsweep.algorithms.baselines.tsc import spectrum
from fuzzsweep.algorithms.engine.lloyd import kmeans_labels

pytestmark = pytest.mark.filterwarnings("ignore:No source")

X, TRUTH, CENTRES = blobs(n=200, d=8, k=3, gap=0.8)
OTHER = CENTRES[TRUTH[:150]] + np.random.default_rng(1).normal(0.3, size=(150, 8))


def graph(X, k):
    d = squared_distances(X, X) + np.diag(np.full(len(X), np.inf))
    W = (d <= np.sort(d, axis=1)[:, [k - 1]]).astype(float)
    return np.maximum(W, W.T)


def balanced(A):
    return A / np.sqrt(np.outer(A.sum(axis=1), A.sum(axis=0)))


def multiplied(F, A, B, W=None):
    pull, push = (0, 0) if W is None else (W @ F, W.sum(axis=1)[:, None] * F)
    gain, loss = pull + A.clip(0) + F @ (-B).clip(0), push + (-A).clip(0) + F @ B.clip(0)
    return F * np.sqrt(gain / loss)


def start(X, k):
    return np.eye(k)[kmeans_labels(X, k, 0)] + 0.2


def test_the_graph_is_symmetric_and_no_sample_is_its_own_neighbour():
    np.testing.assert_array_equal(neighbour_graph(X + 1e7, 5).toarray(), graph(X, 5))
    np.testing.assert_array_equal(neighbour_graph(np.zeros((4, 2)), 9).toarray(), 1 - np.eye(4))


@pytest.mark.parametrize("passes", [1, 2, 25])
def test_tsc_follows_its_equations(passes):
    Ws = [balanced(graph(each, 27)) for each in (X, OTHER)]
    As = [balanced(each - each.min()) for each in (X, OTHER)]
    G = np.linalg.svd(balanced(np.vstack(As)))[2][:3].T
    Fs = [eigh(W)[1][:, :-4:-1] for W in Ws]
    Fs = [F * np.sign(np.diag(F.T @ A @ G)) for F, A in zip(Fs, As, strict=True)]
    objectives = []
    for _ in range(passes):
        objectives.append(0)
        for k, (W, A, F) in enumerate(zip(Ws, As, Fs, strict=True)):
            objectives[-1] += np.trace(F.T @ W @ F) + 3 * np.trace(F.T @ A @ G)
            E = 2 * W @ F + 3 * A @ G
            Fs[k] = polar(F + E / norm(E))[0]
        G = polar(As[0].T @ Fs[0] + As[1].T @ Fs[1])[0]

    ours = TSC(3, max_iter=passes, tol=0).fit(X, source=Source(OTHER))
    np.testing.assert_allclose(ours.objective_history_, objectives)
    np.testing.assert_allclose(ours.embedding_ @ ours.feature_embedding_.T, Fs[0] @ G.T, atol=1e-7)
    for columns in (ours.embedding_, ours.feature_embedding_):
        np.testing.assert_allclose(columns.T @ columns, np.eye(3), atol=1e-12)


def test_tsc_climbs_to_below_its_bound():
    history = TSC(3).fit(X, source=Source(OTHER)).objective_history_
    assert (np.diff(history) >= 0).all()
    assert history[-1] - history[-2] < 1e-5 <= history[-2] - history[-3]
    assert history[-1] <= 2 * 3 * (1 + 3)


@pytest.mark.parametrize("n", [90, 200])
def test_tsc_without_strength_is_spectral_clustering(n):
    vectors = eigh(balanced(graph(X[:n], 27)))[1][:, -3:]
    expected = kmeans_labels(vectors / norm(vectors, axis=1, keepdims=True), 3, 0, 10)
    ours = TSC(3, lam=0, random_state=0).fit(X[:n], source=Source(OTHER))
    assert adjusted_rand_score(ours.labels_, expected) == 1


def test_tsc_finds_every_copy_of_a_repeated_eigenvalue():
    islands = blobs(n=420, k=7, gap=50)[0]
    affinity, vectors, parts = spectrum(islands, 10, 9)
    assert parts == 7
    expected = eigh(affinity.toarray())[0][:-10:-1]
    np.testing.assert_allclose(vectors.T @ affinity @ vectors, np.diag(expected), atol=1e-8)
    with pytest.warns(UserWarning, match="7 components for 3 clusters"):
        assert "7 components" in TSC(3, n_neighbors=10).fit(islands).note_


def test_tsc_refuses_what_it_cannot_embed():
    with pytest.raises(ValueError, match="at least 9 features"):
        TSC(9).fit(X, source=Source(OTHER))
    with pytest.raises(ValueError, match="more samples than its 3 clusters"):
        TSC(3).fit(X, source=Source(OTHER[:3]))
    with pytest.raises(ValueError, match="all the same"):
        TSC(3).fit(X, source=Source(np.ones_like(X)))


@pytest.mark.parametrize("lam", [0, 0.25, 1])
def test_lssmtc_follows_its_equations(lam):
    both = np.vstack([X, OTHER])
    Ps, objectives = np.split(start(both, 3), [len(X)]), []
    for _ in range(15):
        P = np.vstack(Ps)
        W = eigh(both.T @ both - both.T @ P @ pinv(P) @ both)[1][:, :4]
        M = pinv(P) @ both @ W
        objectives.append((1 - lam) * norm(both @ W - P @ M) ** 2)
        for k, data in enumerate((X, OTHER)):
            own = pinv(Ps[k]) @ data
            objectives[-1] += lam * norm(data - Ps[k] @ own) ** 2
            A = lam * data @ own.T + (1 - lam) * data @ W @ M.T
            Ps[k] = multiplied(Ps[k], A, lam * own @ own.T + (1 - lam) * M @ M.T)

    ours = LSSMTC(3, lam=lam, n_components=4, max_iter=15, tol=0, random_state=0)
    ours.fit(X, source=Source(OTHER))
    np.testing.assert_allclose(ours.coefficients_, Ps[0], atol=1e-8)
    np.testing.assert_allclose(ours.objective_history_, objectives)
    np.testing.assert_allclose(ours.components_ @ ours.components_.T, np.eye(4), atol=1e-12)
    assert (np.diff(ours.objective_history_) <= 0).all()
    assert ours.coefficients_.min() >= 0


def test_lssmtc_with_no_shared_term_is_semi_nmf_of_the_target():
    P = start(np.vstack([X, OTHER]), 3)[: len(X)]
    for _ in range(15):
        M = pinv(P) @ X
        P = multiplied(P, X @ M.T, M @ M.T)
    ours = LSSMTC(3, lam=1, max_iter=15, tol=0, random_state=0).fit(X, source=Source(OTHER))
    np.testing.assert_allclose(ours.coefficients_, P, atol=1e-8)


def test_lssmtc_ignores_constant_features_and_the_unit_of_measurement():
    def fitted(change):
        model = LSSMTC(3, n_components=2, max_iter=20, random_state=0)
        return model.fit(change(X), source=Source(change(OTHER))).coefficients_

    expected = fitted(np.asarray)
    np.testing.assert_allclose(fitted(lambda A: np.insert(A, 2, 5, axis=1)), expected, atol=1e-8)
    np.testing.assert_allclose(fitted(lambda A: 1e-8 * A), expected, atol=1e-8)
    with pytest.raises(ValueError, match="n_components=100 needs at least 100 features"):
        LSSMTC(n_components=100).fit(X)


def test_drcc_follows_its_equations():
    F, G, objectives = start(X, 3), start(X.T, 3), []
    WF, WG = 2 * graph(X, 5), 7 * graph(X.T, 5)
    for _ in range(15):
        S = pinv(F) @ X @ pinv(G).T
        penalties = (
            np.trace(A.T @ (np.diag(W.sum(axis=1)) - W) @ A) for A, W in [(F, WF), (G, WG)]
        )
        objectives.append(norm(X - F @ S @ G.T) ** 2 + sum(penalties))
        F = multiplied(F, X @ G @ S.T, S @ G.T @ G @ S.T, WF)
        F, S = F / norm(F, axis=0), S * norm(F, axis=0)[:, None]
        G = multiplied(G, X.T @ F @ S, S.T @ F.T @ F @ S, WG)
        G, S = G / norm(G, axis=0), S * norm(G, axis=0)

    ours = DRCC(3, lam=2, mu=7, max_iter=15, random_state=0).fit(X)
    for found, expected in zip(ours.factors_, (F, S, G), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-8)
    np.testing.assert_allclose(ours.objective_history_, objectives)
    for factor in ours.factors_[::2]:
        np.testing.assert_allclose(norm(factor, axis=0), 1)
        assert factor.min() >= 0


def test_drcc_never_rises_without_its_rescaling(monkeypatch):
    monkeypatch.setattr(Factor, "normalise", lambda self: np.ones(3))
    monkeypatch.setattr(np.linalg, "norm", lambda G, axis: np.ones(3))
    model = DRCC(3, lam=5, random_state=0).fit(X)
    assert norm(model.factors_[0], axis=0).min() > 1.1
    assert (np.diff(model.objective_history_) <= 0).all()


def test_rescaling_a_factor_keeps_the_product_and_skips_a_zero_column():
    F = start(X, 3) * [1, 0, 5]
    factor = Factor(X, F)
    np.testing.assert_allclose(factor.normalise() * factor.values, F)
    np.testing.assert_allclose(factor.gram.diagonal(), [1, 0, 1])


def test_drccs_graphs_matter_only_through_their_weights():
    def F(**settings):
        return DRCC(3, max_iter=10, random_state=0, **settings).fit(X).factors_[0].tolist()

    assert F(lam=0, n_neighbors=2) == F(lam=0, n_neighbors=6)
    assert F(lam=3) == F(lam=3, mu=3) != F(lam=3, mu=0)
