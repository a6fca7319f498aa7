"""What we write is read back by each field's own library, and by ours."""

import resource
import signal
import subprocess
import sys

import h5py
import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasters import AFFINE, COVER, SCAN, SCENE, TISSUES, TRANSFORM, geotiff, nifti, ome_zarr
from scipy.io import loadmat, savemat

from fuzzsweep.datasets.io import mat, output
from fuzzsweep.datasets.io.output import Output
from fuzzsweep.datasets.io.raster import open_raster
from fuzzsweep.datasets.io.writers import WRITABLE, is_ours, suffix_like, write_output
from fuzzsweep.datasets.masks import read_result

LABELS = TISSUES.astype(np.uint8)
DEGREES = np.random.default_rng(0).random((*SCAN.shape, 3), np.float32)


@pytest.fixture(autouse=True)
def _thin_slabs(monkeypatch):
    monkeypatch.setattr(output, "_SLAB", 2000)


def like(image, values, name="labels", suffix=None, region=None, **settings):
    raster = open_raster(image, **settings)
    path = image.with_name(name + (suffix or suffix_like(raster.placement, raster.shape)))
    write_output(path, Output(name, values, raster.axes, raster.spacing, raster.placement, region))
    return path


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("endian", "<>")
def test_nifti_keeps_both_affines_and_drops_the_scaling(kind, endian, tmp_path):
    image = kind(SCAN[..., None] * 0.37, AFFINE, kind.header_class(endianness=endian), dtype="i2")
    image.set_qform(AFFINE + np.eye(4, k=3), "scanner")
    image.header.set_xyzt_units("micron")
    image.to_filename(tmp_path / "scan.nii")
    for name, values in {"labels": LABELS, "memberships": DEGREES}.items():
        ours = nibabel.load(like(tmp_path / "scan.nii", values, name))
        assert type(ours) is kind
        assert_array_equal(ours.dataobj, values.reshape(*SCAN.shape, -1), strict=True)
        assert_array_equal(ours.affine, AFFINE)
        assert_array_equal(ours.get_qform(), image.get_qform())
        assert (ours.header["qform_code"], ours.header.get_xyzt_units()[0]) == (1, "micron")


@pytest.mark.parametrize("shape", [(10, 12), (10, 12, 1), (10, 1, 12)])
def test_a_nifti_slice_stays_in_its_plane(shape, tmp_path):
    scan = nifti(tmp_path / "scan.nii.gz", SCAN[..., 6].reshape(shape))
    labels = nibabel.load(like(scan, LABELS[..., 6]))
    assert_array_equal(labels.dataobj, LABELS[..., 6].reshape(shape))
    degrees = nibabel.load(like(scan, DEGREES[:, :, 6], "memberships"))
    assert degrees.shape == (*[*shape, 1][:3], 3)
    assert_array_equal([labels.affine, degrees.affine], [AFFINE, AFFINE])


def test_geotiff_keeps_its_place_and_declares_the_outside(tmp_path):
    scene, labels = geotiff(tmp_path / "scene.tif", SCENE), COVER * (np.arange(48) > 4)
    degrees = np.float32(SCENE[..., :4] % 2) * (labels > 0)[..., None]
    with rasterio.open(like(scene, labels, region=labels)) as file:
        assert (file.crs, file.transform, file.nodata) == ("EPSG:32615", TRANSFORM, 0)
        assert_array_equal(file.read(1), labels, strict=True)
    with rasterio.open(like(scene, degrees, "memberships", region=labels)) as file:
        found = file.read(masked=True)
    assert_array_equal(found.mask, [labels == 0] * 4)
    assert_array_equal(found.filled(0), np.moveaxis(degrees, 2, 0), strict=True)
    with rasterio.open(like(scene, COVER)) as file:
        assert file.nodata is None


def test_geotiff_keeps_control_points(tmp_path):
    points = [GroundControlPoint(r, c, 10.0 + c, 50.0 - r) for r, c in [(0, 0), (0, 9), (9, 0)]]
    scene = geotiff(tmp_path / "scene.tif", SCENE, transform=None, gcps=points)
    with rasterio.open(like(scene, COVER)) as file:
        found, crs = file.gcps
    assert crs == "EPSG:32615"
    assert [(p.row, p.col, p.x, p.y) for p in found] == [(p.row, p.col, p.x, p.y) for p in points]


def test_geotiff_keeps_rational_polynomial_coefficients(tmp_path):
    terms = ("height", "lat", "line", "long", "samp")
    ratios = ("line_num", "line_den", "samp_num", "samp_den")
    rpcs = RPC(
        **{f"{term}_{part}": 2.5 + i for i, term in enumerate(terms) for part in ("off", "scale")},
        **{f"{ratio}_coeff": list(np.arange(20) / 8 + i) for i, ratio in enumerate(ratios)},
        err_bias=1.0,
        err_rand=2.0,
    )
    scene = geotiff(tmp_path / "scene.tif", SCENE, crs=None, transform=None, rpcs=rpcs)
    with rasterio.open(like(scene, COVER)) as file:
        assert file.rpcs == rpcs


@pytest.mark.parametrize("flavour", ["ome", "imagej"])
def test_a_microscopes_stack_keeps_its_flavour_and_spacing(flavour, tmp_path):
    sizes = {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
    metadata = {"axes": "ZCYX"} | (sizes if flavour == "ome" else {"spacing": 2, "unit": "um"})
    stack = np.stack([SCAN, SCAN], axis=1)
    tifffile.imwrite(
        tmp_path / "a.tif", stack, resolution=(4, 2), metadata=metadata, **{flavour: True}
    )
    for values, axes in [(LABELS, "ZYX"), (DEGREES, "ZCYX")]:
        path = like(tmp_path / "a.tif", values)
        with tifffile.TiffFile(path) as file:
            assert (file.series[0].kind, file.series[0].axes) == (flavour, axes)
            assert_array_equal(
                file.asarray(), values if values.ndim == 3 else np.moveaxis(values, 3, 1)
            )
        assert open_raster(path).spacing == (2, 0.5, 0.25)


def test_ome_zarr_keeps_its_axes_and_scale(tmp_path):
    image = ome_zarr(tmp_path / "a.zarr", SCAN[None, None], "tczyx", (1, 1, 2, 1.5, 0.5), "0.4")
    for values in (DEGREES, LABELS):  # the second replaces the first
        group = zarr.open_group(like(image, values), mode="r")
        assert_array_equal(group["0"], np.moveaxis(values.reshape(1, *SCAN.shape, -1), 4, 1))
        (multiscale,) = group.attrs["ome"]["multiscales"]
        assert [axis["name"] for axis in multiscale["axes"]] == list("tczyx")
        scale = multiscale["datasets"][0]["coordinateTransformations"][0]["scale"]
        assert scale == [1, 1, 2, 1.5, 0.5]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.zarr", "labels.ome.zarr"]


def test_npy_and_mat_keep_the_order_of_axes(tmp_path, monkeypatch):
    first = np.moveaxis(DEGREES, 3, 0)
    np.save(tmp_path / "a.npy", first)
    savemat(tmp_path / "a.mat", {"a": first})
    assert_array_equal(np.load(like(tmp_path / "a.npy", DEGREES, axes="czyx")), first, strict=True)
    assert_array_equal(loadmat(like(tmp_path / "a.mat", DEGREES, axes="czyx"))["labels"], first)
    monkeypatch.setattr(mat, "_MOST_V5_BYTES", 0)
    large = like(tmp_path / "a.mat", DEGREES, axes="czyx")
    with h5py.File(large) as file:
        assert_array_equal(file["labels"], first.T)
    assert_array_equal(open_raster(large, axes="czyx").read().values, DEGREES)


@pytest.mark.parametrize("suffix", WRITABLE)
@pytest.mark.parametrize("given", ["scan.nii", "stack.zarr", "scene.tif"])
def test_labels_in_any_format_come_back_as_masks(given, suffix, tmp_path):
    save, values, labels = {
        "scan.nii": (nifti, SCAN, LABELS),
        "stack.zarr": (ome_zarr, SCAN, LABELS),
        "scene.tif": (geotiff, SCENE, COVER - 1),
    }[given]
    image = save(tmp_path / given, values)
    if suffix == ".png" and labels.ndim == 3:
        with pytest.raises(ValueError, match="cannot hold a volume"):
            like(image, labels, suffix=suffix)
        return
    path = like(image, labels, suffix=suffix)
    assert_array_equal(read_result(path, labels.shape).data, labels)
    assert (is_ours(path), is_ours(image)) == (True, False)
    if suffix.startswith((".nii", ".ome")) and given != "scan.nii":
        assert_allclose(open_raster(path).spacing, open_raster(image).spacing)


def test_a_folder_that_is_not_ours_is_never_replaced(tmp_path):
    image, theirs = nifti(tmp_path / "a.nii", SCAN), ome_zarr(tmp_path / "labels.zarr", SCAN)
    with pytest.raises(ValueError, match="never overwritten"):
        like(image, LABELS, suffix=".zarr")
    assert_array_equal(open_raster(theirs).read().values[..., 0], SCAN)


FULL_DISK = """
import sys, pathlib, numpy as np
from fuzzsweep.datasets.io.writers import Output, write_output
placement = {"format": "geotiff", "crs": "EPSG:32615", "transform": [9, 0, 0, 0, -9, 0], "gcps": []}
labels = np.random.default_rng(0).integers(0, 200, (300, 300), np.uint8)
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        write_output(path, Output("labels", labels, placement=placement))
    except OSError:
        print(path.name)
"""


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (80_000, 80_000))

    names = ["a.mat", "a.nii.gz", "a.npy", "a.ome.tif", "a.png", "a.tif"]
    for name in names:
        (tmp_path / name).write_text("old")
    line = [sys.executable, "-B", "-c", FULL_DISK, tmp_path]
    done = subprocess.run(line, preexec_fn=limit, capture_output=True, text=True)
    assert sorted(done.stdout.split()) == names, done.stderr
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == dict.fromkeys(
        names, "old"
    )
