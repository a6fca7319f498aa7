import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import fuzzsweep
from fuzzsweep.datasets.kinds import dataset_from


def picture(level):
    """An image, or a mask whose second class is `level`."""
    return np.repeat(np.array([[0, 0, level, level]], np.uint8), 3, axis=0)


def write(folder, files):
    for name, level in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture(level)).save(folder / name, "PNG")


def cases(folder, **written):
    dataset = dataset_from({"kind": "images"} | written, folder)
    return {case.name: case.recipe() for case in dataset.named_cases(0)}


def levels(folder, **written):
    """Of each case's image and masks."""
    return {
        name: [round(255 * case.data.max()), *(int(truth.names[-1]) for truth in case.truths)]
        for name, case in cases(folder, **written).items()
    }


@pytest.mark.parametrize("where", ["{}", "{}/*.png", "{}/*", "{}/**/*.png"])
def test_masks_pair_by_name_among_stray_files(tmp_path, where):
    folder = tmp_path / "run [1]"
    write(folder / "photos", {"a.png": 1, "a_2.png": 2, "Été 3.PNG": 3, "b.png": 4, "._a.png": 9})
    write(folder / "masks", {"a_mask.png": 1, "a_2.png": 2, "e\u0301te\u0301 3-GT.png": 3})
    write(folder / "masks", {"b_mask10.png": 6, "b_mask2.png": 5, "Thumbs.db": 9})
    found = levels(folder, images=where.format("photos"), truth=where.format("masks"))
    assert found == {"a": [1, 1], "a_2": [2, 2], "Été 3": [3, 3], "b": [4, 5, 6]}


@pytest.mark.parametrize(
    ("files", "written"),
    [
        ("a.png b.png a_mask.png b_mask.png", {"images": ".", "truth": "."}),
        ("a.png b.png a_mask.png b_mask.png", {"images": "*.png", "truth": "*_mask.png"}),
        ("a.png b.png a_L.png b_L.png", {"images": ".", "truth": ".", "suffix": "_L"}),
        ("a.bmp b.bmp a.png b.png", {"images": "*.bmp", "truth": "*.png"}),
        ("a/x.png b/x.png a/y.png b/y.png", {"images": "*/x.png", "truth": "*/y.png"}),
        ("a.png b.png m/gt_a.png m/gt_b.png", {"images": ["a.png", "b.png"], "truth": "m"}),
    ],
)
def test_layouts(tmp_path, files, written):
    write(tmp_path, dict(zip(files.split(), [1, 2, 3, 4], strict=True)))
    assert levels(tmp_path, **written) == {"a": [1, 3], "b": [2, 4]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("i/a.png i/b.png m/a.png", r"b\.png has no mask"),
        ("i/a.png m/b.png", r"b\.png has no image"),
        ("i/a.png m/a.png m/a_2.png", r"a_2\.png has no image"),
        ("i/a.png m/a.png m/a_mask.png", r"Both .*a\.png and .*a_mask\.png"),
        ("i/a.png i/a.bmp m/a.png", "would be the case 'a'"),
        ("i/a.png m/notes.txt", "Found no image"),
        ("i/a.png", "no file or folder"),
    ],
)
def test_what_does_not_pair_is_named(tmp_path, files, message):
    write(tmp_path, dict.fromkeys(files.split(), 1))
    with pytest.raises(ValueError, match=message):
        cases(tmp_path, images="i", truth="m")


def test_a_single_mask_needs_no_matching_name_but_the_right_size(tmp_path):
    write(tmp_path, {"a.png": 1, "drawn.png": 2})
    assert levels(tmp_path, images="a.png", truth="drawn.png") == {"a": [1, 2]}
    Image.new("L", (5, 3)).save(tmp_path / "drawn.png")
    with pytest.raises(ValueError, match=r"drawn.png has the size 5 × 3.*a.png has the size 4 × 3"):
        cases(tmp_path, images="a.png", truth="drawn.png")


def test_arrays(tmp_path):
    images, masks = [picture(1), picture(2)], [picture(3), picture(4)]
    assert levels(tmp_path, images=images, truth=masks) == {"image-1": [1, 3], "image-2": [2, 4]}
    named = {"images": {"x": images[0], "y": images[1]}, "truth": {"y": masks[0], "x": masks[1]}}
    assert levels(tmp_path, **named) == {"x": [1, 4], "y": [2, 3]}
    assert levels(tmp_path, images=images[0]) == {"image-1": [1]}


def test_sources_take_the_range_and_may_be_prototypes(tmp_path):
    write(tmp_path, {"a.png": 50, "s.png": 25, "t.png": 7})
    np.save(tmp_path / "centres.npy", centres := np.array([[1.5], [200]]))
    source = [{"path": "s.png", "truth": "t.png"}, picture(100), {"prototypes": "centres.npy"}]
    (case,) = cases(tmp_path, images="a.png", range=100, source=source).values()
    assert [each.data.max() for each in (case, *case.sources[:2])] == [0.5, 0.25, 1]
    assert [each.n_clusters for each in case.sources] == [2, None, 2]
    assert case.sources[2].form == "prototypes"
    assert_array_equal(case.sources[2].data, centres)
    np.save(tmp_path / "centres.npy", [1, 2])
    with pytest.raises(ValueError, match=r"centres\.npy.*one row each"):
        cases(tmp_path, images="a.png", source=source)


@pytest.mark.parametrize("image", ["{}", "img_{}", "Image{}", "{}-img"])
@pytest.mark.parametrize("mask", ["mask_{}", "GT{}", "{}_mask"])
def test_numbered_files_pair_whichever_word_they_carry(tmp_path, image, mask):
    first, second = image.format("01"), image.format("02")
    write(tmp_path, {f"{first}.png": 1, f"{second}.png": 2})
    write(tmp_path, {f"{mask.format('01')}.png": 3, f"{mask.format('02')}.png": 4})
    assert levels(tmp_path, images=".", truth=".") == {first: [1, 3], second: [2, 4]}


def test_cityscapes_needs_one_kind_of_mask_chosen(tmp_path):
    for level, stem in [(1, "bonn/bonn_000000_000019"), (2, "ulm/ulm_000000_000019")]:
        write(tmp_path, {f"left/val/{stem}_leftImg8bit.png": level})
        write(tmp_path / "fine/val", {f"{stem}_gtFine_color.png": 9})
        write(tmp_path / "fine/val", {f"{stem}_gtFine_labelIds.png": level + 2})
    images = "left/val/*/*.png"
    with pytest.raises(ValueError, match=r"2 kinds of mask.*color\.png and .*labelIds\.png"):
        cases(tmp_path, images=images, truth="fine/**/*.png")
    for truth in [{"truth": "fine/**/*_labelIds.png"}, {"truth": "fine/**", "suffix": "_labelIds"}]:
        assert levels(tmp_path, images=images, **truth) == {
            "bonn-bonn_000000_000019_leftImg8bit": [1, 3],
            "ulm-ulm_000000_000019_leftImg8bit": [2, 4],
        }


@pytest.mark.parametrize(("images", "truth"), [(".", "."), ("*.jpg", "*.png"), ("*.jpg", ".")])
def test_two_observers_in_the_folder_of_the_images(tmp_path, images, truth):
    for level, eye in [(1, "Image_01L"), (4, "Image_01R")]:
        ends = [".jpg", "_1stHO.png", "_2ndHO.png"]
        write(tmp_path, {eye + end: level + i for i, end in enumerate(ends)})
    found = levels(tmp_path, images=images, truth=truth)
    assert found == {"Image_01L": [1, 2, 3], "Image_01R": [4, 5, 6]}


def test_each_pattern_of_a_list_may_be_an_annotator(tmp_path):
    names = [
        "im1.ppm",
        "im2.ppm",
        "vk/im1.vk.pgm",
        "vk/im2.vk.pgm",
        "ah/im1.ah.pgm",
        "ah/im2.ah.pgm",
    ]
    for level, name in enumerate(names, start=1):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(picture(level)).save(tmp_path / name)
    assert levels(tmp_path, images=".", truth=["vk", "ah"]) == {"im1": [1, 3, 5], "im2": [2, 4, 6]}
    with pytest.raises(ValueError, match="Both"):
        cases(tmp_path, images=".", truth=["vk", "vk"])


def test_a_position_in_a_list_is_not_a_files_number(tmp_path):
    write(tmp_path, {"scan1.png": 1, "scan2.png": 2})
    with pytest.raises(ValueError, match="'image-1' has no image"):
        cases(tmp_path, images=["scan2.png", "scan1.png"], truth=[picture(2), picture(1)])


def test_a_folder_without_images_says_what_it_holds(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/im1.ppm.gz").write_bytes(gzip.compress(b"P6"))
    with pytest.raises(ValueError, match=r"im1\.ppm\.gz is compressed with gzip"):
        cases(tmp_path, images="set")
    with pytest.raises(ValueError, match="only folders, such as set"):
        cases(tmp_path, images=".")


def write_classes(folder, *masks):
    write(folder / "photos", {"a.png": 9})
    (folder / "masks").mkdir()
    for number, row in enumerate(masks, start=1):
        mask = np.array([row] * 3, np.uint8)
        Image.fromarray(mask).save(folder / "masks" / f"a_class{number}.png")
    return {"images": "photos", "truth": "masks"}


def test_a_mask_for_each_class_is_not_taken_for_annotators(tmp_path):
    files = write_classes(tmp_path, [255, 0, 0, 0], [0, 0, 0, 0], [0, 0, 255, 255])
    with pytest.raises(ValueError, match="masks_are: classes"):
        cases(tmp_path, **files)
    assert len(cases(tmp_path, **files, masks_are="annotators")["a"].truths) == 3

    case = cases(tmp_path, **files, masks_are="classes", class_names={3: "kidney"})["a"]
    assert (case.n_clusters, case.truths[0].names) == (3, ("0", "1", "kidney"))
    assert_array_equal(case.truths[0].codes[0], [1, 0, 2, 2])


def test_of_nested_classes_the_later_wins(tmp_path):
    files = write_classes(tmp_path, [0, 1, 1, 2], [0, 0, 1, 0])
    assert len(cases(tmp_path, **files, ignore=2)["a"].truths) == 2  # annotators overlap like this
    (truth,) = cases(tmp_path, **files, masks_are="classes", ignore=2)["a"].truths
    assert_array_equal(truth.codes[0], [0, 1, 2, -1])
    with pytest.raises(ValueError, match="mask 1 marks several: 0, 1, 2"):
        cases(tmp_path, **files, masks_are="classes")


@pytest.mark.parametrize("brightest", [1500, 9000, 20000])
def test_a_16_bit_source_has_its_targets_scale(tmp_path, brightest):
    def equal_to_source(image, source):
        return image == source.image[0, 0]

    counts = np.array([[1000, 1000, 100, 3000]] * 3, np.uint16)
    Image.fromarray(counts).save(tmp_path / "target.png")
    Image.fromarray(np.where(counts == 3000, brightest, counts)).save(tmp_path / "source.tif")
    files = {"images": "target.png", "source": "source.tif"}
    case = cases(tmp_path, **files)["target"]
    assert_array_equal(case.sources[0].data[:, :3], case.data[:, :3])
    assert cases(tmp_path, **files, range="data")["target"].sources[0].data.max() == 1

    image, source = tmp_path / "target.png", tmp_path / "source.tif"
    labels = fuzzsweep.segment(image, algorithm=equal_to_source, source=source)
    assert_array_equal(labels == labels[0, 0], counts == 1000)
