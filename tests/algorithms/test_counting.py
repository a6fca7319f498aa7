"""The number of clusters, when it is left out."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data

import fuzzsweep
from fuzzsweep.algorithms import Auto, FuzzyMRF, FuzzyRegionMerging, Source
from fuzzsweep.datasets.noise import gaussian, salt_pepper

METHODS = [Auto, FuzzyMRF, FuzzyRegionMerging]
HEAD = np.digitize(data.shepp_logan_phantom(), [0.05, 0.25, 0.7])[::2, ::2]
SWATCHES = [each[:96, :96] for each in (data.brick(), data.grass(), data.brick().T, data.moon())]


def fitted(method, image, k=None):
    pixels = image.reshape(image.shape[0] * image.shape[1], -1)
    return method(k, random_state=0).fit(pixels, image_shape=image.shape[:2])


def patches(k):
    fields = np.random.default_rng(k).standard_normal((k, 96, 96))
    return ndimage.gaussian_filter(fields, 8, axes=(1, 2)).argmax(axis=0)


@pytest.mark.parametrize("k", [2, 3, 5])
@pytest.mark.parametrize(("blur", "variance", "share"), [(0, 0, 0), (0, 0.01, 0.1), (0.7, 1e-3, 0)])
def test_flat_classes_are_counted_under_noise_and_blur(k, blur, variance, share):
    rng = np.random.default_rng(0)
    image = ndimage.gaussian_filter(np.linspace(0.1, 0.9, k, dtype="f4")[patches(k)], blur)
    image = salt_pepper(gaussian(image, rng, var=variance), rng, share).clip(0, 1)
    assert fitted(Auto, image).n_clusters_ == k


def test_the_soft_edges_of_print_are_no_class():
    assert fitted(FuzzyMRF, data.page()).n_clusters_ == 2


@pytest.mark.parametrize("k", [2, 3, 4])
def test_textures_are_counted(k):
    model = fitted(Auto, np.hstack(SWATCHES[:k]))
    assert (model.method_, model.n_clusters_) == ("region-merging", k)


@pytest.mark.parametrize("method", METHODS)
def test_a_count_that_is_found_gives_what_it_would_if_given(method):
    found = fitted(method, patches(3) / 2)
    assert (found.n_clusters, found.n_clusters_) == (None, 3)
    np.testing.assert_array_equal(found.membership_, fitted(method, patches(3) / 2, 3).membership_)


@pytest.mark.parametrize("method", METHODS)
def test_a_blank_image_is_one_cluster(method):
    assert fitted(method, np.full((40, 50), 0.3)).n_clusters_ == 1


@pytest.mark.parametrize("shape", [(80, 80), (100, 100), (160, 120), (100, 100, 3)])
def test_noise_alone_is_one_cluster(shape):
    image = np.random.default_rng(0).normal(128, 20, shape).round().astype("u1")
    assert fitted(FuzzyMRF, image).n_clusters_ == 1


def test_classes_that_are_closer_than_the_noise_is_strong_are_still_counted():
    image = np.random.default_rng(0).normal(0.46 + 0.08 * patches(2), 0.1)
    assert fitted(FuzzyMRF, image).n_clusters_ == 2


@pytest.mark.parametrize("method", METHODS)
def test_samples_that_are_no_image_are_counted_too(method):
    X = np.random.default_rng(0).normal(np.eye(3).repeat(30, axis=0), 0.05)
    with pytest.warns(UserWarning, match="No image_shape"):
        assert method(random_state=0).fit(X).n_clusters_ == 3


@pytest.mark.parametrize(("X", "k"), [([0, 1, 2, 3, 50, 51, 52, 53], 2), ([4] * 30, 1)])
def test_few_samples_are_not_a_cluster_each_and_equal_ones_are_one(X, k):
    with pytest.warns(UserWarning, match="No image_shape"):
        assert FuzzyMRF(random_state=0).fit(np.c_[X]).n_clusters_ == k


def test_a_source_needs_no_count_either():
    image = np.hstack(SWATCHES[:2])
    model = FuzzyRegionMerging(random_state=0)
    for source in (Source(image, image=image), model.prototypes(image)):
        assert model.fit(image=image, source=source).n_clusters_ == 2


@settings(max_examples=15)
@given(st.sampled_from(METHODS), *[st.integers(1, 24)] * 2, st.integers(1, 3), st.integers(1, 256))
def test_any_image_gets_a_count(method, height, width, bands, levels):
    image = np.random.default_rng(levels).integers(levels, size=(height, width, bands))
    model = fitted(method, image)
    assert model.membership_.shape == (height * width, model.n_clusters_)
    assert 1 <= model.n_clusters_ <= height * width


def test_segment_needs_only_the_image():
    assert (fuzzsweep.segment((HEAD * 85).astype("u1")) != HEAD).mean() < 0.001
