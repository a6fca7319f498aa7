import numpy as np
import pandas as pd
import pytest
import skfuzzy
from equations import assert_same_centres, blobs, fcm, memberships, squared_distances
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from fuzzsweep.algorithms import FCM
from fuzzsweep.algorithms.collapse import CollapseWarning

both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@both_precisions
@pytest.mark.parametrize("m", [1.02, 29 / 27, 1.3, 1.5, 2, 2.5, 3])
@pytest.mark.parametrize("offset", [0, 10_000])
def test_centres_follow_the_equations_and_scikit_fuzzy(dtype, m, offset):
    X, _, centres = blobs(n=5000)
    spread = X.std()
    X, start = (X / spread + offset).astype(dtype), (centres + 1) / spread + offset
    exact = X.astype(float)
    ours = FCM(4, m=m, init=start, max_iter=30, tol=0).fit(X)
    assert ours.n_iter_ == 30
    assert_same_centres(ours.cluster_centers_, fcm(exact, start, m, 30), X)
    peer = skfuzzy.cmeans(exact.T, 4, m, 0, 30, init=memberships(exact, start, m).T)[0]
    assert_same_centres(ours.cluster_centers_, peer, X)


@both_precisions
@given(n=st.integers(9, 700), d=st.integers(1, 40), k=st.integers(1, 9), m=st.floats(1.05, 80))
def test_one_pass_follows_the_equations_at_any_shape(dtype, n, d, k, m):
    X, _, start = blobs(n, d, k, seed=n)
    X = X.astype(dtype)
    exact = X.astype(float)
    ours = FCM(k, m=m, init=start, max_iter=1).fit(X)
    centres = fcm(exact, start, m, 1)
    assert_same_centres(ours.cluster_centers_, centres, X)
    objective = (memberships(exact, start, m) ** m * squared_distances(exact, start)).sum()
    assert ours.objective_history_[0] == pytest.approx(
        objective, rel=1e-4 if X.itemsize == 4 else 1e-10
    )
    np.testing.assert_allclose(ours.membership_.sum(axis=1), 1, rtol=1e-5)


@both_precisions
def test_memberships_labels_and_predictions_agree(dtype):
    X = blobs()[0].astype(dtype)
    model = FCM(4, m=1.7, random_state=0).fit(X)
    assert model.membership_.dtype == dtype
    expected = memberships(X.astype(float), model.cluster_centers_.astype(float), 1.7)
    np.testing.assert_allclose(model.membership_, expected, atol=1e-5)
    np.testing.assert_array_equal(model.labels_, expected.argmax(axis=1))
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(model.predict_membership(X[:7]), model.membership_[:7])


def test_the_objective_falls_until_it_settles():
    history = FCM(4, random_state=0).fit(blobs(gap=1)[0]).objective_history_
    drops = -np.diff(history) / history[:-1]
    assert (drops[:-1] > 1e-6).all()
    assert 0 <= drops[-1] <= 1e-6


@pytest.mark.parametrize(
    ("d", "m"), [(1, 2), (2, 2), (3, 2), (4, 2), (5, 2), (6, 5 / 3), (30, 29 / 27)]
)
def test_the_default_fuzzifier_is_the_papers_rule_up_to_two(d, m):
    assert FCM(2, random_state=0).fit(blobs(d=d)[0]).m_ == m


@both_precisions
@pytest.mark.parametrize("m", [29 / 27, 2, 9])
def test_centres_on_a_sample_share_it_equally(dtype, m):
    X = np.array([[0], [0], [4]], dtype)
    with pytest.warns(CollapseWarning):
        model = FCM(3, m=m, init=X, max_iter=2).fit(X)
    np.testing.assert_allclose(
        model.membership_, [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]], atol=1e-7
    )


def test_a_distant_start_is_drawn_in_although_float32_weights_underflow():
    X, _, start = blobs()
    start[0] += 1000
    X = X.astype(np.float32)
    ours = FCM(4, m=29 / 27, init=start, max_iter=5, tol=0).fit(X)
    assert_same_centres(ours.cluster_centers_, fcm(X.astype(float), start, 29 / 27, 5), X)


@pytest.mark.parametrize("scale", [1e-30, 1e-9, 1e9, 1e30])
def test_units_do_not_matter(scale):
    X = blobs()[0].astype(np.float32)
    scaled = FCM(4, random_state=0).fit(X * np.float32(scale))
    assert adjusted_rand_score(scaled.labels_, FCM(4, random_state=0).fit(X).labels_) == 1


def test_random_memberships_do_not_stop_on_the_plateau_around_the_grand_mean():
    X, truth, _ = blobs(n=200_000, d=3, k=2, gap=20)
    model = FCM(2, init="random", tol=1e-3, random_state=0).fit(X)
    assert adjusted_rand_score(model.labels_, truth) > 0.9


def test_kmeans_plus_plus_finds_small_distant_clusters():
    X = np.vstack([np.random.default_rng(0).normal(size=(5000, 2)), [[900, 0]] * 2, [[0, 900]] * 2])
    for seed in range(10):
        labels = FCM(3, random_state=seed).fit(X).labels_
        assert sorted(np.bincount(labels)) == [2, 2, 5000]


def test_collapse_is_reported_but_tight_neighbours_are_not():
    with pytest.warns(CollapseWarning):
        assert FCM(3, m=2, random_state=0).fit(blobs(d=30, gap=0.1)[0]).collapsed_
    X = np.repeat([0.0, 1.0, 1000.0], 50)[:, None] + np.linspace(0, 0.01, 150)[:, None]
    assert not FCM(3, random_state=0).fit(X).collapsed_


def test_threads_change_no_bit(monkeypatch):
    X = blobs(n=300_000, d=3)[0].astype(np.float32)
    fits = []
    for threads in (1, 2, 5):
        monkeypatch.setattr("fuzzsweep.algorithms.engine.threads.thread_count", lambda n=threads: n)
        fits.append(FCM(4, max_iter=5, random_state=0).fit(X))
    for other in fits[1:]:
        np.testing.assert_array_equal(other.objective_history_, fits[0].objective_history_)
        np.testing.assert_array_equal(other.membership_, fits[0].membership_)


@pytest.mark.parametrize("form", [np.asfortranarray, pd.DataFrame, np.ndarray.tolist, np.uint8])
def test_the_form_of_the_input_does_not_matter(form):
    X = np.random.default_rng(0).integers(0, 256, (300, 3)).astype(float)
    expected = FCM(3, random_state=0).fit(X).cluster_centers_
    np.testing.assert_array_equal(FCM(3, random_state=0).fit(form(X)).cluster_centers_, expected)


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({"m": 1}, np.eye(3), "m must be a number above 1"),
        ({"max_iter": 0}, np.eye(3), "max_iter must be"),
        ({"init": "kmeans"}, np.eye(3), "init must be one of"),
        ({"init": np.eye(3)}, np.eye(3), r"shape \(2, 3\)"),
        ({"n_clusters": 4}, np.eye(3), "4 clusters"),
        ({}, np.full((3, 2), np.nan), "NaN"),
        ({}, np.eye(3) * 1e200, "rescale"),
    ],
)
def test_bad_input_is_named(params, X, message):
    with pytest.raises(ValueError, match=message):
        FCM(**params).fit(X)


@pytest.mark.parametrize("init", ["random", "points", "histogram"])
def test_every_named_start_finds_two_clusters(init):
    X = np.random.default_rng(0).normal(size=(200, 2)) + np.repeat([[0], [20]], 100, axis=0)
    labels = FCM(2, init=init, random_state=0).fit(X).labels_
    assert adjusted_rand_score(X[:, 0] > 10, labels) == 1
