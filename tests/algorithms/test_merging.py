import itertools
import sys
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from skimage import data
from skimage.filters import gabor

from fuzzsweep.algorithms import FCM, FuzzyRegionMerging, Source
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.merging import cells, filters
from fuzzsweep.algorithms.merging.agglomeration import Objective
from fuzzsweep.algorithms.merging.gaussians import Features, Gaussians
from fuzzsweep.algorithms.merging.patches import Prototypes, noise_level, patches
from fuzzsweep.algorithms.merging.wavefront import Wavefront, neighbours
from fuzzsweep.algorithms.scoring.metrics import score
from fuzzsweep.algorithms.sharing import Intermediates, read_only
from fuzzsweep.datasets.layouts import patchwork, voronoi
from fuzzsweep.datasets.noise import gaussian, salt_pepper

Y, X = np.indices((96, 96))
DISC_AND_BAR = (X > 28) * 1 + (np.hypot(Y - 48, X - 64) < 20)
THIRDS = X // 32


def noisy(image, noise=gaussian, **level):
    return noise(image.astype(np.float32), np.random.default_rng(0), **level).clip(0, 1)


def stripes(regions, angles, contrast=0.2):
    """Gratings of one brightness, contrast and period."""
    angle = np.radians(angles)[regions]
    return (0.5 + contrast * np.sin(1.4 * (X * np.cos(angle) + Y * np.sin(angle)))).astype("f4")


def fit(image, k, source=None, **params):
    return FuzzyRegionMerging(k, random_state=0, **params).fit(image=image, source=source)


def accuracy(model, truth):
    return score(model.labels_, truth.ravel(), ["ca"])["ca"]


def source_of(image, k):
    return Source(image.reshape(-1, 1), n_clusters=k, image=image)


@pytest.mark.parametrize("bands", [1, 2, 3, 6])
@pytest.mark.parametrize(
    ("noise", "level"),
    [(gaussian, {"std": 0}), (gaussian, {"std": 0.15}), (salt_pepper, {"amount": 0.1})],
)
def test_colour_alone_tells_regions_apart(bands, noise, level):
    colours = np.array([np.roll([0.2, 0.5, 0.8], band) for band in range(bands)]).T
    assert accuracy(fit(noisy(colours[DISC_AND_BAR], noise, **level), 3), DISC_AND_BAR) > 0.98


def test_texture_alone_tells_regions_apart():
    image = noisy(stripes(DISC_AND_BAR, [0, 60, 120]), std=0.15)
    assert accuracy(fit(image, 3), DISC_AND_BAR) > 0.95
    assert accuracy(fit(image, 3, texture=False), DISC_AND_BAR) < 0.8


def test_a_cluster_may_be_scattered_and_its_edges_are_no_texture():
    board = (Y // 24 + X // 24) % 2
    image = noisy(0.3 + 0.4 * board, std=0.05)
    assert accuracy(fit(image, 2), board) > 0.98


@pytest.mark.parametrize("std", [0, 0.03, 0.15])
def test_a_silhouette_is_its_two_colours(std):
    horse = data.horse()
    assert accuracy(fit(noisy(horse, std=std), 2), horse) > 0.985


def test_stripes_of_two_flat_colours_are_still_textures():
    halves = X // 48
    image = np.where(halves, X // 6 % 2, Y // 6 % 2).astype("f4")
    assert accuracy(fit(image, 2), halves) > 0.9


@pytest.mark.parametrize(("layout", "smoothness"), [(voronoi, 10), (patchwork, 1)])
def test_the_image_decides_what_a_border_costs(layout, smoothness):
    truth = layout((400, 400), 4, np.random.default_rng(0))
    textures = [
        data.grass(),
        data.gravel()[::2, ::2],
        data.brick()[::4, ::4],
        data.brick().T[::4, ::4],
    ]
    image = np.choose(truth, [np.tile(each, (4, 4))[:400, :400] for each in textures])
    model = fit(image, 4)
    assert model.smoothness_ == pytest.approx(smoothness, abs=0.5)
    assert accuracy(model, truth) > 0.85


def test_borders_are_finer_than_cells():
    y, x = np.indices((600, 700))
    disc = np.hypot(y - 250, x - 300) < 170
    wrong = fit(noisy(0.3 + 0.4 * disc, std=0.05), 2).labels_ != disc.ravel()
    assert (
        min(wrong.sum(), (~wrong).sum()) < 2 * np.pi * 170
    )  # a pixel along the border; cells have 11


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 4), st.integers(1, 50), st.booleans())
def test_memberships_are_defined_for_any_image(height, width, bands, k, flat):
    image = np.random.default_rng(k).random((height, width, bands)) * (not flat)
    k = min(k, height * width)
    model = fit(image, k, source_of(image, 1), n_init=1)
    assert model.membership_.shape == (height * width, k)
    assert model.membership_.min() >= 0
    np.testing.assert_allclose(model.membership_.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(model.labels_, model.membership_.argmax(axis=1))
    assert model.collapsed_ == (len(np.unique(model.labels_)) < k)


def test_every_way_to_give_an_image_agrees():
    levels = np.rint(noisy(stripes(THIRDS, [0, 60, 120]), std=0.1) * 255).astype(np.uint8)
    expected = fit(levels / np.float32(255), 3).labels_
    np.testing.assert_array_equal(fit(levels, 3).labels_, expected)
    from_pixels = FuzzyRegionMerging(3, random_state=0)
    from_pixels.fit(levels.reshape(-1, 1).astype("f4"), image_shape=levels.shape)
    np.testing.assert_array_equal(from_pixels.labels_, expected)


def test_more_clusters_than_cells_can_hold_are_refused():
    with pytest.raises(ValueError, match="at most 256 clusters"):
        fit(np.zeros((100, 100)), 257)


def test_fits_that_share_work_give_the_same_memberships():
    image = read_only(noisy(stripes(THIRDS, [0, 60, 120]), std=0.2))
    source = source_of(read_only(stripes(Y // 48, [0, 60])), 2)
    kept = Intermediates(10**8, sys.getsizeof)
    for params in ({}, {"texture": False}, {"transfer": 0.1}, {"impulses": False}):
        one = partial(fit, image, 3, source, n_init=1, **params)
        np.testing.assert_array_equal(kept.timed(one)[0].membership_, one().membership_)


def test_a_table_gets_fcm_and_a_warning():
    table = np.random.default_rng(0).random((40, 3))
    with pytest.warns(UserWarning, match="no sample has neighbours"):
        model = FuzzyRegionMerging(3, random_state=0).fit(table)
    np.testing.assert_array_equal(model.labels_, FCM(3, random_state=0).fit(table).labels_)


def test_windows_leave_no_seams(monkeypatch):
    image = noisy(np.full((150, 170, 2), 0.5), std=0.3)
    whole = cells.describe(image, Grid(image.shape[:2]), True, True, True)[-1]
    monkeypatch.setattr(cells, "_WINDOW", 40)
    pieced = cells.describe(image, Grid(image.shape[:2]), True, True, True)[-1]
    np.testing.assert_allclose(pieced.features, whole.features, atol=0.01)
    np.testing.assert_allclose(pieced.guide, whole.guide, atol=1e-5)


def test_message_passing_finds_the_best_labelling_of_a_small_grid():
    rng = np.random.default_rng(0)
    costs, links = rng.random((3, 4, 2), "f4"), 0.15 * rng.random((3, 4, 4), "f4")
    every = np.array(list(itertools.product([0, 1], repeat=12)))
    cut = every[:, :, None] != every[:, neighbours(Grid((3, 4)))]
    paid = costs.reshape(12, 2)[range(12), every].sum(1) + (cut * links.reshape(12, 4)).sum((1, 2))
    best = every[paid.argmin()]
    assert (best != costs.argmin(axis=2).ravel()).any()
    wavefront = Wavefront.of(Grid((3, 4)), links.reshape(12, 4))
    beliefs = wavefront.beliefs(costs.reshape(12, 2).T.copy(), 20)
    np.testing.assert_array_equal(wavefront.labels(beliefs), best)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 4))
def test_a_wavefront_sends_the_messages_of_a_sweep_over_the_rows(rows, columns, k):
    rng = np.random.default_rng(k)
    inside = rng.random((rows, columns)) < 0.9
    inside[0, 0] = True
    grid = Grid((rows, columns), inside)
    costs, links = rng.random((grid.n_samples, k), "f4"), rng.random((grid.n_samples, 4), "f4")
    pairs = [(*at, end) for at, end in np.ndenumerate(neighbours(grid)) if end != at[0]]
    forth = [(cell, end, links[cell, link]) for cell, link, end in pairs]
    back = sorted(((end, cell, paid) for cell, end, paid in forth), reverse=True)
    expected, sent = costs.copy(), {}
    for one, other, paid in forth + back:
        offer = expected[one] / 4 - sent.get((other, one), 0)
        sent[one, other] = np.minimum(offer - offer.min(), paid)
        expected[other] += sent[one, other]
    wavefront = Wavefront.of(grid, links)
    found = wavefront.beliefs(costs.T.copy(), 1)[:, wavefront.places, 0].T
    np.testing.assert_allclose(found, expected, atol=1e-4)


@given(st.integers(1, 40), st.integers(1, 300))
def test_the_filters_are_those_of_scipy(height, width):
    plane = np.random.default_rng(width).random((height, width), "f4")
    padded = np.pad(plane, 20, "symmetric")
    within = slice(20, -20), slice(20, -20)
    blurred = ndimage.gaussian_filter(padded, 4)[within]
    np.testing.assert_allclose(filters.gaussian(plane, 4), blurred, atol=1e-5)
    for box in [(3, 3), (1, 15), (15, 1)]:
        medians = ndimage.median_filter(padded, box)[within]
        np.testing.assert_array_equal(filters.median(plane, *box), medians)


@pytest.mark.parametrize(("frequency", "step"), [(0.4, 1), (0.09, 4)])
def test_gabor_magnitudes_are_those_of_scikit_image(frequency, step):
    plane = np.random.default_rng(0).random((40, 140), "f4")
    for turn, found in enumerate(filters.magnitudes(plane, [frequency])):
        expected = np.hypot(*gabor(plane, frequency, turn * np.pi / 6, bandwidth=1.3))
        expected = expected[step // 2 :: step].repeat(step, axis=0)
        np.testing.assert_allclose(found[:, :140], expected, atol=1e-5)


@given(st.integers(1, 20), st.integers(1, 12))
def test_regions_pay_as_their_covariances_say_after_moves_and_merges(depth, k):
    rng = np.random.default_rng(depth)
    features = rng.normal(0, 5, (200, depth)).astype("f4")
    first, second = (rng.permutation(200) % (k + 1) for _ in range(2))
    regions = Gaussians.of(Features.of(features), first).moved(second)
    regions = regions.joined(np.array([0]), np.array([k]))
    np.testing.assert_array_equal(regions.labels, second % k)

    groups = [features[regions.labels == each].astype(float) for each in range(k)]
    scatters = [len(each) * np.atleast_2d(np.cov(each.T, bias=True)) for each in groups]
    common, ridge = sum(scatters) / 200, np.eye(depth)
    costs, lengths = regions.costs()[:, :200], regions.code_lengths(regions.alone)[1]
    for group, scatter, cost, length in zip(groups, scatters, costs, lengths, strict=True):
        covariance = (scatter + 20 * common) / (len(group) + 20) + ridge
        gaps, inverse = features - group.mean(axis=0), np.linalg.inv(covariance)
        squares = (gaps @ inverse * gaps).sum(axis=1) + inverse.trace()
        volume, empty = (np.linalg.slogdet(each)[1] / 2 for each in (covariance, common + ridge))
        np.testing.assert_allclose(cost, (8 + depth) / 2 * np.log1p(squares / 8) + volume, 1e-4)
        assert length == pytest.approx((len(group) + 20) * volume - 20 * empty)


def test_the_objective_charges_each_cut_link_once():
    features, halves = Features.of(np.zeros((2500, 1), "f4")), np.arange(2500) // 1250
    objective = Objective(Grid((50, 50)), features, np.ones((50, 50, 4), "f4"), None, 2.0, 0.0)
    cut, whole = (objective(objective.regions(labels)) for labels in (halves, 0 * halves))
    assert cut - whole == pytest.approx(2 * (50 + 2 * 49))


def test_patch_densities_are_those_of_a_mixture():
    rng = np.random.default_rng(0)
    values, observed = rng.uniform(0.4, 0.6, (2, 2, 25)).astype("f4")
    mixture = Prototypes(np.zeros(2), np.array([0.25, 0.75]), np.array([0.001, 0.002]), values)
    densities = [
        share * stats.multivariate_normal(mean, variance + 0.05**2 + 0.03**2).pdf(observed)
        for _, share, variance, mean in zip(*mixture, strict=True)
    ]
    expected = -np.log(sum(densities)) - 12.5 * np.log(2 * np.pi)
    np.testing.assert_allclose(mixture.surprises(observed, 0.05)[:, 0], expected, atol=2e-3)


def test_noise_is_measured_through_a_texture():
    image = noisy(stripes(THIRDS, [0, 60, 120]), std=0.1)[..., None]
    inner = np.arange(2, 94)
    assert noise_level(patches(image, inner, inner)) == pytest.approx(0.1, rel=0.1)


def test_the_sources_that_hold_the_textures_get_the_weight():
    image = noisy(stripes(THIRDS, [0, 60, 120]), std=0.15)
    held = [stripes(Y // 48, [0, 60]), stripes(Y // 48, [30, 90]), stripes(Y // 48, [120, 150])]
    model = fit(image, 3, [source_of(each, 2) for each in held])
    np.testing.assert_allclose(model.source_weights_, [2 / 3, 0, 1 / 3], atol=0.05)


def test_saved_prototypes_stand_for_their_image(tmp_path):
    image, clean = noisy(stripes(THIRDS, [0, 60, 120]), std=0.2), stripes(Y // 32, [0, 60, 120])
    np.save(tmp_path / "source.npy", FuzzyRegionMerging(3, random_state=0).prototypes(clean))
    from_file = fit(image, 3, np.load(tmp_path / "source.npy"))
    np.testing.assert_array_equal(
        from_file.membership_, fit(image, 3, source_of(clean, 3)).membership_
    )
    assert (from_file.membership_ != fit(image, 3).membership_).any()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.full((7, 30), 0.5), "does not hold patch prototypes"),
        (np.full((7, 28), 0.5), "does not hold patch prototypes"),
        (Source(np.zeros((9, 1))), "needs the source's image"),
        (Source(np.zeros((9, 3)), image=np.zeros((3, 3, 3))), "has 3 band"),
        (source_of(np.zeros((2, 2)), 5), "5 clusters in the source"),
        (source_of(np.full((3, 3), np.nan), 2), "source contains NaN"),
    ],
)
def test_a_wrong_source_is_refused(source, message):
    with pytest.raises(ValueError, match=message):
        fit(np.zeros((8, 8)), 2, source)
