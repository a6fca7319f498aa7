import sys

import numpy as np
import pandas as pd
import pytest
from equations import assert_same_centres, blobs, kl_tfcm

from fuzzsweep.algorithms import FCM, KLTFCM, KLTMEC, Source
from fuzzsweep.algorithms.sharing import Intermediates, read_only, shared


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("form", ["crisp", "flexible"])
@pytest.mark.parametrize("offset", [0, 10_000])
@pytest.mark.parametrize("fuzzifiers", [{"m": 29 / 27}, {"m": 2}, {"m": 1.6, "m1": 1.3, "m2": 2.4}])
def test_all_stages_follow_the_equations(dtype, form, offset, fuzzifiers):
    X, _, centres = blobs(n=3000, d=6, gap=1)
    X = (X + offset).astype(dtype)
    start, source = centres + 0.3 + offset, blobs(n=6, d=6, k=6, gap=1)[0] + offset
    settings = {"form": form, "beta": 200, "lam": 50} | fuzzifiers
    ours = KLTFCM(4, init=start, max_iter=20, tol=0, **settings).fit(X, source=source)
    settings = {"m1": settings["m"], "m2": settings["m"]} | settings
    final, raw, degrees = kl_tfcm(X.astype(float), start, source, passes=20, **settings)
    assert_same_centres(ours.cluster_centers_, final, X)
    assert_same_centres(ours.raw_centers_, raw, X)
    np.testing.assert_allclose(ours.matching_, degrees, atol=1e-4)
    for history in (ours.matching_history_, ours.objective_history_):
        assert len(history) == 20
        assert (np.diff(history) <= 1e-6 * history[0]).all()


@pytest.mark.filterwarnings("ignore:Collapsed")
@pytest.mark.parametrize("model", [KLTFCM, KLTMEC])
@pytest.mark.parametrize("start", ["k-means++", "random", "with an empty cluster"])
def test_stage_three_is_the_same_in_one_kernel_as_in_the_general_loop(model, start, monkeypatch):
    X, _, centres = blobs(n=9000, d=6, gap=1)
    init = np.vstack([centres[:3], np.full(6, 1e9)]) if "empty" in start else start
    settings = {"init": init, "beta": 0 if "empty" in start else 500, "random_state": 0}

    def fits():
        return [
            model(4, lam=lam, **settings).fit(X.astype(np.float32), source=centres + 1)
            for lam in (0, 3, 2000)
        ]

    compiled = fits()
    monkeypatch.setattr("fuzzsweep.algorithms.engine.threads._LEAST_WORK", 1)
    for ours, general in zip(compiled, fits(), strict=True):
        assert ours.n_iter_ == general.n_iter_
        np.testing.assert_array_equal(ours.cluster_centers_, general.cluster_centers_)
        np.testing.assert_allclose(ours.objective_history_, general.objective_history_, 1e-12)


def test_stage_one_is_fcm_on_the_source():
    X, source = blobs()[0], blobs(k=6, seed=1)[0]
    ours = KLTFCM(4, random_state=3).fit(X, source=Source(source, n_clusters=6))
    expected = FCM(6, random_state=3).fit(source).cluster_centers_
    np.testing.assert_allclose(ours.source_centers_, expected, atol=1e-12)
    assert ours.matching_.shape == (4, 6)


def test_without_strength_it_is_fcm_and_with_all_of_it_the_references():
    X, _, centres = blobs()
    free = KLTFCM(4, beta=0, lam=0, init=centres, max_iter=5, tol=0).fit(X, source=centres + 1)
    plain = FCM(4, init=centres, max_iter=10, tol=0).fit(X)
    np.testing.assert_array_equal(free.cluster_centers_, plain.cluster_centers_)
    bound = KLTFCM(4, form="crisp", lam=1e15, init=centres).fit(X, source=centres + 1)
    np.testing.assert_allclose(bound.cluster_centers_, centres + 1, atol=1e-9)


def test_a_source_that_does_not_fit_is_named():
    X = blobs()[0]
    with pytest.raises(ValueError, match="source has 2 features, but X has 5"):
        KLTFCM().fit(X, source=np.eye(2))
    with pytest.raises(ValueError, match="9 clusters in the source"):
        KLTFCM().fit(X, source=Source(X[:3], n_clusters=9))
    with pytest.raises(ValueError, match="600 are too many"):
        KLTFCM().fit(X, source=X)
    named = pd.DataFrame(X, columns=list("abcde"))
    with pytest.raises(ValueError, match="has the columns"):
        KLTFCM().fit(named, source=Source(named[list("edcba")]))
    with pytest.warns(UserWarning, match="No source"):
        KLTFCM().fit(X)


def test_sharing_stages_changes_no_result():
    X, source = read_only(blobs(gap=1)[0]), Source(read_only(blobs(k=5, seed=1)[0]), n_clusters=5)
    kept = Intermediates(10**8, sys.getsizeof)
    changes = [
        {},
        {"lam": 50},
        {"beta": 500},
        {"form": "crisp"},
        {"m": 1.5},
        {"m1": 1.5},
        {"m2": 3},
    ]
    changes += [{"max_iter": 3}, {"tol": 0.1}, {"init": "random"}, {"random_state": 1}]
    for change in changes:
        model = KLTFCM(4, random_state=0).set_params(**change)
        alone = model.fit(X, source=source).cluster_centers_
        together, _ = kept.timed(lambda model=model: model.fit(X, source=source).cluster_centers_)
        np.testing.assert_array_equal(together, alone)


def test_shared_work_is_done_once_and_charged_once_to_each_fit():
    clock = [0.0]

    def spend(seconds):
        clock[0] += seconds

    def outer(seconds):
        shared(spend, 100)
        spend(seconds)

    def fit():
        shared(outer, 10)
        shared(spend, 100)
        spend(1)

    kept = Intermediates(10**8, sys.getsizeof, lambda: clock[0])
    assert [kept.timed(fit)[1] for _ in range(3)] == [111, 111, 111]
    assert clock[0] == 113


@pytest.mark.parametrize("m", [1.1, 2])
def test_sources_are_trusted_as_far_as_they_hold_the_clusters(m):
    X, _, centres = blobs(n=2000, d=6, gap=5)
    sources = [centres[:3] + 0.1, centres[:2] + 4, centres[3:] - 0.1]
    model = KLTFCM(4, m=m, beta=500, init=centres, tol=0, max_iter=20).fit(X, source=sources)
    np.testing.assert_allclose(model.source_weights_, [0.75, 0, 0.25], atol=0.01)
    pooled = KLTFCM(4, m=m, beta=500, init=centres).fit(X, source=np.vstack(sources))
    assert pooled.source_weights_.tolist() == [1]
    assert model.matching_[:, 3:5].sum() < 1e-6 * pooled.matching_[:, 3:5].sum()
    assert (np.diff(model.matching_history_) <= 1e-6 * model.matching_history_[0]).all()


def test_a_source_given_twice_shares_its_trust():
    X, _, centres = blobs(gap=5)
    twice = KLTFCM(4, init=centres).fit(X, source=[centres + 0.1, centres + 0.1])
    np.testing.assert_allclose(twice.source_weights_, [0.5, 0.5])
