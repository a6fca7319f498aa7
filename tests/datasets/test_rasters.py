import gzip
import json
import pickle
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasters import AFFINE, COVER, SCAN, SCENE, TISSUES, TRANSFORM, geotiff, mat73, nifti, ome_zarr
from scipy.io import savemat

from fuzzsweep.datasets.images import case_recipe, read_case, read_intensities, scale_of
from fuzzsweep.datasets.io.raster import open_raster
from fuzzsweep.sweeps.code.naming import digest

SPACING = (2, 1.5, 0.5)
OME = {"axes": "ZYX", "PhysicalSizeZ": 2, "PhysicalSizeY": 1.5, "PhysicalSizeX": 500}
IMAGEJ = {"imagej": True, "resolution": (2, 1 / 1.5), "metadata": {"axes": "ZYX", "spacing": 2}}
NAMED = {
    "a.nii": nifti,
    "a.nii.gz": lambda p, v: nifti(p, v[..., None]),
    "two.nii": lambda p, v: nifti(p, v, kind=nibabel.Nifti2Image),
    "imagej.tif": lambda p, v: tifffile.imwrite(p, v, **IMAGEJ),
    "a.ome.tif": lambda p, v: tifffile.imwrite(
        p, v, compression="zlib", metadata=OME | {"PhysicalSizeXUnit": "nm"}
    ),
    "a.ome.zarr": ome_zarr,
    "old.zarr": lambda p, v: ome_zarr(p, v[None, None], "tczyx", (1, 1, *SPACING), "0.4"),
}
BARE = {
    "a.npy": np.save,
    "fortran.npy": lambda p, v: np.save(p, np.asfortranarray(v, ">i2")),
    "bare.tif": lambda p, v: tifffile.imwrite(p, v, byteorder=">"),
    "pages.tif": lambda p, v: tifffile.imwrite(p, v, metadata=None, compression="lzw"),
    "v7.mat": lambda p, v: savemat(p, {"scan": v, "echo": 3.0}, do_compression=True),
    "v73.mat": lambda p, v: mat73(p, scan=v),
}


def by_windows(raster, values):
    gathered = np.zeros((*raster.shape, raster.channels), raster.dtype)
    for window in raster.windows(values):
        block = raster.read(window).values
        assert block.dtype == raster.dtype
        gathered[window] += block
    return gathered


@pytest.mark.parametrize("name", NAMED | BARE)
def test_a_volume_is_the_same_in_every_format(tmp_path, name):
    (NAMED | BARE)[name](path := tmp_path / name, SCAN)
    told = {} if name in NAMED else {"axes": "zyx", "spacing": SPACING}
    raster = pickle.loads(pickle.dumps(open_raster(path, **told)))
    assert (raster.shape, raster.channels, raster.dtype) == (SCAN.shape, 1, np.int16)
    assert_allclose(raster.spacing, SPACING)
    assert_array_equal(by_windows(raster, 300)[..., 0], SCAN)
    assert_array_equal(raster.read(np.s_[2:5, -4:, 3:4]).values[..., 0], SCAN[2:5, -4:, 3:4])
    case = read_case(path, **told)
    assert_array_equal(case.data, (SCAN / SCAN.max()).astype(np.float32), strict=True)
    assert case.units == ((0,), (SCAN.max(),), False)
    assert json.loads(json.dumps(case.placement)) == case.placement


@pytest.mark.parametrize("name", BARE)
def test_unnamed_axes_are_settled_by_the_truth_or_refused(tmp_path, name):
    BARE[name](path := tmp_path / name, SCAN)
    BARE[name](mask := tmp_path / f"mask-{name}", TISSUES)
    with pytest.raises(ValueError, match=f"{name}.*Set `axes`"):
        read_case(path)
    volume = read_case(path, [mask])
    assert_array_equal(volume.truths[0].codes, TISSUES)
    assert_array_equal(read_case(path, [TISSUES[5]]).data, np.moveaxis(volume.data, 0, 2), "cyx")
    if name != "pages.tif":
        assert read_case(path, [TISSUES[..., 3]]).shape == (10, 12)


def test_axes_that_stay_in_doubt_or_contradict_the_file(tmp_path):
    with pytest.raises(ValueError, match="Set `axes`"):
        read_case(np.zeros((20, 20, 20)), [np.eye(20)])
    series = nifti(tmp_path / "a.nii", np.stack([SCAN, 2 * SCAN], axis=3))
    with pytest.raises(ValueError, match=r"series in time.*xyzc"):
        read_case(series)
    assert read_case(series, axes="xyzc").data.shape == (*SCAN.shape, 2)
    tifffile.imwrite(stack := tmp_path / "a.tif", SCAN, **IMAGEJ)
    assert read_case(stack, axes="cyx").data.shape == (12, 14, 10)
    for told, cause in [
        ({"axes": "yxc"}, "the file has the axes zyx"),
        ({"axes": "yx"}, "has the shape"),
        ({"axes": "zzx"}, "a letter for each axis"),
        ({"spacing": [1, 1]}, "spatial axes are zyx"),
        ({"spacing": [1, 0, 1]}, "above 0"),
        ({"variable": "x"}, "only a MAT file"),
    ]:
        with pytest.raises(ValueError, match=cause):
            read_case(stack, **told)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.permutations("zyxc"), st.lists(st.integers(1, 5), min_size=4, max_size=4))
def test_channels_come_last_from_any_order(axes, shape):
    values = np.arange(np.prod(shape)).reshape(shape) + 300
    raster = open_raster(values, axes="".join(axes))
    assert_array_equal(raster.read().values, np.moveaxis(values, axes.index("c"), -1))


def test_nifti_scaling_and_header(tmp_path):
    path = nifti(tmp_path / "a.nii.gz", SCAN * 0.37, dtype=np.int16)
    mask = nifti(tmp_path / "mask.nii.gz", TISSUES * 1.0, dtype=np.int16)
    assert nibabel.load(mask).dataobj.slope != 1
    assert_array_equal(open_raster(path).read().values[..., 0], nibabel.load(path).get_fdata())
    case = read_case(path, [mask], roi="nonzero")
    assert_array_equal(case.truths[0].codes, TISSUES - 1)
    assert_array_equal(case.placement["affine"], AFFINE)


def test_a_mat_file_with_several_matrices(tmp_path):
    savemat(tmp_path / "v7.mat", {"cube": SCENE, "gt": COVER})
    for path in (tmp_path / "v7.mat", mat73(tmp_path / "v73.mat", cube=SCENE, gt=COVER)):
        with pytest.raises(ValueError, match="set `variable` to one of cube, gt"):
            read_case(path)
        case = read_case(path, [path], variable="cube", truth_variable="gt")
        assert_array_equal(case.data, (SCENE / SCENE.max()).astype(np.float32))
        assert_array_equal(case.truths[0].codes, COVER - 1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"interleave": "band", "blockysize": 8},
        {"tiled": True, "blockxsize": 16, "blockysize": 16},
    ],
    ids=str,
)
def test_a_geotiff_by_windows_has_the_bits_of_the_whole(tmp_path, options):
    scene = SCENE.copy()
    scene[:6], scene[20, 20, 3] = 65535, 65535
    path = geotiff(tmp_path / "a.gtif", scene, nodata=65535, compress="deflate", **options)
    raster, case = open_raster(path), read_case(path)
    assert (raster.axes, raster.spacing, raster.nodata) == ("yx", (20, 30), 65535)
    assert raster.placement["transform"] == list(TRANSFORM[:6])
    assert rasterio.CRS.from_wkt(raster.placement["crs"]).to_epsg() == 32615
    assert_array_equal(by_windows(raster, 1000), scene)
    assert_array_equal(case.roi, (scene != 65535).all(axis=2))
    blocks = [read_intensities(raster, window) for window in raster.windows(1000)]
    samples = [b.values.reshape(-1, 5) if b.valid is None else b.values[b.valid] for b in blocks]
    scale = scale_of(raster, lambda: samples)
    assert len(samples) > 1
    assert_array_equal(np.concatenate([scale.apply(s) for s in samples]), case.data[case.roi])


def test_every_way_to_mark_missing_pixels_gives_one_case(tmp_path):
    valid = np.arange(40)[:, None] + np.arange(48) > 15
    rgb = (SCENE[..., :3] // 16).astype(np.uint8)

    def filled(value):
        return np.where(valid[..., None], rgb, value)

    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        beside = geotiff(tmp_path / "beside.tif", rgb, valid)
    tag = [(42113, "s", 0, "255", True)]
    tifffile.imwrite(tmp_path / "tag.tif", filled(255), extratags=tag)
    lowest = np.finfo(np.float32).min
    for each in [
        beside,
        tmp_path / "tag.tif",
        geotiff(tmp_path / "mask.tif", rgb, valid),
        geotiff(tmp_path / "alpha.tif", np.dstack([rgb, valid * np.uint8(255)]), alpha="yes"),
        geotiff(tmp_path / "lowest.tif", filled(lowest), nodata=lowest),
        geotiff(tmp_path / "nan.tif", filled(np.nan), nodata=np.nan),
        filled(np.nan),
    ]:
        case = read_case(each)
        assert_array_equal(case.roi, valid, str(each))
        assert_array_equal(case.data, filled(0) / np.float32(255))


@pytest.mark.parametrize("bits", [1, 4, 12])
def test_a_geotiff_that_states_its_depth_is_scaled_by_it(tmp_path, bits):
    values = (SCENE[..., 0] % 2**bits).astype(np.uint8 if bits <= 8 else np.uint16)
    case = read_case(geotiff(tmp_path / "a.tif", values, nbits=bits))
    assert_array_equal(case.data, values / np.float32(2**bits - 1))


def test_near_infrared_is_no_mask_though_gdal_tags_it_as_alpha(tmp_path):
    bands = (SCENE[..., :4] % 7).astype(np.uint8)
    case = read_case(geotiff(tmp_path / "a.tif", bands))
    assert case.roi is None
    assert_array_equal(case.data, bands / np.float32(255))


def test_a_truth_on_another_grid_is_refused(tmp_path):
    scan, scene = nifti(tmp_path / "a.nii", SCAN), geotiff(tmp_path / "a.tif", SCENE)
    shifted = TRANSFORM @ rasterio.Affine.translation(1, 0)
    for image, mask, cause in [
        (scan, nifti(tmp_path / "flip.nii", TISSUES, AFFINE * [-1, 1, 1, 1]), "affine"),
        (scan, nifti(tmp_path / "short.nii", TISSUES[1:]), "size 9 × 12 × 14"),
        (scene, geotiff(tmp_path / "east.tif", COVER, transform=shifted), "1.0 samples away"),
        (scene, geotiff(tmp_path / "zone.tif", COVER, crs="EPSG:32616"), "CRS"),
        (
            ome_zarr(tmp_path / "a.zarr", SCAN),
            ome_zarr(tmp_path / "b.zarr", TISSUES, scale=(1, 1, 1)),
            "scale",
        ),
    ]:
        for settings_ in ({"masks": [mask]}, {"roi": mask}, {"channels": [mask]}):
            with pytest.raises(ValueError, match=f"{mask.name}.*{cause}"):
                read_case(image, **settings_)
    rounded = nifti(tmp_path / "rounded.nii", TISSUES, AFFINE + np.diag([1e-5, 0, 1e-5, 0]))
    proj = geotiff(tmp_path / "proj.tif", COVER, crs="+proj=utm +zone=15 +ellps=GRS80")
    for image, mask in [(scan, rounded), (scan, TISSUES), (scene, proj), (scene, COVER)]:
        assert read_case(image, [mask]).truths


@pytest.mark.parametrize("kept", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("name", [*NAMED, *BARE, "geo.tif"])
def test_a_truncated_file_is_named(tmp_path, name, kept):
    (NAMED | BARE | {"geo.tif": geotiff})[name](path := tmp_path / name, SCAN)
    cut = max(path.rglob("[0-9]*"), key=lambda f: (f.is_file(), f)) if path.is_dir() else path
    cut.write_bytes(cut.read_bytes()[: int(kept * cut.stat().st_size)])
    if name == "v7.mat" and kept == 0.9:
        cut.write_bytes(cut.read_bytes()[:-300])
    with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
        read_case(path, axes="zyx" if name in BARE else None)


@pytest.mark.parametrize(
    ("name", "outside", "inside"),
    [
        ("viridis.png", (68, 1, 84), (253, 231, 37)),
        ("red.png", (0, 0, 0), (255, 0, 0)),
        ("red.tif", (255, 255, 255), (255, 0, 0)),
        ("black.tif", (255, 255, 255), (0, 0, 0)),
    ],
)
def test_a_region_with_a_palette_is_where_its_label_is_not_zero(tmp_path, name, outside, inside):
    marks, path = np.uint8(COVER.max() == COVER), tmp_path / name
    if path.suffix == ".tif":
        with rasterio.open(geotiff(path, marks, photometric="palette"), "r+") as file:
            file.write_colormap(1, {0: outside, 1: inside})
    else:
        picture = Image.fromarray(marks)
        picture.putpalette([*outside, *inside])
        picture.save(path)
    assert_array_equal(read_case(SCENE, roi=path).roi, marks)


def test_black_is_outside_a_picture_whose_palette_was_renumbered(tmp_path):
    inside = COVER.max() == COVER
    picture = Image.fromarray(np.uint8(~inside))
    picture.putpalette([255, 0, 0, 0, 0, 0])
    picture.save(tmp_path / "a.png")
    assert_array_equal(read_case(SCENE, roi=tmp_path / "a.png").roi, inside)


def test_a_window_of_an_image_with_a_palette_does_not_read_it_whole(tmp_path, monkeypatch):
    indices = np.zeros((4200, 4000), np.uint8)
    indices[-1] = 1  # the only colour lies in the last window
    path = geotiff(tmp_path / "a.tif", indices, photometric="palette", compress="deflate")
    with rasterio.open(path, "r+") as file:
        file.write_colormap(1, {0: (9, 9, 9), 1: (255, 0, 0)})
    monkeypatch.setattr("fuzzsweep.datasets.io.stored.MAX_SAMPLES", indices.size - 1)
    assert read_intensities(open_raster(path), np.s_[:1, :1]).values.tolist() == [[[9, 9, 9]]]


def test_a_flipped_bit_in_gzip_is_noticed(tmp_path):
    packed = bytearray(gzip.compress(nifti(tmp_path / "a.nii", SCAN).read_bytes(), 0))
    packed[1000] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(packed)
    with pytest.raises(ValueError, match=r"a.nii.gz.*damaged"):
        read_case(tmp_path / "a.nii.gz")


@pytest.mark.parametrize(("side", "cause"), [(30000, "past the limit"), (600, "truncated")])
def test_a_header_that_claims_too_much_is_refused_on_opening(tmp_path, side, cause):
    header = nibabel.Nifti1Header()
    header.set_data_shape((side,) * 3)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(1000)))
    with pytest.raises(ValueError, match=f"a.nii.gz.*{cause}"):
        open_raster(tmp_path / "a.nii.gz")


@pytest.mark.parametrize(
    ("name", "true", "cause"),
    [
        ("a.ome.tif", 'SizeZ="10', "past the limit"),
        ("bare.tif", "[10", "past the limit"),
        ("imagej.tif", "=10", "truncated"),
    ],
)
def test_a_stack_that_claims_billions_of_planes(tmp_path, name, true, cause):
    (NAMED | BARE)[name](path := tmp_path / name, SCAN)
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace(true, true + "0" * 9))
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        open_raster(path, axes="zyx")


def test_a_scene_past_the_limit_is_read_only_by_windows(tmp_path):
    options = {"transform": TRANSFORM, "dtype": "uint16", "tiled": True, "sparse_ok": True}
    rasterio.open(tmp_path / "a.tif", "w", "GTiff", 40000, 40000, 3, **options).close()
    raster = open_raster(tmp_path / "a.tif")
    assert raster.read(np.s_[-9:, :7]).values.shape == (9, 7, 3)
    with pytest.raises(ValueError, match=r"a.tif.*past the limit"):
        raster.read()


def test_a_recipe_is_named_by_the_files_in_a_zarr_folder(tmp_path):
    before = digest(case_recipe(path := ome_zarr(tmp_path / "a.zarr", SCAN)))
    zarr.open_array(path / "0")[5, 5, 5] = 1
    assert digest(case_recipe(path)) != before


def test_a_format_s_library_is_imported_only_when_it_is_met():
    code = (
        "import sys, numpy; from fuzzsweep.datasets.images import read_case\n"
        "read_case(numpy.eye(3))\n"
        "print({'nibabel', 'rasterio', 'h5py', 'zarr', 'tifffile', 'scipy.io'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("region", [{"nodata": 0}, {}])
def test_bands_packed_with_unlike_scales_give_the_data_of_the_unpacked(tmp_path, region):
    counts = np.random.default_rng(0).integers(1, 60000, (20, 30, 3), dtype=np.uint16)
    counts[:4] = 0
    scales, offsets = (0.01, 0.001, 0.0001), (0, 5, 2)
    packed = geotiff(tmp_path / "packed.tif", counts, **region)
    with rasterio.open(packed, "r+") as file:
        file.scales, file.offsets = scales, offsets
    plain = geotiff(tmp_path / "plain.tif", np.where(counts, counts * scales + offsets, np.nan))
    case, expected = read_case(packed, roi=None if region else "nonzero"), read_case(plain)
    assert_array_equal(case.roi, expected.roi)
    assert_array_equal(case.data, expected.data)


@pytest.mark.parametrize("brightest", [9000, 20000])
def test_a_file_for_each_band_gives_the_data_of_the_stack(tmp_path, brightest):
    highs = (3000, 15000, brightest)
    scene = np.random.default_rng(0).integers(1, highs, (20, 30, 3), dtype=np.uint16)
    scene[:4] = 0
    first, *others = (geotiff(tmp_path / f"{i}.tif", scene[..., i], nodata=0) for i in range(3))
    stack = read_case(geotiff(tmp_path / "stack.tif", scene, nodata=0))
    assert_array_equal(read_case(first, channels=others).data, stack.data)
