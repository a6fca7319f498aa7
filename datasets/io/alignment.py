"""Checks that two files lie on one grid, sample for sample."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.datasets.io.axes import squeezed
from fuzzsweep.datasets.io.raster import Raster

Placement = dict[str, Any]  # see `Raster.placement`

_TOLERANCE = 0.1  # of a sample: headers round their numbers, and datums differ by a metre


def _size(raster: Raster) -> str:
    """The size as messages show it, which for a picture is width × height."""
    return " × ".join(map(str, raster.shape[::-1] if raster.axes == "yx" else raster.shape))


def _corners(lengths: Any) -> NDArray[Any]:
    """In homogeneous coordinates, one in each column."""
    return np.array(list(itertools.product(*[(0, length) for length in lengths], [1]))).T


def _nifti_shift(image: Placement, other: Placement) -> float:
    ours, theirs = np.array(image["affine"]), np.array(other["affine"])
    if not (image["oriented"] and other["oriented"]) or np.array_equal(ours, theirs):
        return 0.0
    corners = _corners([length - 1 for length in [*image["shape"], 1][:3]])
    return float(np.abs(np.linalg.pinv(ours) @ theirs @ corners - corners).max())


def _along_space(placement: Placement, key: str) -> NDArray[Any]:
    axes = zip(placement[key], placement["axes"], strict=True)
    return np.array([value for value, letter in axes if letter in "zyx"])


def _geotiff_shift(image: Placement, other: Placement) -> float:
    """How far apart the corners fall. The CRS are not compared: one may have several names."""
    if not (image["transform"] and other["transform"]):
        return 0.0
    ours, theirs = (np.reshape([*each["transform"], 0, 0, 1], (3, 3)) for each in (image, other))
    corners = _corners(_along_space(image, "shape")[::-1])
    places = theirs @ corners
    if other["crs"] and image["crs"] and other["crs"] != image["crs"]:
        from rasterio.warp import transform

        try:
            places[:2] = transform(other["crs"], image["crs"], places[0], places[1])
        except Exception:  # GDAL's errors have no public class
            return np.inf
    return float(np.abs(np.linalg.pinv(ours) @ places - corners).max())


def _zarr_shift(image: Placement, other: Placement) -> float:
    if not ("scale" in image and "scale" in other):
        return 0.0
    moved = _along_space(other, "translation") - _along_space(image, "translation")
    scale = _along_space(image, "scale")
    stretched = (_along_space(other, "scale") - scale) * _along_space(image, "shape")
    return float(np.abs([moved / scale, (moved + stretched) / scale]).max())


_SHIFTS = {
    "nifti": ("affine", _nifti_shift),
    "geotiff": ("CRS or transform", _geotiff_shift),
    "zarr": ("scale or translation", _zarr_shift),
}


def misplacement(image: Placement | None, other: Placement | None) -> str:
    """Why an array of the image's shape lies elsewhere in the world, or nothing if it does not."""
    if (
        not (image and other)
        or image["format"] != other["format"]
        or image["format"] not in _SHIFTS
    ):
        return ""
    what, measure = _SHIFTS[image["format"]]
    if (shift := measure(image, other)) <= _TOLERANCE:
        return ""
    far = f"up to {shift:,.1f} samples away" if np.isfinite(shift) else "elsewhere"
    return f"its {what} puts it {far}"


def check_aligned(image: Raster, other: Raster, role: str) -> None:
    """Refuse a file of another shape, or one that states another place than the image does.

    `role` is what the file is to the image, such as "mask".
    """
    if squeezed(other.shape) != squeezed(image.shape) or (
        len(other.shape) == len(image.shape) and other.shape != image.shape
    ):
        raise ValueError(
            f"The {role} {other.name} has the size {_size(other)}, "
            f"its image {image.name} has the size {_size(image)}."
        )
    problem = misplacement(image.placement, other.placement)
    named = "?" not in image.stored.axes + other.stored.axes
    if named and {image.axes, other.axes} == {"xyz", "zyx"} and image.shape == image.shape[::-1]:
        problem = f"its axes are {other.axes}, not {image.axes}"
    if problem:
        raise ValueError(
            f"The {role} {other.name} is on another grid than its image {image.name}: {problem}. "
            "Resample it to the image's grid."
        )
