from dataclasses import dataclass

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from equations import blobs, fcm, memberships, squared_distances
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_sample_weight_equivalence_on_dense_data

from fuzzsweep import algorithms
from fuzzsweep.algorithms import FCM, MKTRFCCA, Source
from fuzzsweep.algorithms.cmeans.base import CMeans
from fuzzsweep.algorithms.collapse import CollapseWarning
from fuzzsweep.algorithms.engine.loop import WeightedSums
from fuzzsweep.algorithms.engine.starts import STARTS

TRANSFER = ["KLTFCM", "KLTMEC", "KLTFCQR", "KLTPCM", "TFCM"]
MODELS = ["FCM", "KFCM", "PCM", "PFCM", "MEC", "FCQR", "GustafsonKessel", "RCM", "RFCM", "MKTRFCCA"]
MODELS += TRANSFER
X = blobs(n=300, d=6, k=3, gap=2)[0]
COUNTS = np.random.default_rng(0).integers(0, 5, len(X)) * np.where(X[:, 0] > X[:, 0].mean(), 3, 1)

pytestmark = pytest.mark.filterwarnings("ignore:Collapsed")


def fit(name, samples, sample_weight=None, **params):
    given = {"source": Source(X[::3] + 0.5)} if name in TRANSFER else {}
    model = getattr(algorithms, name)(3, random_state=1, **params)
    return model.fit(samples, sample_weight=sample_weight, **given)


@pytest.mark.parametrize("init", STARTS)
@pytest.mark.parametrize("name", MODELS)
def test_whole_weights_equal_repeated_and_dropped_rows(name, init):
    weighted, repeated = fit(name, X, COUNTS, init=init), fit(name, X.repeat(COUNTS, 0), init=init)
    np.testing.assert_allclose(weighted.objective_history_, repeated.objective_history_, 1e-8)
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-8)
    expected = repeated.membership_
    np.testing.assert_allclose(weighted.membership_.repeat(COUNTS, 0), expected, atol=1e-8)
    np.testing.assert_array_equal(weighted.labels_.repeat(COUNTS), repeated.labels_)
    assert weighted.collapsed_ == repeated.collapsed_


@pytest.mark.filterwarnings("ignore:No source")
@pytest.mark.parametrize("name", sorted(set(MODELS) - {"TFCM", "GustafsonKessel"}))
def test_scikit_learns_check_from_a_start_that_ignores_the_order(name):
    # TFCM cannot predict, and 15 samples in 30 dimensions do not settle an ellipsoid's shape.
    check_sample_weight_equivalence_on_dense_data(name, getattr(algorithms, name)(init="histogram"))


@pytest.mark.parametrize("name", MODELS)
def test_a_distant_row_without_weight_changes_nothing_and_gets_a_label(name):
    samples = X.astype(np.float32)
    with_outlier = np.vstack([np.full((1, 6), 1e30, np.float32), samples])
    model = fit(name, with_outlier, np.arange(len(with_outlier)) > 0, max_iter=5)
    expected = fit(name, samples, max_iter=5)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-3)
    assert np.isfinite(model.membership_).all()
    assert model.membership_.dtype == np.float32
    assert len(model.labels_) == len(with_outlier)


@given(seed=st.integers(0, 1000), scale=st.sampled_from([1e-40, 1e-3, 1, 1e9, 1e40]))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fractional_weights_of_any_scale_follow_the_equations(dtype, seed, scale):
    weights, centres = np.random.default_rng(seed).random(len(X)) ** 3, X[:3] + 0.1
    model = FCM(3, init=centres, max_iter=3, tol=0)
    model.fit(X.astype(dtype), sample_weight=weights * scale)
    assert model.m_ == 5 / 3
    for _ in range(3):
        shares = memberships(X, centres, 5 / 3) ** (5 / 3) * weights[:, None]
        centres = shares.T @ X / shares.sum(axis=0)[:, None]
    np.testing.assert_allclose(model.cluster_centers_, centres, atol=1e-4)


@pytest.mark.parametrize("init", STARTS)
@pytest.mark.parametrize("scale", [1e-6, 1e30])
def test_no_start_is_drawn_from_rows_without_weight(init, scale):
    samples = np.random.default_rng(0).normal(np.repeat([0, 20, 500], 100))[:, None]
    model = FCM(2, init=init, random_state=0)
    model.fit(samples, sample_weight=np.repeat([1.5, 0.7, 0], 100) * scale)
    np.testing.assert_allclose(np.sort(model.cluster_centers_[:, 0]), [0, 20], atol=0.3)


def test_one_row_with_all_the_weight_is_a_collapse_as_its_repeats_are():
    with pytest.warns(CollapseWarning):
        model = FCM(2, random_state=0).fit(X, sample_weight=5 * (np.arange(len(X)) == 7))
    np.testing.assert_array_equal(model.cluster_centers_, X[[7, 7]])


def test_weights_arrive_in_any_form_and_through_a_pipeline():
    expected = FCM(3, random_state=0).fit(X, sample_weight=COUNTS).labels_
    for weights in (COUNTS.tolist(), pd.Series(COUNTS), COUNTS.astype(np.float32)):
        assert (FCM(3, random_state=0).fit_predict(X, sample_weight=weights) == expected).all()
    pipeline = make_pipeline(FunctionTransformer(), FCM(3, random_state=0))
    assert (pipeline.fit_predict(X, fcm__sample_weight=COUNTS) == expected).all()
    once, twice = (FCM(3, init=X[:3]).fit(X, sample_weight=weight) for weight in (None, 2))
    np.testing.assert_allclose(twice.objective_history_, 2 * once.objective_history_)


def test_a_view_that_is_a_function_follows_the_weights():
    params = {"views": [lambda X, centres: squared_distances(X, centres) ** 0.5], "random_state": 0}
    weighted = MKTRFCCA(3, **params).fit(X, sample_weight=COUNTS)
    repeated = MKTRFCCA(3, **params).fit(X.repeat(COUNTS, 0))
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1], r"shape \(3,\), not \(2,\)"),
        (np.ones((3, 1)), r"shape \(3,\), not \(3, 1\)"),
        ([1, -1, 1], "negative for sample 1"),
        ([1, np.nan, 1], "not finite for sample 1"),
        ([1, None, 1], "not finite for sample 1"),
        ([1, np.inf, 1], "not finite for sample 1"),
        (["a", "b", "c"], "must hold numbers"),
        ([0, 0, 0], "zero for all"),
        ([1e300, 1, 1], "rescale"),
        ([0, 1, 0], "2 clusters in the rows of X that have weight"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        FCM(2).fit(np.eye(3), sample_weight=weights)


def test_a_dask_array_takes_no_weights():
    with pytest.raises(ValueError, match="sample_weight needs X in memory"):
        FCM(2).fit(da.eye(3), sample_weight=[1, 1, 1])


def test_a_model_with_a_step_in_plain_numpy_gets_weights_from_the_base():
    @dataclass
    class Plain(CMeans):
        def _fit(self, tiles, dtype):
            rows = tiles.rows()

            def step(centres):
                weights = memberships(rows, centres, 2).T ** 2 * tiles.weights
                return WeightedSums.of(weights @ rows, weights.sum(axis=1), 0)

            centres = self._descend(tiles, step, self._start(tiles, self.init, 2))
            u = memberships(rows, centres, 2)
            return self._keep(tiles, centres, (u, u.argmax(axis=1)), dtype)

    model = Plain(3, init=X[:3] + 0.1, max_iter=4, tol=0).fit(X, sample_weight=COUNTS)
    np.testing.assert_allclose(model.cluster_centers_, fcm(X.repeat(COUNTS, 0), X[:3] + 0.1, 2, 4))
