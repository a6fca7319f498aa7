import mrf_equations as equations
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data, filters

from fuzzsweep.algorithms import FuzzyMRF, Grid
from fuzzsweep.algorithms.collapse import CollapseWarning
from fuzzsweep.algorithms.engine import threads
from fuzzsweep.algorithms.mrf import search
from fuzzsweep.algorithms.mrf.bands import Bands
from fuzzsweep.algorithms.mrf.classes import LEAST_DEVIATION, Classes
from fuzzsweep.algorithms.mrf.lattice import Lattice, Propagation
from fuzzsweep.algorithms.scoring.metrics import score
from fuzzsweep.datasets.phantoms import phantom


def fit(image, k, roi=None, spacing=None, ndim=None, **parameters):
    grid = Grid(image.shape[:ndim], roi, spacing)
    model = FuzzyMRF(k, random_state=0, **parameters)
    return model.fit(grid.rows(image), image_shape=grid.shape, roi=roi, spacing=spacing)


def error(model, truth):
    return 1 - score(model.labels_, truth.ravel(), ["ca"])["ca"]


def noisy(k=3, shape=(64, 64), std=0.08, bands=1, seed=0):
    case = phantom(k, shape, "blobs", bands, 0.6, False, seed)
    return np.random.default_rng(seed).normal(case.data, std), case.truths[0].codes


def ramp(shape, span):
    return 1 + span * (np.indices(shape).sum(axis=0) / (sum(shape) - len(shape)) - 0.5)


@pytest.mark.parametrize(
    ("shape", "spacing", "outliers"),
    [
        ((7, 9), (1, 1), 0),
        ((6, 8), (1, 2.5), 0.1),
        ((3, 4, 6), (3, 1, 1), 0),
        ((4, 5, 3), (1, 1, 1), 0.2),
    ],
)
def test_sweeps_and_means_equal_the_equations(shape, spacing, outliers):
    rng = np.random.default_rng(0)
    grid = Grid(shape, rng.random(shape) < 0.85, spacing)
    X = rng.uniform(-0.2, 1.2, (grid.n_samples, 2)).clip(0, 1)
    gains = rng.uniform(0.8, 1.2, len(X))
    means, deviations = rng.uniform(0.1, 0.9, (3, 2)), rng.uniform(0.15, 0.3, (3, 2))
    classes = Classes(means, deviations, rng.uniform(0, 0.1, (2, 2)), np.full(2, outliers))
    limits = 0, 1, 3 * LEAST_DEVIATION
    bands, lattice = Bands.of(X, grid), Lattice(grid)
    assert_allclose(bands.values.T, X, atol=1e-7)

    each = [equations.likelihoods(x, g, classes, *limits) for x, g in zip(X, gains, strict=True)]
    likelihood, normal_share = map(np.array, zip(*each, strict=True))
    links = equations.neighbours(np.argwhere(grid.roi), spacing)
    heard = [{} for _ in X]
    propagation = Propagation(lattice, lattice.spread(bands.values), 3)
    for strength in (0.5, 1.5, 1.0):
        moments, scores = propagation.sweep(
            classes.likelihood(bands), strength, lattice.spread(gains)
        )
        order = np.argsort(lattice.places)
        beliefs, total, slopes = equations.sweep(
            order, likelihood.prod(axis=2), links, strength, heard
        )
        assert_allclose(propagation.beliefs().T, beliefs, atol=1e-5)
        assert_allclose(scores, [total, slopes.sum(), slopes @ slopes], rtol=1e-4, atol=1e-3)
    wanted = equations.next_means(X, gains, beliefs[..., None] * normal_share, classes, *limits)
    assert_allclose(classes.updated(moments, bands).means, wanted.clip(0, 1), atol=1e-4)


def test_on_a_line_the_beliefs_are_the_exact_posterior():
    x = np.array([0, 0.4, 0.7, 0.45, 0.2, 0.6, 1])
    grid = Grid((1, len(x)))
    classes = Classes(np.array([[0.3], [0.7]]), np.full((2, 1), 0.2), np.zeros((2, 1)), np.zeros(1))
    bands, lattice = Bands.of(x[:, None], grid), Lattice(grid)
    propagation = Propagation(lattice, lattice.spread(bands.values), 2)
    for _ in x:
        propagation.sweep(classes.likelihood(bands), 1.2, lattice.inside)

    own = np.array(
        [equations.likelihoods(v, 1, classes, 0, 1, 3 * LEAST_DEVIATION)[0][:, 0] for v in x]
    )
    labellings = np.array(list(np.ndindex((2,) * len(x))))
    joint = own[np.arange(len(x)), labellings].prod(axis=1)
    joint *= np.exp(-1.2 * np.abs(np.diff(labellings)).sum(axis=1))
    assert_allclose(propagation.beliefs()[1], joint @ labellings / joint.sum(), atol=1e-5)


def test_a_clean_silhouette_is_exact():
    assert np.array_equal(fit(data.horse(), 2).labels_, data.horse().ravel())


@pytest.mark.parametrize(("shape", "bands"), [((64, 64), 1), ((64, 64), 3), ((20, 32, 32), 2)])
def test_it_finds_the_classes_and_the_noise(shape, bands):
    image, truth = noisy(3, shape, bands=bands)
    model = fit(image, 3, ndim=len(shape))
    assert error(model, truth) < 0.02
    assert model.noise_ == pytest.approx(np.full((3, bands), 0.08), rel=0.1)
    assert (
        pytest.approx(np.tile([0.2, 0.5, 0.8], (bands, 1)), abs=0.015)
        == np.sort(model.cluster_centers_, axis=0).T
    )


def test_clean_lines_and_dots_survive_in_black_and_white():
    image = np.eye(40) + (np.arange(40) == 7)[:, None] > 0
    image[20:22, 30:32] = True
    assert_array_equal(fit(image, 2).labels_, image.ravel())


def test_clipped_noise_biases_neither_the_means_nor_the_noise():
    truth = noisy(2, (96, 96))[1]
    image = np.random.default_rng(0).normal(0.05 + 0.9 * truth, 0.2).clip(0, 1)
    model = fit(image, 2)
    assert_allclose(model.cluster_centers_.ravel(), [0.05, 0.95], atol=0.015)
    assert_allclose(model.noise_, 0.2, rtol=0.05)
    assert model.impulses_ < 0.01


@pytest.mark.parametrize("kind", ["salt and pepper", "random values"])
@pytest.mark.parametrize("bands", [1, 3])
def test_impulses_are_counted_and_ignored(kind, bands):
    image, truth = noisy(3, (96, 96), 0.03, bands)
    rng = np.random.default_rng(1)
    values = rng.random(image.shape)
    image = np.where(
        rng.random(image.shape) < 0.25, values if kind == "random values" else values.round(), image
    )
    model = fit(image, 3, ndim=2)
    assert model.impulses_ == pytest.approx(0.25, abs=0.05)
    assert error(model, truth) < 0.025
    assert error(model, truth) < error(fit(image, 3, ndim=2, impulses=False), truth)


def test_small_print_is_not_taken_for_impulses():
    page = data.page()
    ink = page < filters.threshold_sauvola(page, 25)
    model = fit(page, 2)
    assert model.impulses_ < 0.001
    assert error(model, ink) < 0.025


def test_speckle_gives_the_brighter_class_more_noise():
    clean, truth = noisy(3, std=0)
    model = fit(clean * np.random.default_rng(0).normal(1, 0.15, clean.shape), 3)
    assert (np.diff(model.noise_.ravel()) > 0.01).all()
    assert error(model, truth) < 0.02


def test_the_prior_is_as_strong_as_the_classes_are_compact():
    rng = np.random.default_rng(0)
    scattered = fit(rng.normal(rng.integers(2, size=(64, 64)), 0.25), 2)
    assert scattered.smoothness_ < 0.1
    assert fit(rng.normal(noisy(2)[1], 0.25), 2).smoothness_ > 1
    assert fit(noisy()[0], 3, smoothness=0.3).smoothness_ == 0.3


def test_a_small_class_is_found_beside_a_large_noisy_one():
    truth = np.zeros((128, 128), int)
    truth[:30], truth[80:87, 80:87] = 1, 2
    image = np.random.default_rng(0).normal(np.array([0.4, 0.1, 0.7])[truth], 0.08)
    assert (fit(image, 3).labels_.reshape(truth.shape)[truth == 2] == 2).mean() > 0.9


@pytest.mark.parametrize(("shape", "bands"), [((96, 96), 1), ((96, 96), 3), ((24, 32, 32), 1)])
def test_a_field_is_found_where_there_is_one_and_only_there(shape, bands):
    clean, truth = noisy(4, shape, 0, bands)
    field = ramp(shape, 0.7)
    grain = np.random.default_rng(0).normal(0, 0.03, clean.shape)
    model = fit((clean.T * field.T).T + grain, 4, ndim=len(shape))
    assert model.field_kind_ == "smooth"
    assert_allclose(model.field_, field.ravel(), atol=0.04)
    assert error(model, truth) < 0.01
    even = fit(clean + grain, 4, ndim=len(shape))
    assert even.field_kind_ == "none"
    assert (even.field_ == 1).all()


def test_ink_is_found_under_a_stain_with_a_sharp_outline():
    rng = np.random.default_rng(0)
    ink = np.abs(ndimage.gaussian_filter(rng.standard_normal((160, 160)), 8)) < 0.004
    stain = np.ones(ink.shape)
    stain[40:120, :90] = 0.6
    page = rng.normal(stain * np.where(ink, 0.35, 0.9), 0.02)
    model = fit(page, 2)
    assert model.field_kind_ == "paper"
    assert error(model, ink) < 0.01 < 0.1 < error(fit(page, 2, field="none"), ink)
    assert np.corrcoef(model.field_, stain.ravel())[0, 1] > 0.95


def test_a_large_image_is_searched_thinned_with_the_same_result(monkeypatch):
    image, _ = noisy(3, (128, 128), 0.05)
    image, roi = image * ramp(image.shape, 0.5), np.tri(128, k=60, dtype=bool)
    whole = fit(image, 3, roi)
    monkeypatch.setattr(search, "_MOST_SEARCHED", 4000)
    thinned = fit(image, 3, roi)
    assert (thinned.labels_ == whole.labels_).mean() > 0.998
    assert_allclose(thinned.field_, whole.field_, atol=0.02)


def test_thinning_loses_no_regular_pattern(monkeypatch):
    monkeypatch.setattr(search, "_MOST_SEARCHED", 2000)
    lines = np.tile(np.arange(80) % 4 == 1, (80, 1))
    assert_array_equal(fit(lines, 2).labels_, lines.ravel())


def test_spacing_weakens_the_links_between_far_slices():
    truth = np.stack([noisy(2, (32, 32), seed=seed)[1] for seed in range(12)])
    volume = np.random.default_rng(0).normal(truth, 0.5)
    thick, scaled = (fit(volume, 2, spacing=each) for each in [(8, 1, 1), (4, 0.5, 0.5)])
    assert error(thick, truth) < 0.7 * error(fit(volume, 2), truth)
    assert_array_equal(thick.membership_, scaled.membership_)


def test_neither_a_frame_nor_a_lone_slice_changes_anything():
    image, _ = noisy()
    image = image * ramp(image.shape, 0.5)
    framed = np.pad(image[None], [(1, 2), (3, 0), (5, 2)], constant_values=np.nan)
    model = fit(framed, 3, ~np.isnan(framed), spacing=(9, 1, 1))
    assert_array_equal(model.membership_, fit(image, 3).membership_)


def test_no_message_crosses_a_gap_in_the_region():
    grid = Grid((6, 9), np.tile(np.arange(9) != 4, (6, 1)))
    left = grid.gather(np.indices(grid.shape)[1] < 4)
    classes = Classes(np.array([[0.3], [0.7]]), np.full((2, 1), 0.3), np.zeros((2, 1)), np.zeros(1))
    lattice, found = Lattice(grid), []
    for right in (0.1, 0.9):
        x = np.where(left, np.arange(len(left)) % 4 / 3, right)
        bands = Bands.of(x[:, None], grid)
        propagation = Propagation(lattice, lattice.spread(bands.values), 2)
        for _ in range(4):
            propagation.sweep(classes.likelihood(bands), 2, lattice.inside)
        found.append(propagation.beliefs()[:, left])
    assert_array_equal(*found)


def test_threads_change_nothing(monkeypatch):
    image, _ = noisy(3, (200, 200))
    monkeypatch.setattr(threads, "_LEAST_WORK", 1000)
    shared = fit(image, 3)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert_array_equal(fit(image, 3).membership_, shared.membership_)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (4000, -3000), (1, 1e9)])
def test_the_unit_changes_nothing(scale, offset):
    image, _ = noisy()
    plain, model = fit(image, 3), fit(image * scale + offset, 3)
    assert (model.labels_ == plain.labels_).mean() > 0.999
    assert_allclose((model.cluster_centers_ - offset) / scale, plain.cluster_centers_, atol=2e-3)
    assert_allclose(model.noise_ / scale, plain.noise_, rtol=0.02)


@pytest.mark.parametrize("units", [(1000, 1, 1), (1, 1, 0.001), (1, 1e6, 1e-3)])
def test_the_unit_of_one_band_changes_nothing(units):
    image, _ = noisy(4, std=0.15, bands=3)
    plain, model = fit(image, 4, ndim=2), fit(image * units, 4, ndim=2)
    assert_array_equal(model.labels_, plain.labels_)
    assert_allclose(model.cluster_centers_ / units, plain.cluster_centers_, atol=1e-3)
    assert_allclose(model.noise_ / units, plain.noise_, rtol=1e-3)


def test_a_band_of_quality_codes_does_not_decide_the_classes():
    image, truth = noisy(3, bands=3)
    codes = 2 * (np.indices(truth.shape)[0] // 22)
    assert error(fit(np.dstack([image * 10_000, codes]), 3, ndim=2), truth) < 0.02


def test_grey_as_rgb_and_an_opaque_alpha_change_nothing():
    image, _ = noisy()
    model = fit(np.dstack([image, image, image, np.ones_like(image)]), 3, ndim=2)
    assert_array_equal(model.labels_, fit(image, 3).labels_)
    assert (model.cluster_centers_[:, 3] == 1).all()


def test_many_bands_keep_their_centres():
    rng = np.random.default_rng(0)
    truth, spectra = noisy(4)[1], np.sort(rng.uniform(1000, 3000, (4, 60)), axis=0)
    model = fit(rng.normal(spectra[truth], 200), 4, ndim=2)
    assert (model.labels_ == truth.ravel()).mean() > 0.999
    assert_allclose(model.cluster_centers_, spectra, atol=40)


def test_fewer_levels_than_clusters_leave_the_rest_empty():
    truth = noisy(2)[1]
    with pytest.warns(CollapseWarning):
        model = fit(truth * 200, 4)
    assert_array_equal(model.labels_, truth.ravel())
    assert model.membership_.shape == (truth.size, 4)


@pytest.mark.filterwarnings("ignore:Collapsed")
@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data())
def test_any_small_image_gives_a_partition(drawn):
    shape = drawn.draw(arrays.array_shapes(min_dims=2, max_dims=3, max_side=24))
    rng = np.random.default_rng(drawn.draw(st.integers(0, 99)))
    roi = rng.random(shape) < drawn.draw(st.sampled_from([1, 0.7, 0.1]))
    roi.flat[0] = True
    levels = rng.normal(
        drawn.draw(st.sampled_from([0, 5])), 1, drawn.draw(st.sampled_from([1, 2, 3, 500]))
    )
    image = rng.choice(levels, (*shape, drawn.draw(st.sampled_from([1, 2, 12]))))
    k = drawn.draw(st.integers(1, min(5, roi.sum())))
    field = drawn.draw(st.sampled_from(["auto", "paper"]))
    model = fit(image, k, roi, ndim=len(shape), field=field, max_iter=10)
    assert_allclose(model.membership_.sum(axis=1), 1, atol=1e-5)
    assert_array_equal(model.labels_, model.membership_.argmax(axis=1))
    assert np.isfinite([model.cluster_centers_, model.noise_]).all()
    assert model.field_.min() > 0
    assert model.field_.mean() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("value", [0, 7, -1e30])
def test_a_constant_image_has_one_class(value):
    with pytest.warns(CollapseWarning):
        model = fit(np.full((9, 9), value), 3)
    assert not model.labels_.any()
    assert model.cluster_centers_ == pytest.approx(np.full((3, 1), value))
