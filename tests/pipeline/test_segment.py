import numpy as np
import pytest
from PIL import Image
from sweeping import command

import fuzzsweep
from fuzzsweep.algorithms import FCM, KLTFCM, Source

TRUTH = np.repeat(np.repeat([[0, 1], [2, 2]], 20, axis=0), 25, axis=1)
COLOURS = np.array([[200, 60, 60], [60, 200, 60], [60, 60, 200]])
IMAGE = np.clip(
    COLOURS[TRUTH] + np.random.default_rng(0).normal(0, 25, (40, 50, 3)), 0, 255
).astype(np.uint8)
PIXELS = IMAGE.reshape(-1, 3).astype(np.float32)


def by_intensity(labels):
    means = [PIXELS[labels == each].mean() for each in range(labels.max() + 1)]
    return np.argsort(np.argsort(means))[labels].reshape(TRUTH.shape)


@pytest.fixture
def folder(tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "é a.png")
    Image.fromarray(IMAGE[::-1]).save(tmp_path / "b.tif")
    return tmp_path


@pytest.mark.parametrize("algorithm", [None, "fcm", "flicm", "sklearn.cluster.KMeans"])
def test_any_algorithm_labels_from_zero(algorithm):
    labels = fuzzsweep.segment(IMAGE, 3, algorithm)
    assert set(labels.flat) == {0, 1, 2}
    assert fuzzsweep.score(labels, TRUTH)["ca"] > 0.98


def test_paths_depths_and_lists_give_the_estimators_own_labels(folder):
    expected = by_intensity(FCM(5, m=1.5, random_state=2).fit(PIXELS).labels_)
    forms = [IMAGE, IMAGE / 255, IMAGE.astype(np.uint16) * 257, folder / "é a.png"]
    for labels in fuzzsweep.segment(forms, 5, "fcm", random_state=2, m=1.5):
        np.testing.assert_array_equal(labels, expected)


def test_a_source_is_an_image_or_its_prototypes(folder):
    source = Source(PIXELS[::-1].copy(), n_clusters=4)
    model = KLTFCM(5, lam=500, random_state=0).fit(PIXELS, source=source)
    np.save(folder / "saved.npy", model.source_centers_)
    for given in (
        {"source": IMAGE[::-1, ::-1], "source_clusters": 4},
        {"prototypes": folder / "saved.npy"},
    ):
        labels = fuzzsweep.segment(IMAGE, 5, "kl-tfcm-f", lam=500, **given)
        np.testing.assert_array_equal(labels, by_intensity(model.labels_))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "kl-tfcm-f"}, "needs a source"),
        ({"algorithm": "fcm", "source": IMAGE}, "takes no source"),
        ({"algorithm": "fcm", "mm": 2}, "Did you mean 'm'"),
        ({"algorithm": "mvmc"}, "needs a table"),
        ({"n_clusters": 9999}, "9999 clusters in 2000 samples"),
        ({"source_clusters": 4}, "no source image"),
        ({"algorithm": "kl-tfcm-f", "prototypes": __file__}, "not an NPY file"),
        ({"n_clusters": 2.5}, "whole number"),
        ({"n_clusters": None, "algorithm": "fcm"}, "fcm cannot find the number of clusters"),
        ({"n_clusters": None, "algorithm": "sklearn.cluster.KMeans"}, "cannot find the number"),
        ({"axes": "zyx", "algorithm": "region-merging"}, "2-D images only.*such as fcm"),
        ({"roi": TRUTH[1:]}, "region array has the size"),
        ({"roi": TRUTH * 0}, "No sample"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fuzzsweep.segment(IMAGE, **{"n_clusters": 3} | options)


def test_the_command_writes_labels_overlays_and_memberships_for_many(folder):
    extras = ["--overlay", "over", "--memberships", "degrees", "-a", "fcm", "-p", "m=1.5"]
    assert (
        command("segment", "é a.png", "b.tif", "-k", 3, "-o", "out", *extras, cwd=folder).returncode
        == 0
    )
    labels = np.asarray(Image.open(folder / "out/é a.png"))
    np.testing.assert_array_equal(labels, fuzzsweep.segment(IMAGE, 3, "fcm", m=1.5))
    np.testing.assert_array_equal(np.load(folder / "degrees/é a.npy").argmax(axis=2), labels)
    hues = np.asarray(Image.open(folder / "over/b.png").convert("HSV"))[..., 0] // 32
    assert fuzzsweep.score(hues, TRUTH[::-1])["ca"] > 0.95


def test_memberships_replace_our_own_arrays_and_never_the_users(folder):
    line = "segment", "b.tif", "-a", "fcm", "-o", "out", "--memberships", "degrees", "-k"
    for n_clusters in (2, 3):
        assert command(*line, n_clusters, cwd=folder).returncode == 0
        assert np.load(folder / "degrees/b.npy", mmap_mode="r").shape[-1] == n_clusters
    theirs = np.full((*TRUTH.shape, 2), 0.5, np.float32)
    np.save(folder / "degrees/b.npy", theirs)
    assert "never overwritten" in command(*line, 3, cwd=folder).stderr
    np.testing.assert_array_equal(np.load(folder / "degrees/b.npy"), theirs)


@pytest.mark.parametrize("out", ["é a.png", ".", "link.png"])
def test_the_command_never_overwrites_its_input(folder, out):
    (folder / "link.png").hardlink_to(folder / "é a.png")
    result = command("segment", "é a.png", "-k", 3, "-o", out, cwd=folder)
    assert result.returncode == 2
    assert "never overwritten" in result.stderr
    np.testing.assert_array_equal(Image.open(folder / "é a.png"), IMAGE)


def test_a_palette_image_is_segmented_by_its_colours():
    picture = Image.fromarray(IMAGE).convert("P")
    labels, expected = fuzzsweep.segment([picture, np.asarray(picture.convert("RGB"))], 3, "fcm")
    np.testing.assert_array_equal(labels, expected)


def test_one_image_goes_into_a_new_folder_and_its_warning_names_it(folder):
    Image.new("RGB", (8, 8)).save(folder / "flat.png")
    result = command("segment", "flat.png", "-k", 2, "-a", "fcm", "-o", "new", cwd=folder)
    assert (folder / "new/flat.png").is_file()
    assert result.stderr.startswith("fuzzsweep: flat.png: Collapsed: centres 0 and 1")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("segment", ".", "-k", 2, "-o", "out"), ". is a folder"),
        (("segment", "b.tif", "-k", 2, "-o", "b.tif/out.png"), "b.tif is a file"),
        (("segment", "b.tif", "-k", 2, "-o", "x.png", "--overlay", "X.png"), "written twice"),
        (("init", "b.tif"), "b.tif is a file"),
    ],
)
def test_files_and_folders_in_each_others_place_are_bad_input(folder, arguments, message):
    result = command(*arguments, cwd=folder)
    assert result.returncode == 2
    assert message in result.stderr


def test_a_folder_of_masks_is_never_overwritten_but_our_own_output_is(folder):
    line = ("segment", "é a.png", "-k", 3, "-a", "fcm", "-o", "masks")
    assert [command(*line, cwd=folder).returncode for _ in range(2)] == [0, 0]
    Image.new("L", (4, 4)).save(folder / "masks/é a.png")
    assert "never overwritten" in command(*line, cwd=folder).stderr
    assert Image.open(folder / "masks/é a.png").size == (4, 4)


def test_the_number_is_left_to_a_method_that_finds_it_or_takes_none():
    def bright(X):
        return np.where(X[:, 0] > 130, -7, 1000)

    def finds(X, n_clusters=None):
        return np.arange(len(X)) % (n_clusters or 4)

    image = IMAGE[..., 0]
    np.testing.assert_array_equal(fuzzsweep.segment(image, algorithm=bright), image > 130)
    assert [fuzzsweep.segment(image, k, finds).max() for k in (None, 2)] == [3, 1]


def test_without_k_the_command_says_what_it_found(folder):
    Image.fromarray(np.repeat(np.uint8([0, 120, 250]), 600).reshape(45, 40)).save(folder / "3.png")
    result = command("segment", "3.png", "-o", "found.png", cwd=folder)
    assert result.stderr.startswith("fuzzsweep: 3.png: Found 3 clusters. auto used fuzzy-mrf")
