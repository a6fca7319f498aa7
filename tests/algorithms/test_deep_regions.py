"""deep-regions on features that need no network. tests/deep has the real model."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from scipy.cluster.hierarchy import linkage
from skimage import data, measure
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sweeping import MOSAICS, run_here, write

import fuzzsweep
from fuzzsweep.algorithms import DeepRegions, Grid
from fuzzsweep.algorithms.collapse import CollapseWarning
from fuzzsweep.algorithms.deep.photograph import denoised
from fuzzsweep.algorithms.imaging.features import interpolated
from fuzzsweep.algorithms.kernels.regions import after_merges, merge_neighbours
from fuzzsweep.datasets.store import Store

Y, X = np.indices((96, 128))
DISC = np.hypot(Y - 50, X - 43) < 27
SCENE = np.where(DISC, 2, Y > 37)  # a disc before a sky and a ground
COLOURS = np.array([[0.4, 0.6, 0.9], [0.3, 0.6, 0.2], [0.8, 0.3, 0.2]])


def picture(labels, noise=0.01):
    return (COLOURS[labels] + np.random.default_rng(0).normal(0, noise, (96, 128, 3))).clip(0, 1)


def shares(labels, side=16):
    """Features that know what each patch shows, but not where in it."""
    return measure.block_reduce(np.eye(3)[labels], (side, side, 1), np.mean)


def fitted(image, patches, *arguments, roi=None, **params):
    return DeepRegions(*arguments, **params).fit(image=image, patch_features=patches, roi=roi)


@pytest.fixture(scope="module")
def tree():
    photo = data.astronaut()[::4, ::4]
    return fitted(photo, measure.block_reduce(photo / 255, (8, 8, 1), np.mean)).hierarchy_


@pytest.mark.parametrize("noise", [0, 0.01, 0.2])
@pytest.mark.parametrize("n_clusters", [None, 3])
def test_outlines_are_far_finer_than_the_patches(noise, n_clusters):
    model = fitted(picture(SCENE, noise), shares(SCENE), n_clusters)
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(SCENE.ravel(), model.labels_) > 0.96


def test_features_overrule_a_stronger_edge_within_one_thing():
    image = picture(np.where(X < 64, 0, 1))
    image[:48] *= 0.5
    labels = fitted(image, shares((X >= 64).astype(int)), 2).labels_
    assert adjusted_rand_score((X >= 64).ravel(), labels) > 0.95


def test_two_regions_are_a_figure_and_a_ground_of_two_things():
    labels = fitted(picture(SCENE), shares(SCENE), 2).labels_
    assert np.mean(labels == DISC.ravel()) > 0.98
    without = fitted(picture(SCENE), shares(SCENE), 2, frame=0).labels_
    assert adjusted_rand_score(DISC.ravel(), without) < 0.5


def test_the_edge_of_a_region_of_interest_is_its_frame():
    roi = abs(Y - 48) / 48.5 + abs(X - 64) / 64.5 < 1
    disc = np.hypot(Y - 52, X - 64) < 20
    scene = np.where(disc, 2, Y > 44)
    labels = fitted(picture(scene), shares(scene), 2, roi=roi).labels_
    assert np.mean(labels == disc[roi]) > 0.97


@pytest.mark.parametrize("count", [1, 2, 3, 7, 40])
def test_it_gives_as_many_regions_as_are_asked_for(count):
    model = fitted(picture(SCENE), shares(SCENE), count)
    assert np.unique(model.labels_).tolist() == list(range(count))
    assert not model.collapsed_


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 2), (40, 3), (30, 30)])
def test_a_constant_image_is_one_region(shape):
    image, patches = np.full(shape, 0.5), np.ones((3, 3, 2))
    assert fitted(image, patches).n_clusters_ == 1
    if image.size > 1:
        with pytest.warns(CollapseWarning):
            assert fitted(image, patches, 2).collapsed_


def test_nothing_outside_the_region_is_read_even_between_its_parts():
    roi = abs(X - 100) > 4
    image = picture(SCENE)
    expected = fitted(image, shares(SCENE), 3, roi=roi)
    assert adjusted_rand_score(SCENE[roi], expected.labels_) > 0.96
    image[~roi] = np.nan
    np.testing.assert_array_equal(
        fitted(image, shares(SCENE), 3, roi=roi).labels_, expected.labels_
    )
    assert not expected.hierarchy_.contours()[~roi].any()


def test_a_large_image_with_a_region_keeps_its_outlines():
    y, x = np.indices((1201, 1403))
    scene, roi = np.where(np.hypot(y - 610, x - 500) < 333, 2, y > 444), abs(x - y - 900) > 9
    model = fitted(COLOURS[scene], shares(scene[:1200, :1400], 100), roi=roi)
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(scene[roi], model.labels_) > 0.99


def test_pixels_and_grey_levels_give_what_the_image_does():
    levels = np.rint(255 * picture(SCENE)).astype(np.uint8)
    model = clone(DeepRegions(4))
    model.fit(levels.reshape(-1, 3), image_shape=(96, 128), patch_features=shares(SCENE))
    expected = fitted(levels / 255, shares(SCENE), 4).labels_
    assert adjusted_rand_score(model.labels_, expected) > 0.99


@pytest.mark.parametrize(
    ("params", "inputs", "message"),
    [
        ({"n_clusters": 3, "scale": 2}, {}, "keep one"),
        ({"scale": 0}, {}, "scale must be"),
        ({"n_clusters": 10**6}, {}, "Cannot find"),
        ({}, {"image": np.zeros((8, 8, 5))}, "grey or RGB"),
        ({}, {"image": np.zeros((8, 8, 8, 1))}, "2-D image"),
        ({}, {"image": np.full((8, 8), np.nan)}, "NaN"),
        ({}, {"image": None, "X": np.zeros((9, 3))}, "image_shape"),
        ({}, {"patch_features": np.zeros((4, 4))}, "rows, columns, D"),
        ({}, {"patch_features": np.full((4, 4, 2), np.inf)}, "infinity"),
    ],
)
def test_bad_input_is_named(params, inputs, message):
    with pytest.raises(ValueError, match=message):
        DeepRegions(**params).fit(**{"image": DISC, "patch_features": shares(SCENE)} | inputs)


@given(st.integers(1, 200), st.integers(1, 200))
def test_cuts_are_nested_and_connected(tree, one, other):
    coarse, fine = (tree.cut(n_regions=count) for count in sorted((one, other)))
    assert len(np.unique(fine * 1000 + coarse)) == fine.max() + 1 == max(one, other)
    assert measure.label(fine.reshape(128, 128) + 1).max() == max(one, other)


@pytest.mark.parametrize("scale", [0.01, 0.1, 1])
def test_the_contours_above_a_scale_are_the_borders_of_its_cut(tree, scale):
    labels = np.pad(tree.cut(scale=scale).reshape(128, 128), (0, 1), "edge")
    borders = (labels[:-1, :-1] != labels[1:, :-1]) | (labels[:-1, :-1] != labels[:-1, 1:])
    assert borders.any()
    np.testing.assert_array_equal(tree.contours() > scale, borders)


@given(st.integers(0, 1000), st.integers(2, 25))
def test_where_all_regions_touch_the_merging_is_wards(seed, count):
    points = 100 * np.random.default_rng(seed).normal(size=(count, 3))
    pairs = np.column_stack(np.triu_indices(count, 1))
    borders, powers = np.ones((len(pairs), 1)), np.array([1.0, 1, 0])
    merges, costs = merge_neighbours(points, np.ones(count), pairs, borders, powers, 1)
    np.testing.assert_allclose(2 * np.exp(costs), linkage(points, "ward")[:, 2] ** 2, 1e-4)
    assert not after_merges(merges, count).any()


def test_joined_borders_count_by_their_lengths():
    pairs, borders = np.array([[0, 1], [0, 2], [1, 2]]), np.array([[1.0, 1], [1, 10], [3, 6]])
    powers = np.array([0.0, 0, 0, 1])
    costs = merge_neighbours(np.zeros((3, 1)), np.ones(3), pairs, borders, powers, 1)[1]
    np.testing.assert_allclose(np.exp(costs), [1, 16 / 4])


@pytest.mark.parametrize("bands", [1, 3])
def test_noise_is_removed_and_a_clean_photograph_is_left_alone(bands):
    clean = (data.chelsea()[50:200, 100:300] / 255).astype(np.float32)
    assert np.mean(abs(denoised(clean) - clean) > 1e-5) < 1e-3  # a few black values are isolated
    noise = np.random.default_rng(0).normal(0, 0.1, (150, 200, bands)).astype(np.float32)
    assert (denoised((clean + noise).clip(0, 1)) - clean).std() < noise.std() / 2


@given(st.integers(1, 9), st.integers(1, 9), st.integers(9, 40), st.integers(9, 40))
def test_patches_are_interpolated_as_scipy_zooms(rows, columns, height, width):
    patches = np.random.default_rng(0).random((rows, columns, 2))
    zoom = (height / rows, width / columns, 1)
    expected = ndimage.zoom(patches, zoom, order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(
        interpolated(patches, Grid((height, width))), expected.reshape(-1, 2)
    )


def test_segment_does_not_take_the_features_to_every_pixel():
    def wide(image):
        return np.tile(shares(SCENE), 200).astype(np.float32)

    wide.by_patch = True
    image = picture(SCENE).repeat(3, axis=0).repeat(3, axis=1)
    fitted(image, shares(SCENE))  # so that compiling does not count
    tracemalloc.start()
    try:
        labels = fuzzsweep.segment(image, 3, "deep-regions", wide)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert labels.max() == 2
    assert peak < labels.size * 600 * 4  # one copy of them


def test_a_sweep_of_scales_extracts_and_merges_once_a_case(tmp_path, monkeypatch):
    from fuzzsweep.algorithms.deep import estimator

    file = write(
        tmp_path / "mine.py",
        """
        def blocks(image):
            return image.reshape(4, 8, 4, 8, 1).mean(axis=(1, 3))

        blocks.by_patch = True
        """,
    )
    trees, agglomerate = [], estimator.agglomerate
    monkeypatch.setattr(estimator, "agglomerate", lambda *a: trees.append(a) or agglomerate(*a))
    scales = {"name": "deep-regions", "grid": {"scale": [1e-6, 0.01, 1e6]}}
    algorithms = [each | {"features": f"{file}:blocks"} for each in (scales, {"name": "fcm"})]
    sweep = {"datasets": [MOSAICS], "algorithms": algorithms, "metrics": ["pri"], "trials": 2}
    sweep["label_maps"] = "all"  # or else so cheap a fit would be repeated for its map
    fits = run_here(sweep, tmp_path / "run").fits
    assert set(fits.status) == {"ok"}
    assert fits.query("algorithm == 'deep-regions'").groupby("case").pri.nunique().min() > 1
    assert len(trees) == 3
    stored = list((tmp_path / "run").rglob("features-*.zip"))
    shapes = [Store(str(each.parent)).load(each.name).arrays["data"].shape for each in stored]
    assert shapes == [(4, 4, 1)] * 4  # three mosaics, and the source that they share


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": "gabor"}, "needs features by patch"),
        ({"n_clusters": 3, "scale": 2}, "3 clusters are wanted"),
        ({"n_clusters": 3, "frame": 1}, "needs two clusters"),
        ({"frame": 1}, "needs two clusters"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(arguments, message):
    def blocks(image):
        return shares(SCENE)

    blocks.by_patch = True
    with pytest.raises(ValueError, match=message):
        fuzzsweep.segment(DISC, algorithm="deep-regions", **{"features": blocks} | arguments)


@pytest.mark.parametrize(
    "words",
    [
        ["segment", "disc.png", "--algorithm", "deep-regions"],
        ["segment", "disc.png", "-k", "2", "--algorithm", "fcm", "--features", "dinov2"],
        ["run", "sweep.yaml", "--workers", "0"],
    ],
)
def test_without_the_extra_it_says_what_to_install(tmp_path, words):
    Image.fromarray(DISC).save(tmp_path / "disc.png")
    write(tmp_path / "sweep.yaml", f"datasets: [{MOSAICS}]\nalgorithms: [deep-regions]")
    hidden = ["torch", "transformers", "huggingface_hub", "safetensors"]
    # SciPy looks into sys.modules for torch, so the import system must do the hiding.
    code = f"""
import importlib.machinery as machinery
find = machinery.PathFinder.find_spec
machinery.PathFinder.find_spec = lambda name, *a: None if name in {hidden} else find(name, *a)
from fuzzsweep.pipeline.cli import main
main()
"""
    line = [sys.executable, "-c", code, *words, "--out", "out.png"]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode
    assert "fuzzsweep[deep]" in result.stderr
    assert "Traceback" not in result.stderr
