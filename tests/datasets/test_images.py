import gzip
import struct
import zlib

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from pictures import DEEP, GREY, RGB, TINT, pillow, png16, tiff, with_palette
from PIL import Image, ImageOps

from fuzzsweep.datasets.images import image_argument, read_case, read_image
from fuzzsweep.datasets.kinds import dataset_from


def unit(values, white=255):
    return values.astype(np.float32) / np.float32(white)


def opaque(values):
    return np.dstack([values, np.full(values.shape[:2], np.iinfo(values.dtype).max, values.dtype)])


FORMS = {
    "a.png": pillow(),
    "Été 1.BMP": pillow(),
    "lzw.tif": pillow(compression="tiff_lzw"),
    "misnamed.jpg": pillow(format="PNG"),
    "alpha.png": lambda path, v: pillow()(path, opaque(v)),
    "alpha.tif": lambda path, v: pillow()(path, opaque(v)),
    "padded.tif": lambda path, v: pillow("RGBX" if v.ndim == 3 else None)(path, v),
    "16.png": lambda path, v: png16(path, v * np.uint16(257)),
    "16-alpha.png": lambda path, v: png16(path, opaque(v * np.uint16(257))),
    "16.tif": lambda path, v: tifffile.imwrite(path, v * np.uint16(257), byteorder=">"),
    "float.tif": lambda path, v: tifffile.imwrite(
        path, v / 255, photometric="rgb" if v.ndim == 3 else None
    ),
    "8.npy": np.save,
    "big-endian.npy": lambda path, v: np.save(path, (v * np.uint16(257)).astype(">u2")),
    "int64.npy": lambda path, v: np.save(path, v.astype(int)),
    "double.npy": lambda path, v: np.save(path, np.asfortranarray(v, float)),
    "reciprocal.npy": lambda path, v: np.save(path, v * np.float32(1 / 255)),
    "half.npy": lambda path, v: np.save(path, (v / 255).astype(np.float16)),
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("values", [GREY, RGB], ids=["grey", "rgb"])
def test_a_picture_has_the_same_bits_in_every_form(tmp_path, name, values):
    FORMS[name](tmp_path / name, values)
    assert_array_equal(read_image(tmp_path / name), unit(values), strict=True)


@given(arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9))))
def test_arrays_follow_the_same_rules_even_when_dark(values):
    for form in (values, values * np.uint16(257), values / 255, unit(values), values[..., None]):
        image = read_image(form)
        assert_array_equal(image, unit(values), strict=True)
        assert not np.shares_memory(image, form)


def test_palettes_cmyk_and_white_is_zero(tmp_path):
    few = RGB // 64 * 64
    for name, write, stored, expected in [
        ("grey.gif", pillow(), GREY, GREY),
        ("colour.gif", pillow(), few, few),
        ("palette.tif", lambda p, v: Image.fromarray(v).quantize().save(p), few, few),
        ("narrow.tif", tiff(colormap=TINT >> 8), GREY, GREY[..., None] * [1, 0, 0]),
        (
            "two.bmp",
            lambda p, v: with_palette(np.uint8([0] * 3 + [255] * 3))(p, v),
            GREY % 2,
            GREY % 2 * 255,
        ),
        ("cmyk.tif", pillow("CMYK"), RGB, RGB),
        ("fax.tif", pillow(compression="group4"), GREY > 99, (GREY > 99) * 255),
        ("booleans.tif", tiff(), GREY > 99, (GREY > 99) * 255),
        ("ink.tif", tiff(metadata=None), GREY > 99, (GREY <= 99) * 255),
        ("bits.png", pillow(), GREY > 99, (GREY > 99) * 255),
        ("inverse.tif", tiff(photometric="miniswhite"), 255 - GREY, GREY),
        ("inverse16.tif", tiff(photometric="miniswhite"), (255 - GREY) * np.uint16(257), GREY),
    ]:
        write(tmp_path / name, stored)
        assert_array_equal(read_image(tmp_path / name), unit(expected), name, strict=True)
    pillow("CMYK", quality=100)(tmp_path / "cmyk.jpg", RGB)
    assert np.abs(read_image(tmp_path / "cmyk.jpg") - unit(RGB)).max() < 0.03


@pytest.mark.parametrize(("name", "write"), [("a.png", png16), ("a.tif", tiff(compression="lzw"))])
def test_sixteen_bit_colour_keeps_every_bit(tmp_path, name, write):
    write(tmp_path / name, DEEP)
    assert_array_equal(read_image(tmp_path / name), unit(DEEP, 65535))


@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 1}, {"progressive": True}, {"keep_rgb": True}]
)
@pytest.mark.parametrize("values", [GREY, RGB[:17, :23]], ids=["grey", "rgb"])
def test_jpeg_gives_the_values_that_pillow_gives(tmp_path, values, options):
    pillow(**options)(path := tmp_path / "a.jpg", values)
    with Image.open(path) as image:
        assert_array_equal(read_image(path), unit(np.asarray(image)))


def test_twelve_bits_in_sixteen_are_a_measurement_unless_they_have_a_range(tmp_path):
    png16(tmp_path / "scan.png", twelve := DEEP[..., 0] >> 4)
    assert read_case(tmp_path / "scan.png").units == ((0,), (twelve.max(),), False)
    assert read_case(tmp_path / "scan.png", range=4095).units is None
    assert_array_equal(read_image(tmp_path / "scan.png", (0, 4095)), unit(twelve, 4095))
    assert_array_equal(read_image(twelve / 4095), unit(twelve, 4095))


def test_range():
    hounsfield = np.array([[-1000, 0, 3000]], np.int16)
    assert read_image(hounsfield, "data").tolist() == [[0, 0.25, 1]]
    assert read_image(hounsfield, [-1000, 7000]).tolist() == [[0, 0.125, 0.5]]
    for bad, message in [(255, "from -1000 to 3000, past `range`"), ([1, 1], "should")]:
        with pytest.raises(ValueError, match=message):
            read_image(hounsfield, bad)


@pytest.mark.parametrize("bands", [2, 4, 7])
def test_many_bands_in_any_tiff_layout(tmp_path, bands):
    cube = np.random.default_rng(2).integers(0, 256, (18, 24, bands), np.uint8)
    first = np.moveaxis(cube, 2, 0)
    for values, options in [
        (cube, {}),
        (cube, {"photometric": "minisblack", "planarconfig": "contig"}),
        (first, {"photometric": "minisblack", "planarconfig": "separate"}),
        (first[None], {"photometric": "minisblack", "metadata": {"axes": "ZCYX"}}),
        (first, {"imagej": True, "colormap": TINT, "metadata": {"axes": "CYX"}}),
        (first, {"imagej": True, "metadata": {"axes": "CYX"}}),
    ]:
        tifffile.imwrite(tmp_path / "a.tif", values, **options)
        assert_array_equal(read_image(tmp_path / "a.tif"), unit(cube))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "palette.tif"])
def test_orientation_is_applied_as_pillow_applies_it(tmp_path, orientation, name):
    image = Image.fromarray(RGB).convert("P" if "palette" in name else "RGB")
    exif = Image.Exif()
    exif[274] = orientation
    image.save(tmp_path / name, exif=exif)
    image.save(tmp_path / f"plain-{name}")
    with Image.open(tmp_path / f"plain-{name}") as plain:
        stored = plain.convert("RGB")
    stored.getexif()[274] = orientation
    assert_array_equal(
        read_image(tmp_path / name), unit(np.asarray(ImageOps.exif_transpose(stored)))
    )


@pytest.mark.parametrize("name", ["a.png", "a.tif", "palette.png"])
def test_transparent_pixels_are_outside_whatever_colour_they_hide(tmp_path, name):
    few = RGB // 64 * 64
    visible = (few != few[0, 0]).any(axis=2)
    pillow()(tmp_path / "a.png", np.dstack([few, visible * (GREY | 1)]))
    pillow()(tmp_path / "a.tif", np.dstack([few, visible * np.uint8(255)]))
    indexed = Image.fromarray(few).quantize()
    indexed.save(tmp_path / "palette.png", transparency=indexed.getpixel((0, 0)))
    with Image.open(tmp_path / name) as opened:
        for case in (read_case(tmp_path / name), read_case(image_argument(opened))):
            assert_array_equal(case.roi, visible)
            assert_array_equal(case.data, unit(few) * visible[..., None])


def test_a_translucent_picture_is_whole(tmp_path):
    pillow()(tmp_path / "a.png", np.dstack([RGB, GREY | 1]))
    assert_array_equal(read_image(tmp_path / "a.png"), unit(RGB))


def test_a_preview_is_not_taken_for_the_picture(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(GREY[:12, :16], subfiletype=1, metadata=None)
        file.write(GREY, metadata=None)
    assert_array_equal(read_image(tmp_path / "a.tif"), unit(GREY))


def test_an_array_is_one_picture_only_if_its_shape_says_so():
    for shape in [(61, 34, 16), (18, 24, 8), (2, 3, 4)]:
        assert read_image(np.zeros(shape, np.uint8)).shape == shape
    for shape in [(100, 256, 256), (256, 256, 128), (145, 145, 200), (64, 64, 64), (3, 9, 9)]:
        with pytest.raises(ValueError, match="may be a stack"):
            read_image(np.zeros(shape, np.uint8))
    with pytest.raises(ValueError, match="masked values"):
        read_image(np.ma.masked_less(GREY, 9))


def png_header(path, side):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))


def cut(path, lost=400):
    pillow()(path, RGB)
    path.write_bytes(path.read_bytes()[:-lost])


def cut_channels(path):
    tifffile.imwrite(path, np.moveaxis(RGB, 2, 0), imagej=True, metadata={"axes": "CYX"})
    path.write_bytes(path.read_bytes()[:1200])


def lost_channel(path):
    xml = tifffile.OmeXml()
    xml.addimage("uint8", (2, *GREY.shape), (2, 1, 1, *GREY.shape, 1), axes="CYX")
    tifffile.imwrite(path, GREY, description=xml.tostring(), metadata=None)


def pages(*others):
    return lambda p: pillow(save_all=True, append_images=map(Image.fromarray, others))(p, GREY)


BAD = {
    "pages.tif": (pages(GREY, GREY), "may be a stack"),
    "sizes.tif": (pages(GREY[1:]), "several images"),
    "channels.tif": (cut_channels, "truncated"),
    "lost.ome.tif": (lost_channel, "bands are missing"),
    "absent.png": (lambda p: None, "No such file"),
    "empty.png": (lambda p: p.touch(), "it is empty"),
    "words.png": (lambda p: p.write_text("words"), "not a PNG"),
    "packed.png.gz": (lambda p: p.write_bytes(gzip.compress(b"\x89PNG")), "compressed with gzip"),
    "page.png": (lambda p: p.write_text("<!DOCTYPE html>"), "a web page"),
    "cut.png": (cut, "truncated"),
    "cut.jpg": (lambda p: cut(p, 50), "truncated"),
    "cut.tif": (cut, "truncated"),
    "large.png": (lambda p: png_header(p, 10_000), "past the limit"),
    "vast.png": (lambda p: png_header(p, 100_000), "past the limit"),
    "large.tif": (
        lambda p: tifffile.imwrite(p, shape=(20000, 20000), dtype="u1"),
        "past the limit",
    ),
    "large.npy": (lambda p: np.lib.format.open_memmap(p, "w+", "u1", (20000, 20000)), "the limit"),
    "nan.npy": (lambda p: np.save(p, [[0, 0], [np.nan, 1]]), "has NaN"),
    "objects.npy": (lambda p: np.save(p, np.array([[{}]])), "Python objects"),
    "first.npy": (lambda p: np.save(p, np.moveaxis(RGB, 2, 0)), "bands first"),
    "alpha.png": (lambda p: pillow()(p, np.dstack([0 * RGB, GREY])), "transparency alone"),
    "z.tif": (lambda p: tiff(imagej=True, metadata={"axes": "ZYX"})(p, DEEP.T), "a stack"),
    "film.gif": (
        lambda p: pillow(save_all=True, append_images=[Image.new("L", (24, 18))])(p, GREY),
        "frames",
    ),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_files_are_named_with_the_cause(tmp_path, name):
    write, cause = BAD[name]
    write(tmp_path / name)
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read_image(tmp_path / name)


def test_a_tiff_with_one_band_is_grey(tmp_path):
    for values in (GREY[..., None], GREY[None]):
        tifffile.imwrite(tmp_path / "a.tif", values)
        assert_array_equal(read_image(tmp_path / "a.tif"), unit(GREY), strict=True)


@pytest.mark.parametrize("mode", ["P", "CMYK", "RGBA", "LA", "L", "1"])
def test_a_pillow_image_is_read_as_its_file_would_be(tmp_path, mode):
    picture, mask = Image.fromarray(RGB).convert(mode), Image.fromarray(GREY % 2).convert("P")
    picture.save(tmp_path / "a.tif")
    written = {"kind": "images", "images": picture, "truth": mask, "source": {"path": picture}}
    (named,) = dataset_from(written, tmp_path).named_cases(0)
    case = named.recipe()
    for each in (case, *case.sources):
        assert_array_equal(each.data, read_image(tmp_path / "a.tif"), strict=True)
    assert_array_equal(case.truths[0].codes, GREY % 2)
