"""The c-means models on Dask arrays."""

import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client
from sklearn.datasets import make_blobs

from fuzzsweep.algorithms import FCM, FCQR, KFCM, MEC, PCM, PFCM
from fuzzsweep.algorithms.engine.chunks import ALIGNMENT, Chunks
from fuzzsweep.algorithms.kernels.cmeans import BLOCK
from fuzzsweep.algorithms.kernels.lanes import TILE_BYTES

X = make_blobs(30_001, 4, centers=5, cluster_std=3, random_state=0)[0] * 100 + 5000


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr("fuzzsweep.algorithms.engine.chunks._CHUNK", 8 * ALIGNMENT)
    monkeypatch.setattr("fuzzsweep.algorithms.engine.chunks._PIECE", 1)


def assert_as_in_memory(X, lazy, n_clusters=5, model=FCM, **params):
    params = {"random_state": 3, "max_iter": 6} | params
    ours, expected = (model(n_clusters, **params).fit(each) for each in (lazy, X))
    assert ours.cluster_centers_.dtype == expected.cluster_centers_.dtype
    np.testing.assert_allclose(ours.cluster_centers_, expected.cluster_centers_, 2e-7)
    np.testing.assert_allclose(ours.objective_history_, expected.objective_history_, 1e-6)
    assert ours.collapsed_ == expected.collapsed_
    for labels in (ours.labels_, ours.predict(lazy), expected.predict(lazy)):
        assert isinstance(labels, da.Array)
        np.testing.assert_array_equal(labels.compute(), expected.labels_, strict=True)
    for memberships in (ours.membership_, ours.predict_membership(lazy)):
        np.testing.assert_allclose(memberships.compute(), expected.membership_, atol=1e-6)


def test_chunks_start_where_blocks_do():
    assert ALIGNMENT % (BLOCK * TILE_BYTES // 4) == 0


@pytest.mark.parametrize("init", ["k-means++", "random", "points", X[:5] + 1])
@pytest.mark.parametrize("dtype", ["f4", "u2"])
def test_every_start_gives_the_centres_of_memory(init, dtype):
    samples = X.astype(dtype)
    assert_as_in_memory(samples, da.from_array(samples, (7001, 3)), init=init)


@pytest.mark.parametrize("dtype", ["f8", "f2", ">u2"])
def test_any_type_and_chunks_of_unknown_size(dtype):
    samples = X.astype(dtype)
    lazy = da.from_array(samples, (5000, 4))
    assert_as_in_memory(samples[10_000:], lazy[da.arange(len(X), chunks=5000) >= 10_000])


@pytest.mark.parametrize("init", ["k-means++", "points"])
def test_few_distinct_samples(init):
    samples = np.zeros((20_000, 4), np.float32)
    assert_as_in_memory(samples, da.from_array(samples), 2, init=init)
    samples[[9000, 19_999]] = [[1], [5]]
    assert_as_in_memory(samples, da.from_array(samples), 3, init=init)


@pytest.mark.parametrize("model", [KFCM, PCM, PFCM, MEC, FCQR])
@pytest.mark.filterwarnings("ignore:Collapsed")
def test_the_other_models_give_the_centres_of_memory(model):
    samples = X[:12_000].astype(np.float32)
    assert_as_in_memory(samples, da.from_array(samples, (ALIGNMENT, 4)), 3, model)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("count", [1, 2, 999, 1000])
def test_the_median_of_chunks_is_exact(dtype, count):
    spread = np.random.default_rng(count).lognormal(0, 9, count).astype(dtype)
    for values in (spread, spread.round(), 1 + spread / spread.max() / 1000, spread + np.inf):
        assert Chunks.of(da.zeros((1, 1))).median(da.from_array(values, 300)) == np.median(values)


def test_weights_that_underflow_in_float32():
    samples, start = X.astype(np.float32), np.vstack([X[:4], X[0] + 1e5])
    assert_as_in_memory(samples, da.from_array(samples), init=start, m=1.1, max_iter=1)


def test_on_a_cluster_of_processes():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=2, **local):
        assert_as_in_memory(X, da.from_array(X, (ALIGNMENT, 4)).persist(), max_iter=2)


def test_passes_are_counted_and_memory_is_bounded():
    reads, chunks = [], 100

    def read(block_id):
        reads.append(block_id)
        return np.random.default_rng(block_id[0]).random((2 * ALIGNMENT, 4))

    lazy = da.map_blocks(read, chunks=((2 * ALIGNMENT,) * chunks, (4,)), meta=X[:0])
    model = FCM(3, max_iter=2, tol=0, random_state=0)
    with dask.config.set(scheduler="synchronous"):
        model.fit(lazy[:100])  # loads the kernels
        reads.clear()
        tracemalloc.start()
        model.fit(lazy).predict(lazy)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert len(reads) // chunks == 1 + 3 + 2  # the moments, each centre's start, each update
    assert peak < lazy.nbytes / 5


@pytest.mark.parametrize(
    ("samples", "params", "message"),
    [
        (np.vstack([X, [0, 0, np.nan, 0]]), {}, "NaN"),
        (X[:, 0], {}, r"real numbers \(N, D\)"),
        (X[:0], {}, "no rows"),
        (X[:1], {}, "Cannot find 2 clusters"),
        (X, {"m": 1}, "m must be"),
        (X, {"init": "histogram"}, "use another start"),
    ],
)
def test_bad_input_is_refused(samples, params, message):
    with pytest.raises(ValueError, match=message):
        FCM(**params).fit(da.from_array(samples))


def test_predict_refuses_other_features_at_once():
    with pytest.raises(ValueError, match="3 features"):
        FCM().fit(X).predict(da.from_array(X[:, :3]))
