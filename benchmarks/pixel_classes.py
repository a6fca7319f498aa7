"""The images on which `fuzzy_mrf.py` measures: each family, in a design part and a test part."""

import os
import zlib
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np
import tifffile
from PIL import Image
from scipy.io import loadmat
from skimage import data

from fuzzsweep.algorithms import Grid
from fuzzsweep.datasets import noise
from fuzzsweep.datasets.phantoms import LAYOUTS, phantom

DATA = Path(os.environ.get("FUZZSWEEP_DATA", "."))
# Gaussian variance, and the share of impulses
NOISES = [(0, 0), (0.01, 0), (0.03, 0), (0, 0.1), (0, 0.3), (0.01, 0.1), (0.03, 0.3)]


class Picture(NamedTuple):
    name: str
    X: np.ndarray  # (N, D)
    truth: np.ndarray  # (N,), with -1 where it is unknown
    grid: Grid

    @classmethod
    def of(cls, name, image, truth, roi=None, spacing=None):
        grid = Grid(truth.shape, roi, spacing)
        return cls(name, grid.rows(image).astype(np.float32), grid.gather(truth).astype(int), grid)

    @property
    def k(self):
        return len(np.unique(self.truth[self.truth >= 0]))


def _picture(path):
    return np.asarray(Image.open(DATA / path).convert("L"))


def _noisy(name, image, truth):
    for variance, share in NOISES:
        rng = np.random.default_rng(zlib.crc32(f"{name} {variance} {share}".encode()))
        noisy = noise.salt_pepper(noise.gaussian(image, rng, var=variance), rng, share)
        yield Picture.of(f"{name} {variance} {share}", np.rint(noisy.clip(0, 1) * 255), truth)


def phantoms(part, bands=1):
    for index, layout in enumerate(LAYOUTS):
        for k in range(2, 7):
            seed = 10 * index + k + (100 if part == "test" else 0)
            case = phantom(k, (128, 128), layout, bands, 0.8, True, seed)
            yield from _noisy(f"{layout}-{k}", case.data, case.truths[0].codes)


def colour_phantoms(part):
    return phantoms(part, bands=3)


def shaded_phantoms(part):
    """Under a field that spans 60%, and a Gaussian variance of 0.0025."""
    rng = np.random.default_rng(int(part == "test"))
    for clean in list(phantoms(part))[:: len(NOISES)]:
        shaded = noise.bias_field(clean.grid.scatter(clean.X[:, 0]) / 340, rng, 0.6)
        image = np.rint(noise.gaussian(shaded, rng, var=0.0025).clip(0, 1) * 255)
        yield Picture.of(clean.name.split()[0] + " shaded", image, clean.grid.scatter(clean.truth))


def other_flat(part):
    """Flat classes that our generator did not make, at even levels from black to white."""
    if part == "design":
        truths = {"horse": data.horse(), "sy1": _picture("flat/sy1.bmp") // 85}
    else:
        truths = {
            "sy2": _picture("flat/sy2.bmp") // 85,
            "blobs": data.binary_blobs(256, blob_size_fraction=0.06, rng=0),
            "shepp-logan": np.digitize(data.shepp_logan_phantom(), [0.05, 0.25, 0.7]),
        }
    for name, truth in truths.items():
        yield from _noisy(name, truth / np.float32(truth.max()), truth)


def _scanned(image, white, strength, level, seed, roi):
    """A field that spans `strength`, and Rician noise of `level` times the white matter."""
    rng = np.random.default_rng(seed)
    shaded = image * noise.bias_field(np.ones(image.shape), rng, strength, roi=roi)
    real, imaginary = rng.normal(0, level * image[white].mean(), (2, *image.shape))
    return np.hypot(shaded + real, imaginary)


def slices(part):
    """Coronal BrainWeb slices for design and transverse ones for the test, with the background."""
    files = sorted(DATA.glob(f"brain/brainweb-slices/t1/{'c' if part == 'design' else 't'}*"))
    for seed, file in enumerate(files[:: 3 if part == "design" else 1]):
        image, truth = _picture(file), np.asarray(Image.open(file.parents[1] / "gt" / file.name))
        for strength, level in [(0, 0), (0, 0.05), (0, 0.09), (0.4, 0.05)]:
            scan = _scanned(image, truth == 3, strength, level, seed, truth > 0)
            yield Picture.of(f"{file.stem} {strength} {level}", scan, truth)


def volume(part):
    """The BrainWeb volume, which has noise of its own, under more noise and a field."""

    def read(name):
        packed = (DATA / f"brain/brainweb-volume/{name}.rawb.gz").read_bytes()
        return np.frombuffer(zlib.decompressobj(31).decompress(packed), "u1").reshape(91, 109, 91)

    image, roi = read("t1"), read("mask") > 0
    truth = np.argmax([read(tissue) for tissue in ("csf", "gm", "wm")], axis=0)
    for seed in [0] if part == "design" else [1, 2]:
        for level in (0.05, 0.09):
            scan = _scanned(image, roi & (truth == 2), 0.4, level, seed, roi)
            yield Picture.of(f"field-{seed} 0.4 {level}", scan, truth, roi)


def ibsr(part):
    for number in (1, 3, 4) if part == "design" else (5, 6, 7, 8, 9):
        scan = nibabel.load(DATA / f"brain/ibsr18/IBSR_{number:02}.nii.gz")
        truth = nibabel.load(DATA / f"brain/ibsr18/IBSR_{number:02}_seg.nii.gz").get_fdata()[..., 0]
        spacing = scan.header.get_zooms()[:3]
        yield Picture.of(
            f"IBSR_{number:02}", scan.get_fdata()[..., 0], truth - 1, truth > 0, spacing
        )


def ibsr_slices(part):
    """Two slices of each scan, within the brain."""
    for scan in ibsr(part):
        image, truth = scan.grid.scatter(scan.X[:, 0]), scan.grid.scatter(scan.truth, -1)
        for y in (55, 70):
            yield Picture.of(f"{scan.name}-{y}", image[:, y], truth[:, y], truth[:, y] >= 0)


def pages(part):
    """Ink is class 1."""
    for number in (1, 5, 9) if part == "design" else (3, 7):
        image = np.asarray(Image.open(DATA / f"documents/dibco_img{number:04}.tif"))
        yield Picture.of(
            f"page-{number}", image, _picture(f"documents/dibco_img{number:04}_gt.tif") == 0
        )


def nuclei(part):
    name = "2d" if part == "design" else "3d"
    image, mask = (tifffile.imread(DATA / f"nuclei/{kind}{name}.tif") for kind in ("img", "mask"))
    yield Picture.of(f"nuclei-{name}", image, mask > 0)


def scenes(part):
    def scene(name, image, truth, roi=None):
        return Picture.of(name, image, truth.astype(int).clip(0) - 1, roi)

    def tiff(path):
        bands = tifffile.imread(DATA / "remote" / path)
        return np.moveaxis(bands, 0, -1) if len(bands) < 10 else bands

    chiapas = tiff("landsat-chiapas/training_data.gtif")
    if part == "design":
        cube = loadmat(DATA / "remote/salinas-a/SalinasA_corrected.mat")["salinasA_corrected"]
        yield scene(
            "salinas-a", cube, loadmat(DATA / "remote/salinas-a/SalinasA_gt.mat")["salinasA_gt"]
        )
        yield scene(
            "chiapas-1999", tiff("landsat-chiapas/LE70220491999322EDC01_stack.gtif"), chiapas
        )
    else:
        pines = DATA / "remote/indian-pines"
        cube, truth = (np.load(pines / f"Indian_pines_{end}.npy") for end in ("corrected", "gt"))
        yield scene("indian-pines", cube, truth)
        yield scene(
            "chiapas-2002", tiff("landsat-chiapas/LE70220492002106EDC00_stack.gtif"), chiapas
        )
        bands = tiff("landsat-nc/landsat_multiband.tif")
        yield scene(
            "landsat-nc", bands, tiff("landsat-nc/strata.tif"), (bands > -9999).all(axis=-1)
        )


FAMILIES = [
    phantoms,
    colour_phantoms,
    shaded_phantoms,
    other_flat,
    slices,
    volume,
    ibsr,
    pages,
    nuclei,
    scenes,
]
