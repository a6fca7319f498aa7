"""The field's usual rivals against their equations, their limiting cases and known answers."""

import sys

import field_equations as plain
import numpy as np
import pytest
from equations import blobs, squared_distances
from hypothesis import given
from hypothesis import strategies as st
from rough_equations import two_regions
from scipy import ndimage
from skimage import data, morphology
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

from fuzzsweep.algorithms import (
    BCFCM,
    DSFCMN,
    FCM,
    FGFCM,
    KFCM,
    KWFLICM,
    PCM,
    PFCM,
    SFFCM,
    WRFCM,
    EnFCM,
    Grid,
    GustafsonKessel,
)
from fuzzsweep.algorithms.imaging.neighbourhood import Neighbourhood
from fuzzsweep.algorithms.imaging.wide_blur import WideBlur
from fuzzsweep.algorithms.scoring.metrics import score
from fuzzsweep.algorithms.sharing import Intermediates, read_only

LOCAL = {
    EnFCM: (plain.enfcm, {"alpha": 2.5}),
    FGFCM: (plain.fgfcm, {"lambda_g": 1.5}),
    KWFLICM: (plain.kwflicm, {}),
    DSFCMN: (plain.dsfcm_n, {"lam": 0.4}),
    WRFCM: (plain.wrfcm, {"phi": 5, "xi": 0.001}),
    BCFCM: (plain.bcfcm, {"alpha": 0.7, "sigma": 4}),
}
SPATIAL = [*LOCAL, SFFCM]
TABULAR = {
    GustafsonKessel: (plain.gk, {}),
    KFCM: (plain.kfcm, {"sigma": 5}),
    PFCM: (plain.pfcm, {"a": 0.5, "b": 3, "eta": 2.5, "kappa": 1.5}),
}
PICTURE = np.ones((61, 83), bool)  # more than one block of tiles
HOLED = np.random.default_rng(0).random((7, 9, 11)) < 0.85
START = np.array([[60.0, 70], [120, 130], [190, 180]])


def accuracy(labels, truth):
    return score(labels, truth, ["ca"])["ca"]


def assert_agrees(model, centres, objective, U, rtol):
    np.testing.assert_allclose(model.cluster_centers_, centres, rtol, atol=rtol)
    np.testing.assert_allclose(model.objective_history_[-1], objective, rtol)
    np.testing.assert_allclose(model.membership_, U, atol=10 * rtol)
    assert np.mean(model.labels_ != U.argmax(axis=1)) <= rtol


@pytest.mark.parametrize("model", LOCAL)
@pytest.mark.parametrize(
    ("roi", "spacing", "window", "dtype", "m"),
    [
        (PICTURE, None, 3, np.float32, 2),
        (PICTURE, (1, 1.4), 5, np.float64, 1.7),
        (PICTURE[:2], None, 7, np.float64, 2),
        (HOLED, (1.5, 1, 1.2), 3, np.float64, 2),
        (HOLED, (0.5, 0.6, 1.5), 5, np.float64, 2),
    ],
)
def test_a_local_model_follows_its_equations(model, roi, spacing, window, dtype, m):
    X, start = two_regions(roi.shape, 2, noise=35)[0][roi.ravel()].astype(dtype), START
    assert roi.ndim == 2 or (X.min(), X.max()) == (0, 255)  # the equations' black and white
    if model is BCFCM:
        X, start = X + 20, np.log(START)
    equations, params = LOCAL[model]
    ours = model(3, m=m, window=window, init=start, max_iter=4, tol=0, **params)
    ours.fit(X, roi=roi, spacing=spacing)
    expected = equations(X.astype(float), plain.Window(roi, spacing, window), start, 4, m, **params)
    assert_agrees(ours, *expected, 1e-3 if dtype == np.float32 else 1e-6)
    assert ours.cluster_centers_.dtype == ours.membership_.dtype == dtype


@pytest.mark.parametrize("model", [EnFCM, FGFCM])
def test_an_8_bit_grey_picture_is_clustered_by_its_levels(model):
    X, start = two_regions(PICTURE.shape, 1, noise=35)[0].round(), START[:, :1]
    params = {"alpha": np.pi} if model is EnFCM else {}  # no value falls half-way between levels
    ours = model(3, init=start, max_iter=4, tol=0, **params).fit(X, roi=PICTURE)
    expected = LOCAL[model][0](X, plain.Window(PICTURE), start, 4, rounded=True, **params)
    assert_agrees(ours, *expected, 1e-9)
    with pytest.raises(ValueError, match="grey levels in the filtered image is 1"):
        model().fit(np.full_like(X, 90), roi=PICTURE)


def test_fgfcm_takes_a_spatial_scale_only_where_it_counts():
    X, near = two_regions(PICTURE.shape, 2, noise=35)[0], plain.Window(PICTURE, window=5)
    ours = FGFCM(3, lambda_s=0.5, window=5, init=START, max_iter=4, tol=0).fit(X, roi=PICTURE)
    assert_agrees(ours, *plain.fgfcm(X, near, START, 4, lambda_s=0.5), 1e-9)
    ours.set_params(lambda_s=None).fit(X, roi=PICTURE)
    assert_agrees(ours, *plain.fgfcm(X, near, START, 4, lambda_s=3), 1e-9)
    for value in (0.5, 3):
        with pytest.raises(ValueError, match="lambda_s has no effect"):
            ours.set_params(window=3, lambda_s=value).fit(X, roi=PICTURE)


def test_kwflicm_with_the_bandwidth_of_squared_distances():
    X, params = two_regions(PICTURE.shape, 2, noise=35)[0], {"bandwidth": "squares"}
    ours = KWFLICM(3, init=START, max_iter=4, tol=0, **params).fit(X, roi=PICTURE)
    assert_agrees(ours, *plain.kwflicm(X, plain.Window(PICTURE), START, 4, **params), 1e-6)


def test_sffcm_follows_its_equations():
    image = data.astronaut()[:240:2, 100:400:2].astype(float)
    X, start = image.reshape(-1, 3), np.array([[20.0, 5, 5], [50, 20, 20], [80, 0, 5]])
    ours = SFFCM(3, init=start, max_iter=4, tol=0).fit(X, image_shape=image.shape[:2])
    parts = plain.superpixels(image)
    assert 5 < parts.max() == ours.superpixels_.max()
    assert adjusted_rand_score(parts, ours.superpixels_) > 0.999
    assert_agrees(ours, *plain.sffcm(X, None, start, 4, parts=ours.superpixels_), 1e-4)


@given(h=st.integers(2, 12), w=st.integers(2, 12), radius=st.integers(1, 6), step=st.integers(1, 3))
def test_a_discs_minimum_is_scikit_images(h, w, radius, step):
    image = np.random.default_rng(h).integers(0, 99, (h, w))
    disc = morphology.disk(radius)[radius % step :: step]
    ours = Neighbourhood(Grid((h, w), spacing=(step, 1)), 2 * radius + 1).least_in_disc(image, 99)
    np.testing.assert_array_equal(
        ours, morphology.erosion(np.pad(image, 6, constant_values=99), disc)[6:-6, 6:-6]
    )


@given(h=st.integers(1, 40), w=st.integers(1, 40), sigma=st.floats(0.1, 50))
def test_the_wide_blur_is_scipys(h, w, sigma):
    image = np.random.default_rng(h).random((h, w))
    expected = ndimage.gaussian_filter(image, (sigma, 2 * sigma), truncate=8)
    ours = WideBlur(np.ones((h, w)), [sigma, 2 * sigma])(image)
    np.testing.assert_allclose(ours, expected, atol=1e-7)


def test_sffcm_lowers_its_radius_for_small_objects_and_refuses_a_volume():
    image = np.full((40, 40), 50.0)
    image[8:14, 8:14] = image[25:31, 25:31] = 200
    ours = SFFCM(radius=12, random_state=0).fit(image.reshape(-1, 1), image_shape=image.shape)
    assert ours.labels_[11 * 41] == ours.labels_[28 * 41] != ours.labels_[0]
    with pytest.raises(ValueError, match="2-D images only"):
        SFFCM().fit(np.ones((HOLED.sum(), 1)), roi=HOLED)
    assert ours.needs.dimensions == (2,)


@pytest.mark.parametrize("model", SPATIAL)
def test_a_region_is_segmented_alike_wherever_it_lies(model):
    disc = np.hypot(*np.mgrid[-30:31, -30:31]) < 30
    truth = (np.indices(disc.shape)[1] // 13 % 2)[disc]
    X = np.random.default_rng(0).normal(80 + 90 * truth[:, None], 30).clip(0, 255)
    X, model = read_only(X), model(random_state=0)
    expected = model.fit(X, roi=disc).membership_
    assert accuracy(model.labels_, truth) > accuracy(FCM(random_state=0).fit(X).labels_, truth)
    kept, slice_ = Intermediates(10**9, sys.getsizeof), np.pad(disc[None], [(2, 1), (3, 0), (4, 5)])
    for _ in range(2):  # the second fit finds what the first has shared
        ours, _ = kept.timed(lambda: model.fit(X, roi=slice_, spacing=(9, 2, 2)))
        np.testing.assert_array_equal(ours.membership_, expected)


@pytest.mark.parametrize("model", LOCAL)
def test_the_unit_of_a_volume_does_not_matter(model):
    X = two_regions(HOLED.shape, 1, noise=25)[0][HOLED.ravel()].round().astype(np.float32)
    expected = model(random_state=0).fit(X, roi=HOLED).membership_
    for unit in (2.0**-20, 2.0**8):
        ours = model(random_state=0).fit(X * unit, roi=HOLED)
        np.testing.assert_allclose(ours.membership_, expected, atol=1e-3)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("model", SPATIAL)
@pytest.mark.parametrize("every", [1, 4])
def test_two_exact_levels_are_found_even_in_scattered_samples(model, every):
    roi = np.zeros((40, 48), bool)
    roi[::every, ::every] = True
    truth = (np.indices(roi.shape)[1] >= 24)[roi]
    ours = model(random_state=0).fit(truth[:, None] * np.float32(200), roi=roi)
    np.testing.assert_allclose(ours.membership_.sum(axis=1), 1, 1e-5)
    assert accuracy(ours.labels_, truth) > (0.97 if model is SFFCM else 0.999)


def test_dsfcm_descends_and_its_residuals_find_the_impulses():
    X, _ = two_regions(bands=1, noise=2)
    hit = np.random.default_rng(0).random(len(X)) < 0.03
    X[hit] = 255
    ours = DSFCMN(init=[[70], [160]], tol=0, max_iter=30).fit(X, image_shape=(40, 50))
    assert (np.diff(ours.objective_history_) < 1e-6).all()
    assert ours.residual_[hit].min() > 30
    assert np.mean(ours.residual_[~hit] == 0) > 0.9


def test_bcfcm_recovers_a_field_that_defeats_fcm():
    rows, columns = np.indices((90, 120))
    truth, field = (rows // 10 + columns // 10) % 2, np.exp(0.3 * np.cos(np.pi * columns / 119))
    image = np.where(truth, 150, 100) * field + np.random.default_rng(0).normal(0, 3, field.shape)
    X = image.reshape(-1, 1)
    ours = BCFCM(random_state=0).fit(X, image_shape=image.shape)
    assert accuracy(FCM(random_state=0).fit(X).labels_, truth.ravel()) < 0.8
    assert accuracy(ours.labels_, truth.ravel()) > 0.99
    assert np.abs(ours.bias_[:, 0] - np.log(field).ravel()).mean() < 0.02
    with pytest.raises(ValueError, match="negative values"):
        ours.fit(X - 100, image_shape=image.shape)
    ours.set_params(log=False).fit(np.log(X) - 5, image_shape=image.shape)
    assert accuracy(ours.labels_, truth.ravel()) > 0.99


@pytest.mark.parametrize("model", TABULAR)
@pytest.mark.parametrize(("dtype", "m"), [(np.float32, 2), (np.float64, 1.7)])
def test_a_tabular_model_follows_its_equations(model, dtype, m):
    X, _, centres = blobs(5000)
    X, (equations, params) = X.astype(dtype), TABULAR[model]
    ours = model(4, m=m, init=centres + 1, max_iter=5, tol=0, **params).fit(X)
    expected = equations(X.astype(float), centres + 1, 5, m, **params)
    assert_agrees(ours, *expected, 1e-4 if dtype == np.float32 else 1e-9)
    np.testing.assert_allclose(ours.predict_membership(X[:99]), ours.membership_[:99], atol=1e-6)
    assert (np.diff(ours.objective_history_) <= 1e-6 * ours.objective_history_[0]).all()


@pytest.mark.parametrize(
    ("model", "limit", "features"),
    [
        (GustafsonKessel(), FCM(), 1),
        (KFCM(sigma=1e7), FCM(), 3),
        (PFCM(b=0), FCM(), 3),
        (PFCM(a=0), PCM(), 3),
    ],
)
def test_limiting_cases(model, limit, features):
    X, _, centres = blobs(d=features, k=2)
    for each in (model, limit):
        each.set_params(init=centres, max_iter=9, tol=0).fit(X)
    np.testing.assert_allclose(model.cluster_centers_, limit.cluster_centers_, 1e-8)


def test_gk_on_iris_whatever_is_added_that_says_nothing():
    X, truth = load_iris(return_X_y=True)
    ours = GustafsonKessel(3, m=2, random_state=0).fit(X)
    assert accuracy(ours.labels_, truth) == pytest.approx(0.9)
    padded = np.c_[X * [1e4, 1, 1e-4, 1], np.full(150, 7.3), X[:, 1] - X[:, 3]]
    other = GustafsonKessel(3, m=2, random_state=0).fit(padded)
    assert accuracy(other.labels_, ours.labels_) == 1


def test_gk_parts_two_exact_lines():
    along = np.tile(np.linspace(-1, 1, 50), 2)
    truth = np.arange(100) // 50
    ours = GustafsonKessel(init=[[0.1, 0], [-0.1, 0.2]]).fit(np.c_[along, 0.2 * truth])
    assert accuracy(ours.labels_, truth) == 1


def test_an_outlier_moves_no_kernel_centre_and_is_typical_of_nothing():
    X, _, centres = blobs(d=2, k=2, gap=9)
    spoilt = np.r_[X, [[300, 300]]]
    clean, ours = (KFCM(sigma=4, init=centres, tol=0).fit(each) for each in (X, spoilt))
    np.testing.assert_allclose(ours.cluster_centers_, clean.cluster_centers_)
    assert ours.labels_[-1] == squared_distances(spoilt[-1:], ours.cluster_centers_).argmin()
    typicality = PFCM(init=centres).fit(spoilt).typicality_.max(axis=1)
    assert typicality[-1] < 0.01 < 0.5 < typicality[:-1].min()
    with pytest.raises(ValueError, match="both be 0"):
        PFCM(a=0, b=0).fit(X)
