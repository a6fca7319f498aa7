"""Methods, features and the label-free index on volumes and within regions of interest."""

import sys

import numpy as np
import pytest
import rough_equations as equations
from equations import fcm, memberships
from skimage import data
from volume_equations import Plain

from fuzzsweep.algorithms import (
    FCMS,
    FCMSICM,
    FLICM,
    FRFCM,
    MKTRFCCA,
    SRFCM,
    FuzzyRegionMerging,
    Source,
)
from fuzzsweep.algorithms.imaging.features import FEATURES, gabor, lab, pixels
from fuzzsweep.algorithms.scoring.label_sample import LabelSampler
from fuzzsweep.algorithms.scoring.metrics import score
from fuzzsweep.algorithms.sharing import Intermediates, read_only

CMEANS = [FCMS, FCMSICM, FLICM, FRFCM, MKTRFCCA, SRFCM]
SHAPE = (7, 9, 11)
ROI = np.random.default_rng(0).random(SHAPE) < 0.85
ROI[2:5, 3:6, 4:8] = False
START = np.array([[60.0, 70], [120, 130], [190, 180]])
# The first reaches along every axis; with the others a window of 3 loses the first, or the last.
each_spacing = pytest.mark.parametrize("spacing", [(1.5, 1, 1.2), (3, 1, 1), (0.5, 0.6, 1.5)])
each_window = pytest.mark.parametrize("window", [3, 5])


def samples(shape=SHAPE, roi=ROI, bands=2):
    X = equations.two_regions(shape, bands, noise=35)[0]
    return X[roi.ravel()]


X = samples()


def fitted(model, spacing):
    model.set_params(n_clusters=3, init=START, max_iter=4, tol=0)
    return model.fit(X, image_shape=SHAPE, roi=ROI, spacing=spacing)


def assert_agrees(model, centres, objective, U):
    np.testing.assert_allclose(model.cluster_centers_, centres, 1e-6)
    np.testing.assert_allclose(model.objective_history_[-1], objective, 1e-6)
    np.testing.assert_allclose(model.membership_, U, atol=1e-5)
    np.testing.assert_array_equal(model.labels_, U.argmax(axis=1))


@each_spacing
@each_window
@pytest.mark.parametrize("by", ["mean", "median"])
def test_fcm_s_follows_its_equations(by, window, spacing):
    Y = getattr(Plain(ROI, spacing, window), by)(X)
    ours = fitted(FCMS(by=by, window=window), spacing)
    assert_agrees(ours, *equations.fcm_s(X, Y, START, 4, 4, 2))


@each_spacing
@pytest.mark.parametrize("window", [1, 3, 5])
def test_flicm_follows_its_equations(window, spacing):
    pairs = Plain(ROI, spacing, window).closeness
    ours = fitted(FLICM(window=window), spacing)
    assert_agrees(ours, *equations.flicm(X, None, START, 4, 2, pairs))


def test_flicm_follows_its_equations_within_a_region_of_a_picture():
    roi, spacing = ROI.reshape(21, 33), (1, 1.4)
    ours = FLICM(3, init=START, max_iter=4, tol=0).fit(X, roi=roi, spacing=spacing)
    assert_agrees(ours, *equations.flicm(X, None, START, 4, 2, Plain(roi, spacing).closeness))


@pytest.mark.parametrize("shape", [(2, 2, 30), (30, 2, 2), (2, 40), (40, 2)])
def test_a_flicm_window_may_be_wider_than_the_grid(shape):
    roi = np.ones(shape, bool)
    X, pairs = samples(shape, roi), Plain(roi, [1] * len(shape), 7).closeness
    ours = FLICM(3, window=7, init=START, max_iter=4, tol=0).fit(X, image_shape=shape)
    assert_agrees(ours, *equations.flicm(X, None, START, 4, 2, pairs))


@each_spacing
def test_fcm_sicm_follows_its_equations(spacing):
    assert (X.min(), X.max()) == (0, 255)  # the transcription's black and white
    Y = Plain(ROI, spacing).blurred(X, 2)
    assert_agrees(fitted(FCMSICM(sigma=2), spacing), *equations.fcm_sicm(X, None, START, 4, 2, Y))


@each_spacing
def test_srfcm_follows_its_equations(spacing, monkeypatch):
    def hundred_passes(tiles, start, m):
        return fcm(tiles.rows(), start, m, 100)

    monkeypatch.setattr("fuzzsweep.algorithms.spatial.fcms.fcm_centres", hundred_passes)
    Y = Plain(ROI, spacing).mean_of_others(X)
    assert_agrees(fitted(SRFCM(), spacing), *equations.srfcm(X, None, START, 4, 2, Y=Y))


@each_spacing
@each_window
def test_frfcm_follows_its_equations(window, spacing):
    filtered = Plain(ROI, spacing).reconstructed(X)
    centres = fcm(filtered, START, 2, 4)
    medians = Plain(ROI, spacing, window).median(memberships(filtered, centres, 2))
    ours = fitted(FRFCM(window=window), spacing)
    np.testing.assert_allclose(ours.cluster_centers_, centres)
    np.testing.assert_allclose(ours.membership_, medians / medians.sum(axis=1)[:, None], atol=1e-9)


@each_spacing
def test_mkt_rfcca_follows_its_equations(spacing):
    filtered, ours = Plain(ROI, spacing).reconstructed(X), fitted(MKTRFCCA(), spacing)
    centres, history, by_view, _ = equations.mkt_rfcca(filtered, START, 4, ours.views)
    assert_agrees(ours, centres, history[-1], by_view.mean(axis=0))


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("model", [*CMEANS, FuzzyRegionMerging])
def test_one_slice_and_a_framed_picture_give_the_pictures_result(model, bands):
    X = equations.two_regions((30, 41), bands, noise=35)[0].astype(np.float32)
    model = model(random_state=0)
    expected = model.fit(X, image_shape=(30, 41)).membership_
    for axis in range(3):
        shape, spacing = np.insert([30, 41], axis, 1), np.insert([2.0, 2], axis, 0.1)
        ours = model.fit(X, image_shape=tuple(shape), spacing=spacing).membership_
        np.testing.assert_array_equal(ours, expected)
    roi = np.pad(np.ones((1, 30, 41), bool), [(2, 1), (3, 0), (4, 5)])
    np.testing.assert_array_equal(
        model.fit(X, image_shape=roi.shape, roi=roi).membership_, expected
    )


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("model", CMEANS)
def test_the_unit_of_a_volume_does_not_matter(model, bands):
    X, model = samples(bands=bands).astype(np.float32), model(random_state=0)
    expected = model.fit(X, roi=ROI).membership_
    for unit in (2.0**-20, 2.0**-9, 0.5, 2.0**8):
        np.testing.assert_allclose(model.fit(X * unit, roi=ROI).membership_, expected, atol=1e-4)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("model", [*CMEANS, FuzzyRegionMerging])
def test_a_region_of_scattered_samples_gives_defined_results(model):
    roi = np.zeros((40, 50), bool)
    roi[::4, ::4] = True
    ours = model(random_state=0).fit(samples(roi.shape, roi), roi=roi)
    np.testing.assert_allclose(ours.membership_.sum(axis=1), np.ones(roi.sum()), 1e-5)


@pytest.mark.parametrize("model", CMEANS)
def test_sharing_tells_regions_and_spacings_apart(model):
    frozen, kept = read_only(X), Intermediates(10**9, sys.getsizeof)
    for layout in ({"roi": ROI}, {"roi": ROI[::-1]}, {"roi": ROI, "spacing": (3, 1, 1)}):
        alone = model(random_state=0).fit(X, **layout)
        ours, _ = kept.timed(lambda layout=layout: model(random_state=0).fit(frozen, **layout))
        np.testing.assert_array_equal(ours.membership_, alone.membership_)


DISC = np.hypot(*np.mgrid[-50:50, -55:55]) < 45
HALVES = np.indices(DISC.shape)[1] >= 55
TEXTURES = np.where(HALVES, data.brick()[:100, :110], data.grass()[:100, :110]) / 255


def with_outsides(image, roi):
    return [np.where(roi, image, outside) for outside in (image, np.nan, 1e9)]


@pytest.mark.parametrize("source", [None, Source(None, n_clusters=2, image=TEXTURES)])
def test_region_merging_ignores_the_outside(source):
    model = FuzzyRegionMerging(2, random_state=0)
    expected = model.fit(TEXTURES[DISC, None], roi=DISC, source=source).membership_
    assert score(model.labels_, HALVES[DISC], ["ca"])["ca"] > 0.95
    for image in with_outsides(TEXTURES, DISC):
        ours = model.fit(image=image, roi=DISC, source=source)
        np.testing.assert_array_equal(ours.membership_, expected)


def test_a_source_lends_nothing_from_outside_its_region():
    model = FuzzyRegionMerging(2, random_state=0)
    lent = [model.prototypes(image, DISC) for image in with_outsides(TEXTURES, DISC)]
    np.testing.assert_array_equal(lent[1:], [lent[0]] * 2)
    source = Source(None, image=np.where(DISC, TEXTURES, np.nan), roi=DISC)
    expected = model.fit(image=TEXTURES, source=lent[0]).membership_
    np.testing.assert_array_equal(model.fit(image=TEXTURES, source=source).membership_, expected)


def test_what_is_2d_by_nature_refuses_a_volume():
    volume = np.random.default_rng(0).random(SHAPE)
    with pytest.raises(ValueError, match="2-D images only"):
        FuzzyRegionMerging().fit(image=volume, image_shape=SHAPE)
    with pytest.raises(ValueError, match="2-D images only"):
        gabor(volume, image_shape=SHAPE)
    assert gabor.needs.dimensions == (2,)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", sorted(FEATURES.keys() - {"dinov2"}))  # see tests/deep
def test_features_ignore_the_outside_and_a_lone_axis(name):
    extract = FEATURES[name]
    expected, *others = (extract(image, roi=DISC) for image in with_outsides(TEXTURES, DISC))
    assert expected.shape[:2] == DISC.shape
    assert expected[DISC].all()
    assert not expected[~DISC].any()
    for other in (*others, extract(TEXTURES[:, None], roi=DISC[:, None])[:, 0]):
        np.testing.assert_array_equal(other, expected)


@pytest.mark.parametrize("extract", [pixels, lab])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_a_volumes_colours_are_those_of_its_slices(extract, channels):
    volume = np.random.default_rng(0).random(SHAPE + channels)
    expected = np.stack([extract(each) for each in volume])
    np.testing.assert_allclose(extract(volume, image_shape=SHAPE), expected, atol=1e-4)


def test_gabor_filters_measure_in_space():
    y, x = np.indices((120, 120))
    waves = 0.5 + 0.4 * np.sin(0.5 * y + 0.3 * x)
    bank = {"frequency": 0.1, "scales": 2, "smoothing": 4}
    coarse = gabor(waves[::2], spacing=(2, 1), **bank)
    np.testing.assert_allclose(coarse[30, 60], gabor(waves, **bank)[60, 60], atol=3e-3)


def test_gabor_takes_no_edge_of_a_region_for_a_texture():
    flat = gabor(np.full(DISC.shape, 0.7))[50, 50]
    assert np.allclose(gabor(np.where(DISC, 0.7, 0), roi=DISC)[DISC], flat, atol=1e-5)


@pytest.mark.parametrize("scaling", ["log", "standard", "minmax"])
def test_scaled_gabor_features_do_not_depend_on_the_unit(scaling):
    small, large = (gabor(TEXTURES * unit, scaling=scaling) for unit in (2.0**-20, 2.0**12))
    np.testing.assert_allclose(small, large, atol=1e-4)


def assert_prefers_the_truth(sampler, truth, wrong):
    chance = np.random.default_rng(0).integers(0, 2, len(truth))
    best, *others = (sampler(each.astype(int)).structure for each in (truth, wrong, chance))
    assert best > max(others) + 0.3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("shape", "spacing"), [((90, 100), None), ((40, 44, 48), None), ((12, 60, 64), (4, 1, 1))]
)
def test_the_structure_of_a_region_is_its_insides(shape, spacing):
    places = np.indices(shape).T / shape - 0.5
    roi, truth, wrong = np.linalg.norm(places, axis=-1).T < 0.48, *(places.T[-2:] > 0)
    image = 300 * truth + np.random.default_rng(0).normal(1000, 100, shape)
    samplers = [LabelSampler(each, True, shape, roi, spacing) for each in with_outsides(image, roi)]
    assert_prefers_the_truth(samplers[1], truth[roi], wrong[roi])
    assert len({each(truth[roi].astype(int)) for each in samplers}) == 1


def test_the_structure_of_200_bands_and_of_one_slice():
    rng = np.random.default_rng(0)
    cube = rng.uniform(2000, 2500, (2, 200))[HALVES * 1] + rng.normal(0, 300, (100, 110, 200))
    sampler, truth = LabelSampler(cube, True), HALVES.ravel() * 1
    assert_prefers_the_truth(sampler, truth, np.arange(len(truth)) < len(truth) / 2)
    assert LabelSampler(cube[:, None], True)(truth) == sampler(truth)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("share", [0.003, 0.05, 0.3])
@pytest.mark.parametrize("shape", [(400, 400), (50, 50, 50)])
def test_a_scattered_region_has_a_structure(shape, share):
    rng = np.random.default_rng(0)
    roi, (wrong, *_, truth) = rng.random(shape) < share, np.indices(shape) > shape[0] / 2
    sampler = LabelSampler(truth + rng.normal(0, 0.1, shape), True, roi=roi)
    assert sampler(truth[roi] * 1).structure > sampler(wrong[roi] * 1).structure + 0.1
