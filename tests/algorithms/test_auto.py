import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data

import fuzzsweep
from fuzzsweep.algorithms import Auto, FuzzyMRF, FuzzyRegionMerging, Grid, Source
from fuzzsweep.algorithms.auto.estimator import choose
from fuzzsweep.datasets.noise import gaussian, salt_pepper

HEAD = np.digitize(data.shepp_logan_phantom(), [0.05, 0.25, 0.7])
TEXTURES = np.hstack([data.brick()[:200, :100], data.grass()[:200, :100]]) / 255


def noisy(image, variance, share):
    rng = np.random.default_rng(0)
    return salt_pepper(gaussian(image.astype("f4"), rng, var=variance), rng, share).clip(0, 1)


def chosen(image, k):
    grid = Grid(image.shape[:2])
    return choose(grid.rows(image).astype("f4"), grid, k).method


@pytest.mark.parametrize(("variance", "share"), [(0, 0), (0.03, 0), (0, 0.3), (0.01, 0.1)])
def test_flat_classes_are_classes_under_any_noise(variance, share):
    assert chosen(noisy(data.horse(), variance, share), 2) == "fuzzy-mrf"
    assert chosen(noisy(HEAD / 3, variance, share), 4) == "fuzzy-mrf"


@pytest.mark.parametrize(("variance", "share"), [(0, 0), (0.03, 0), (0, 0.1)])
def test_photographs_and_textures_are_regions_under_any_noise(variance, share):
    assert chosen(noisy(data.coffee() / 255, variance, share), 5) == "region-merging"
    assert chosen(noisy(TEXTURES, variance / 10, share), 2) == "region-merging"


@pytest.mark.parametrize(("k", "shade"), [(5, 0), (3, 0.6), (5, 0.3)])
def test_fine_flat_classes_are_classes_under_uneven_light(k, shade):
    rng = np.random.default_rng(k)
    relief = ndimage.gaussian_filter(rng.standard_normal((160, 200)), 3)
    truth = np.digitize(relief, np.quantile(relief, np.arange(1, k) / k))
    image = (0.2 + 0.6 * truth / (k - 1)) * np.linspace(1, 1 - shade, 200)
    assert (fuzzsweep.segment(rng.normal(image, 0.01), k) != truth).mean() < 0.01


@pytest.mark.parametrize("page", [data.page(), 255 - data.page(), 1e4 + 40.0 * data.page()])
def test_marks_may_be_dark_or_bright_in_any_unit(page):
    assert chosen(page, 2) == "fuzzy-mrf"


def test_within_a_mask_smooth_folds_are_classes_and_textures_are_still_regions():
    folds = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((200, 200)), 3)
    grid = Grid((200, 200), np.hypot(*np.indices((200, 200)) - 99.5) < 100)
    assert choose(grid.rows(folds), grid, 3).method == "fuzzy-mrf"
    assert choose(grid.rows(TEXTURES), grid, 2).method == "region-merging"


def test_a_scene_goes_by_its_bands_unless_it_is_flat():
    def scene(image, bands):
        return image[::4, ::4, None] * np.linspace(0.5, 1, bands)

    assert chosen(scene(data.camera(), 8), 5) == "fuzzy-mrf"
    assert chosen(scene(data.camera(), 100), 5) == "region-merging"
    assert chosen(scene(data.horse(), 100), 2) == "fuzzy-mrf"


def test_the_result_is_the_methods_own_and_a_new_fit_leaves_nothing_behind():
    model, page = Auto(2, random_state=0), data.page().astype("f4")
    direct = FuzzyMRF(2, random_state=0).fit(page.reshape(-1, 1), image_shape=page.shape)
    np.testing.assert_array_equal(model.fit(image=page).membership_, direct.membership_)
    np.testing.assert_array_equal(model.field_, direct.field_)
    assert "used fuzzy-mrf" in model.note_
    assert "region-merging" in model.note_

    direct = FuzzyRegionMerging(2, random_state=0).fit(image=TEXTURES)
    np.testing.assert_array_equal(model.fit(image=TEXTURES).membership_, direct.membership_)
    assert not hasattr(model, "field_")


def test_a_volume_and_a_source_get_the_method_that_takes_them():
    volume = np.stack([TEXTURES[::4, ::4]] * 3)
    model = Auto(2, random_state=0).fit(image=volume, image_shape=volume.shape)
    assert model.method_ == "fuzzy-mrf"
    assert "region-merging" not in model.note_
    source = Source(TEXTURES.reshape(-1, 1), n_clusters=2, image=TEXTURES)
    assert model.fit(image=data.horse()[::4, ::4], source=source).method_ == "region-merging"


@settings(max_examples=25)
@given(st.integers(3, 60), st.integers(3, 60), st.integers(1, 6), st.integers(1, 5), st.data())
def test_any_image_gets_labels_that_ignore_the_outside(height, width, bands, k, drawn):
    rng = np.random.default_rng(k)
    image = rng.integers(drawn.draw(st.sampled_from([1, 2, 256])), size=(height, width, bands))
    roi = rng.random((height, width)) < drawn.draw(st.sampled_from([0.6, 1]))
    roi[:3, :3] = True
    labels = Auto(k, random_state=0).fit(image=image, roi=roi).labels_
    spoilt = np.where(roi[..., None], image, np.nan).astype("f4")
    assert labels.shape == (roi.sum(),)
    np.testing.assert_array_equal(
        Auto(k, random_state=0).fit(image=spoilt, roi=roi).labels_, labels
    )


def test_segment_is_right_on_flat_classes_by_default():
    labels = fuzzsweep.segment((HEAD * 85).astype("u1"), 4)
    assert (labels != HEAD).mean() < 0.001
