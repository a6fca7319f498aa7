"""The MKT-RFCCA paper's methods on degenerate inputs, within a sweep, and on its tables."""

import inspect
import sys

import numpy as np
import pytest
from rough_equations import two_regions
from scipy.io import arff, loadmat

from fuzzsweep import algorithms
from fuzzsweep.algorithms import FCM, MKTRFCCA
from fuzzsweep.algorithms.scoring.metrics import score
from fuzzsweep.algorithms.sharing import Intermediates, read_only

ON_IMAGES = ["MKTRFCCA", "FCMSICM", "SRFCM", "FRFCM", "FCMS", "FLICM"]
NAMES = [*ON_IMAGES, "RCM", "RFCM", "TFCM", "MVMC"]
SHAPE = (10, 12)
NOISY = two_regions(SHAPE, noise=20)[0]
DEGENERATE = {
    "flat": np.full((120, 3), 77.0),
    "black": np.zeros((120, 1)),
    "two colours": two_regions(SHAPE)[0],
    "singular covariance": NOISY[:, [0, 0, 0]],
    "constant channel": NOISY * [1, 1, 0],
    "one odd pixel": np.pad([[255.0, 0, 0]], [(50, 69), (0, 0)]),
    "signed": NOISY - 128,
    "30 small features": np.tile(NOISY, 10) * 1e-6,
}


def fit(name, X, shape=SHAPE, n_clusters=3):
    model = getattr(algorithms, name)(n_clusters, random_state=0)
    if "image_shape" in inspect.signature(model.fit).parameters:
        return model.fit(X, image_shape=shape)
    return model.fit(X)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:MVMC left")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", DEGENERATE)
@pytest.mark.parametrize("name", NAMES)
def test_degenerate_inputs_give_defined_results(name, case, dtype):
    ours = fit(name, DEGENERATE[case].astype(dtype))
    assert set(ours.labels_) <= {0, 1, 2}
    assert np.isfinite(ours.cluster_centers_).all()
    if name != "MVMC":
        assert np.isfinite(ours.objective_history_).all()
        np.testing.assert_allclose(ours.membership_.sum(axis=1), 1, 1e-5)
    if case in ("flat", "black"):
        assert ours.collapsed_
        assert len(set(ours.labels_)) == 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", NAMES)
def test_one_pixel(name):
    assert fit(name, NOISY[:1], (1, 1), 1).labels_.tolist() == [0]


@pytest.mark.parametrize("shape", [(10, 11), (120,), (10, 12, 3), (-10, -12), (10.0, 12), 120])
@pytest.mark.parametrize("name", ["MKTRFCCA", "FLICM"])
def test_a_wrong_shape_is_refused(name, shape):
    with pytest.raises(ValueError, match=r"image_shape must be .* of 120 pixels"):
        fit(name, NOISY, shape)


@pytest.mark.parametrize("name", NAMES)
def test_sharing_changes_nothing(name):
    X, kept = read_only(NOISY.astype(np.float32)), Intermediates(10**9, sys.getsizeof)
    alone = fit(name, X).cluster_centers_
    for _ in range(2):
        np.testing.assert_array_equal(kept.timed(lambda: fit(name, X))[0].cluster_centers_, alone)


@pytest.mark.parametrize("name", ["MKTRFCCA", "FLICM", "FCMSICM"])
def test_threads_change_nothing(name, monkeypatch):
    X, results = two_regions((100, 150), noise=40)[0].astype(np.float32), []
    monkeypatch.setattr("fuzzsweep.algorithms.engine.threads._LEAST_WORK", 1)
    for threads in (1, 3):
        monkeypatch.setattr("fuzzsweep.algorithms.engine.threads.thread_count", lambda n=threads: n)
        results.append(fit(name, X, (100, 150)).membership_)
    np.testing.assert_array_equal(*results)


def table(path):
    """Features scaled to 0-1, classes and their number."""
    if path.suffix == ".mat":
        rows = loadmat(path)["data"]
    elif path.suffix == ".arff":
        rows = np.array(arff.loadarff(path)[0].tolist())
    else:
        rows = np.array([line.split(",") for line in path.read_text().split()])
    X, (names, truth) = rows[:, :-1].astype(float), np.unique(rows[:, -1], return_inverse=True)
    return (X - X.min(axis=0)) / np.ptp(X, axis=0), truth, len(names)


def best_five(model, path, metric, **settings):
    X, truth, k = table(path)
    runs = (model(k, m=2, random_state=seed, **settings).fit(X).labels_ for seed in range(10))
    return np.mean(sorted(score(labels, truth, [metric])[metric] for labels in runs)[5:])


@pytest.mark.parametrize(
    ("file", "ca", "nmi"),
    [
        ("uci/iris.data", 0.8933, 0.7433),
        ("synthetic/square1.arff", 0.9790, 0.9197),
        ("synthetic/Data_9_2.mat", 0.9256, 0.8576),
        ("uci/haberman.data", 0.5196, 0.0024),
    ],
)
def test_fcm_matches_zhao_et_al_to_four_decimals(data, file, ca, nmi):
    assert best_five(FCM, data / file, "ca", tol=1e-10) == pytest.approx(ca, abs=5e-5)
    assert best_five(FCM, data / file, "nmi", tol=1e-10) == pytest.approx(nmi, abs=5e-5)


@pytest.mark.parametrize("init", ["auto", "histogram"])
@pytest.mark.parametrize(
    ("file", "ca"),
    [
        ("uci/iris.data", 0.9133),
        ("synthetic/Sizes5.mat", 0.9510),
        ("synthetic/square1.arff", 0.9810),
        ("synthetic/Data_9_2.mat", 0.9167),
    ],
)
def test_mkt_rfcca_is_near_its_published_accuracy(data, file, ca, init):
    assert best_five(MKTRFCCA, data / file, "ca", init=init) == pytest.approx(ca, abs=0.015)
