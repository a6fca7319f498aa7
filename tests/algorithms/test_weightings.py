"""MEC, FC-QR and PCM, alone and with transfer, against their equations in plain NumPy."""

import numpy as np
import pytest
from equations import assert_same_centres, blobs, memberships, squared_distances
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax, xlogy
from sklearn.cluster import KMeans

from fuzzsweep.algorithms import FCM, FCQR, KLTFCQR, KLTMEC, KLTPCM, MEC, PCM, Source
from fuzzsweep.algorithms.collapse import CollapseWarning
from fuzzsweep.algorithms.engine.tiles import Tiles
from fuzzsweep.algorithms.kernels.weightings import Entropic, Possibilistic, Quadratic

PAIRS = [(MEC, KLTMEC), (FCQR, KLTFCQR), (PCM, KLTPCM)]


def simplex(d, gamma):
    ordered = np.sort(d, axis=1)
    levels = (2 * gamma + ordered.cumsum(axis=1)) / np.arange(1, d.shape[1] + 1)
    level = levels[np.arange(len(d)), (levels > ordered).sum(axis=1) - 1]
    return np.maximum(0, level[:, None] - d) / (2 * gamma)


def rule(model, d):
    """Memberships, weights and the objective."""
    if isinstance(model, PCM):
        m, eta = model.m_, model.eta_
        u = 1 / (1 + (d / eta) ** (1 / (m - 1)))
        return u, u**m, (u**m * d + eta * (1 - u) ** m).sum()
    gamma = model.gamma_
    u = softmax(-d / gamma, axis=1) if isinstance(model, MEC) else simplex(d, gamma)
    return u, u, (u * d + gamma * (xlogy(u, u) if isinstance(model, MEC) else u**2)).sum()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "model",
    [MEC(), MEC(gamma=3), FCQR(), FCQR(gamma=6), PCM(m=2), PCM(m=29 / 27), PCM(m=1.7)],
    ids=repr,
)
def test_each_model_follows_its_equations(model, dtype):
    X, _, centres = blobs(n=3000, d=6, gap=1.5)
    X, V = (X + 100).astype(dtype), centres + 100.3
    model.set_params(n_clusters=4, init=V, max_iter=10, tol=0).fit(X)
    objectives = []
    for _ in range(10):
        _, w, objective = rule(model, squared_distances(X, V))
        V = w.T @ X / w.sum(axis=0)[:, None]
        objectives.append(objective)
    assert_same_centres(model.cluster_centers_, V, X)
    close = 1e-4 if dtype == np.float32 else 1e-9
    np.testing.assert_allclose(model.objective_history_, objectives, rtol=close)
    np.testing.assert_allclose(
        model.membership_, rule(model, squared_distances(X, V))[0], atol=close
    )


def memberships_at(weighting, costs):
    origin = Tiles.of(np.zeros((1, 1)))
    return origin.partition(weighting, np.sqrt(costs, dtype=float)[:, None])[0][0]


def test_worked_examples():
    assert memberships_at(Entropic(2.0), [1, 2, 4]) == pytest.approx(
        [0.5465, 0.3315, 0.1220], abs=1e-4
    )
    assert memberships_at(Quadratic(1.0), [1, 2, 4]) == pytest.approx([0.75, 0.25, 0])
    at_eta = Possibilistic(1.4, np.array([1.0, 4, 9]).tobytes())
    assert memberships_at(at_eta, [1, 4, 0]) == pytest.approx([0.5, 0.5, 1])


@given(st.lists(st.floats(0, 10), min_size=1, max_size=12), st.floats(0.01, 50))
def test_fcqr_is_the_exact_projection(costs, gamma):
    expected = simplex(np.array([costs]), gamma)[0]
    np.testing.assert_allclose(memberships_at(Quadratic(gamma), costs), expected, atol=1e-10)


@pytest.mark.parametrize(("model", "share"), [(MEC, 0.1), (FCQR, 0.25)])
def test_gamma_defaults_to_a_share_of_the_margin_and_at_zero_gives_kmeans(model, share):
    X, _, centres = blobs(gap=1)
    ordered = np.sort(squared_distances(X, centres), axis=1)
    margin = np.median(ordered[:, 1] - ordered[:, 0])
    assert model(4, init=centres).fit(X).gamma_ == pytest.approx(share * margin)
    expected = KMeans(4, init=centres, tol=0).fit(X).cluster_centers_
    for samples in (X, X.astype(np.float32)):
        hard = model(4, init=centres, gamma=1e-60, max_iter=60, tol=0).fit(samples)
        assert_same_centres(hard.cluster_centers_, expected, samples)
    with pytest.raises(ValueError, match="gamma must be a number above 0"):
        model(gamma=0).fit(X)


def test_mec_stops_although_its_objective_is_near_zero():
    X, _, centres = blobs(gap=1)
    model = MEC(4, init=centres, gamma=4).fit(X)
    changes = np.abs(np.diff(model.objective_history_)) / (len(X) * X.var(axis=0).sum())
    assert changes[-1] <= 1e-6 < changes[-2]


def test_pcm_takes_its_start_and_eta_from_fcm_and_labels_by_relative_distance():
    X = blobs(gap=1.5)[0]
    V = FCM(4, m=1.05, random_state=0).fit(X).cluster_centers_
    w, d = memberships(X, V, 1.05) ** 1.05, squared_distances(X, V)
    model = PCM(4, m=1.05, kappa=2, random_state=0).fit(X)
    np.testing.assert_allclose(model.eta_, 2 * (w * d).sum(axis=0) / w.sum(axis=0))
    far = np.vstack([X, 1e9 * X])  # where every membership underflows
    relative = squared_distances(far, model.cluster_centers_) / model.eta_
    np.testing.assert_array_equal(model.predict(far), relative.argmin(axis=1))


def test_centres_that_run_together_are_reported():
    X = blobs(k=2, gap=5)[0]
    X[1::2] = X[::2].mean(axis=0) + 0.3 * (X[1::2] - X[1::2].mean(axis=0))
    largest = np.linalg.eigvalsh(np.cov(X.T))[-1]
    for model in (PCM(2, m=2), MEC(2, gamma=3 * largest), FCQR(2, gamma=3 * largest)):
        with pytest.warns(CollapseWarning):
            assert model.set_params(random_state=0).fit(X).collapsed_


@pytest.mark.parametrize(("base", "transfer"), PAIRS)
def test_transfer_follows_the_three_stages(base, transfer):
    X, _, V = blobs(gap=1.5)
    prototypes = blobs(n=6, k=6, gap=1.5)[0]
    model = transfer(4, init=V, beta=40, lam=30, m2=1.5, max_iter=8, tol=0).fit(
        X, source=prototypes
    )
    for _ in range(8):
        w, q = rule(model, squared_distances(X, V))[1], 40 * memberships(V, prototypes, 1.5) ** 1.5
        V = (w.T @ X + q @ prototypes) / (w.sum(axis=0) + q.sum(axis=1))[:, None]
    references = memberships(V, prototypes, 1.5) @ prototypes
    for _ in range(8):
        w = rule(model, squared_distances(X, V))[1]
        V = (w.T @ X + 30 * references) / (w.sum(axis=0) + 30)[:, None]
    assert_same_centres(model.cluster_centers_, V, X)
    for history in (model.matching_history_, model.objective_history_):
        assert (np.diff(history) <= 1e-9 * abs(history[0])).all()


@pytest.mark.parametrize(("base", "transfer"), PAIRS)
def test_transfer_spans_the_base_model_to_the_references(base, transfer):
    X, source = blobs()[0], Source(2 * blobs(k=5, seed=1)[0], n_clusters=5)
    free = transfer(4, beta=0, lam=0, max_iter=5, tol=0, random_state=0).fit(X, source=source)
    plain = base(4, max_iter=10, tol=0, random_state=0).fit(X)
    np.testing.assert_array_equal(free.cluster_centers_, plain.cluster_centers_)
    alone = base(5, max_iter=5, tol=0, random_state=0).fit(source.X)
    np.testing.assert_allclose(free.source_centers_, alone.cluster_centers_)
    bound = transfer(4, lam=1e15, random_state=0).fit(X, source=source)
    np.testing.assert_allclose(bound.cluster_centers_, bound.references_, atol=1e-9)
