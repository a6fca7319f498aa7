import pickle

import dask.array as da
import numpy as np
import pytest
from equations import fcm, memberships
from hypothesis import given
from hypothesis import strategies as st
from skimage import data
from sklearn.exceptions import NotFittedError

import fuzzsweep
from fuzzsweep import algorithms
from fuzzsweep.algorithms import FCM, Source
from fuzzsweep.algorithms.engine import levels
from fuzzsweep.algorithms.engine.levels import LEAST_SAMPLES, Levels
from fuzzsweep.algorithms.engine.starts import STARTS

IMAGE = data.coins()[:181, :203]  # no whole number of runs or tiles
X = IMAGE.reshape(-1, 1)
TRANSFER = ["KLTFCM", "KLTMEC", "KLTFCQR", "KLTPCM", "TFCM", "CombKM"]
FILTERING = ["FRFCM", "EnFCM", "FGFCM", "MKTRFCCA"]
MODELS = ["FCM", "KFCM", "PCM", "PFCM", "MEC", "FCQR", "GustafsonKessel", "RCM", "RFCM"]

pytestmark = pytest.mark.filterwarnings("ignore:Collapsed")


@pytest.fixture
def found(monkeypatch):
    """The number of rows of each `Levels` that is made."""
    sizes, of_rows = [], Levels.of_rows

    def recording(rows, *arguments, **fields):
        sizes.append(len(rows))
        return of_rows(rows, *arguments, **fields)

    monkeypatch.setattr(Levels, "of_rows", recording)
    return sizes


@pytest.mark.parametrize("init", STARTS)
@pytest.mark.parametrize("name", MODELS + TRANSFER + FILTERING)
def test_levels_give_what_the_pixels_give(name, init, found, monkeypatch):
    given = {"source": Source(X[::-1] * 0.9)} if name in TRANSFER else {}
    given |= {"image_shape": IMAGE.shape} if name in FILTERING else {}

    def fit():
        model = getattr(algorithms, name)(3, init=init, max_iter=20, random_state=3)
        return model.fit(X.astype(float), **given)

    by_levels, times = fit(), len(found)
    monkeypatch.setattr(levels, "LEAST_SAMPLES", 2**40)
    by_pixels = fit()
    assert len(found) == times > 0
    attributes = {each for each in dir(by_pixels) if each[-1] == "_" and each[0] != "_"}
    for attribute in attributes:
        ours, expected = (np.asarray(getattr(each, attribute)) for each in (by_levels, by_pixels))
        assert ours.dtype == expected.dtype, attribute
        np.testing.assert_allclose(ours, expected, 1e-7, 1e-7, err_msg=attribute, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_levels_follow_the_equations(dtype, found):
    samples, start = X.astype(dtype) / 255, np.array([[0.1], [0.5], [0.7]])
    model = FCM(3, init=start, max_iter=8, tol=0).fit(samples)
    centres = fcm(X / 255, start, 2, 8)
    assert found == [len(np.unique(X))]
    np.testing.assert_allclose(model.cluster_centers_, centres, 1e-5)
    np.testing.assert_allclose(model.membership_, memberships(X / 255, centres, 2), atol=1e-5)
    np.testing.assert_array_equal(model.membership_, model.predict_membership(samples))
    np.testing.assert_array_equal(model.labels_, model.predict(samples))


@pytest.mark.parametrize(("dtype", "gain"), [(np.uint8, 1), (np.uint16, 257), (np.int16, -100)])
def test_integers_give_what_their_floats_give(dtype, gain, found):
    samples = (X.astype(int) * gain).astype(dtype)
    ours, expected = (FCM(3, random_state=0).fit(each) for each in (samples, samples.astype(float)))
    assert found == [len(np.unique(X))] * 2
    for name in ("cluster_centers_", "membership_", "labels_", "n_features_in_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(expected, name), strict=True)
    with pytest.raises(ValueError, match="m must be"):
        FCM(3, m=1).fit(samples)


def test_a_large_image_is_numbered_by_rising_intensity():
    image = np.tile(data.coins(), (4, 3))[:1201]
    labels = fuzzsweep.segment(image, 5, "fcm")
    centres = FCM(5, random_state=0).fit(image.reshape(-1, 1).astype(np.float32)).cluster_centers_
    nearest = np.abs(np.arange(256) - np.sort(centres, axis=0)).argmin(axis=0)
    assert image.size > 2**20
    np.testing.assert_array_equal(labels, nearest[image])


@given(seed=st.integers(0, 10_000), k=st.integers(1, 9))
def test_the_start_is_that_of_a_dask_array(seed, k):
    starts = [
        FCM(k, max_iter=1, random_state=seed).fit(each).cluster_centers_
        for each in (X, da.from_array(X))
    ]
    np.testing.assert_allclose(*starts)


@given(
    top=st.sampled_from([1, 255, 4095, 65_000, 65_534, 65_535]),
    offset=st.sampled_from([0, -1024, 3.3]),
    scale=st.sampled_from([1, 1 / 255, 255 / 65_535, 1e-9]),
    channels=st.sampled_from([1, 3]),
)
def test_evenly_spaced_values_are_found_on_any_scale(top, offset, scale, channels):
    values = np.random.default_rng(0).permutation(4 << 16) % (top + 1)
    samples = ((values[:, None] + offset) * scale).astype(np.float32).repeat(channels, axis=1)
    tiles = Levels.find(samples, samples.dtype)
    np.testing.assert_array_equal(tiles.counts[tiles.codes], np.bincount(values)[values])
    restored = tiles.expanded(tiles.rows().T).T + tiles.origin
    np.testing.assert_allclose(restored, samples, atol=0.01 * scale, rtol=0)
    assert tiles.n_samples == top + 1


@pytest.mark.parametrize("value", [X[0, 0] + 1e-9, X[-2, 0] + 1e-9, 1e30])
def test_one_value_beside_the_levels_is_never_merged_with_them(value):
    samples = X.astype(float)
    samples[-1] = value
    assert Levels.find(samples, samples.dtype) is None


def test_other_samples_have_no_levels():
    rng = np.random.default_rng(0)
    nearly_grey = X.repeat(3, axis=1).astype(float)
    nearly_grey[-1, 2] += 1
    all_distinct = np.arange(2.0 * LEAST_SAMPLES)[:, None]
    for samples in (rng.random(X.shape), nearly_grey, all_distinct, np.ones(X.shape)):
        assert Levels.find(samples, samples.dtype) is None


def test_fewer_levels_than_clusters_collapse():
    model = FCM(3, random_state=0).fit(X > 100)
    assert model.collapsed_
    assert set(model.cluster_centers_.round(9).ravel()) == {0, 1}


def test_memberships_are_those_of_the_last_fit_whenever_they_are_read():
    samples, model = X.astype(float), FCM(2, random_state=0)
    with pytest.raises(NotFittedError):
        _ = model.membership_
    for rows in (X[:50], X, X[5:], X[:70]):
        np.testing.assert_array_equal(model.fit(rows).membership_, model.predict_membership(rows))
    expected = model.fit(samples).predict_membership(samples)
    samples[:] = 0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).membership_, expected)


@pytest.mark.parametrize(
    ("image", "axes"),
    [
        (IMAGE, None),
        (IMAGE.astype(np.uint16) * 13 + 5, None),
        (np.dstack([IMAGE] * 3), None),
        (np.stack([IMAGE, IMAGE]).astype(np.int16) - 100, "zyx"),
    ],
)
def test_segment_clusters_levels(image, axes, found):
    fuzzsweep.segment(image, 3, "fcm", axes=axes)
    assert found == [len(np.unique(IMAGE))]


def test_a_sweep_finds_a_cases_levels_once(tmp_path, found):
    np.save(tmp_path / "coins.npy", IMAGE)
    dataset = {"name": "d", "kind": "images", "images": str(tmp_path / "coins.npy"), "clusters": 2}
    sweep = {"name": "s", "datasets": [dataset], "algorithms": ["fcm", "mec"], "trials": 2}
    results = fuzzsweep.run(sweep, tmp_path / "run", workers=0, report=False)
    assert len(results.fits) == 4
    assert found == [len(np.unique(IMAGE))]
