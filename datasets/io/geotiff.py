"""What GDAL knows of a TIFF, through rasterio: its place on the earth, no-data and masks."""

import math
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.datasets.io.output import SOFTWARE, Output
from fuzzsweep.datasets.io.stored import StoredArray, Window

# ModelPixelScale, ModelTiepoint, ModelTransformation, GeoKeyDirectory, GDAL_NODATA and the RPCs.
GEO_TAGS = (33550, 33922, 34264, 34735, 42113, 50844)


def sidecars(path: Path) -> list[Path]:
    """The files beside a TIFF from which GDAL takes a mask, no-data or georeferencing."""
    if not path.suffix.lower().endswith(("tif", "tiff")):
        return []
    added = [path.with_name(path.name + ending) for ending in (".aux.xml", ".msk")]
    placing = [path.with_suffix(ending) for ending in (".tfw", ".TFW", ".tifw", ".wld", ".RPB")]
    return [each for each in added + placing if each.is_file()]


def _open(path: Path) -> Any:
    import rasterio

    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        return rasterio.open(path.absolute(), driver="GTiff")


def _ranges(rows: slice, columns: slice) -> tuple[tuple[int, int], ...]:
    return (rows.start, rows.stop), (columns.start, columns.stop)


def _read(path: Path, dtype: np.dtype[Any], window: Window) -> NDArray[Any]:
    rows, columns, bands = window
    with _open(path) as file:
        indexes = list(range(bands.start + 1, bands.stop + 1))
        values = np.empty([part.stop - part.start for part in window], file.dtypes[0])
        try:
            file.read(indexes, out=np.moveaxis(values, 2, 0), window=_ranges(rows, columns))
        except OSError as error:
            raise ValueError(f"it is truncated or damaged ({error.__cause__ or error})") from error
    return values.astype(dtype, copy=False)  # GDAL widens single bits and half floats


def _read_valid(path: Path, window: Window) -> NDArray[np.bool_]:
    with _open(path) as file:
        return np.asarray(file.read_masks(1, window=_ranges(*window)) > 0)


def georeferenced(stored: StoredArray, path: Path) -> StoredArray:
    """Add what GDAL knows to a TIFF of one page. GDAL also takes over the reading of windows."""
    from rasterio.enums import MaskFlags

    with _open(path) as file:
        transform, (points, points_crs) = file.transform, file.gcps
        crs = file.crs or points_crs
        placement = {
            "crs": crs.to_wkt() if crs else None,
            "transform": None if transform.is_identity else list(transform[:6]),
            "gcps": [[each.row, each.col, each.x, each.y, each.z] for each in points],
            "rpcs": file.tags(ns="RPC"),
        }
        if stored.windowed:
            stored = replace(
                stored,
                shape=(*file.shape, file.count),
                axes="yxc",
                read=partial(_read, path, stored.dtype),
                chunks=(*file.block_shapes[0], file.count),
            )
        # GDAL also makes a mask of any band that is tagged as alpha, which may be near infrared.
        has_mask = file.mask_flag_enums[0] == [MaskFlags.per_dataset]
        nodata, slopes = file.nodata, tuple(zip(file.scales, file.offsets, strict=True))
    steps = {"y": math.hypot(transform.b, transform.e), "x": math.hypot(transform.a, transform.d)}
    return replace(
        stored,
        format="geotiff",
        spacing=None if transform.is_identity else tuple(map(steps.get, stored.axes)),
        placement=placement,
        nodata=nodata,
        slopes=slopes,
        read_valid=partial(_read_valid, path) if has_mask else None,
    )


def _check_written(path: Path) -> None:
    """Raise if the file is incomplete. GDAL only logs errors on closing, such as a full disk."""
    from tifffile import TiffFile

    with suppress(ValueError, IndexError), TiffFile(path) as file:
        offsets, sizes = file.pages.first.dataoffsets, file.pages.first.databytecounts
        if min(sizes) > 0 and np.add(offsets, sizes).max() <= file.filehandle.size:
            return
    raise OSError(f"{path.name} could not be written whole; the disk may be full")


def write_geotiff(path: Path, output: Output) -> None:
    """Compressed strips, with the image's CRS and its transform or control points.

    Outside a region, labels have the no-data value 0. Floats, which may be 0, have NaN.
    """
    import rasterio
    from rasterio.control import GroundControlPoint

    placement, (height, width) = output.placement, output.shape
    nodata = math.nan if output.values.dtype.kind == "f" else 0
    profile = {
        "count": output.lengths.get("c", 1),
        "dtype": output.values.dtype,
        "nodata": None if output.region is None else nodata,
        "crs": placement["crs"],
        "transform": placement["transform"] and rasterio.Affine(*placement["transform"]),
        "gcps": [GroundControlPoint(*each) for each in placement["gcps"]] or None,
        "rpcs": placement.get("rpcs") or None,
    }
    options = {"compress": "deflate", "zlevel": 1, "bigtiff": "if_safer", "blockysize": 16}
    with (
        warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
        rasterio.Env(GDAL_CACHEMAX=2**26),  # bytes; by default a twentieth of the memory
        rasterio.open(
            path.absolute(),
            "w",
            "GTiff",
            width,
            height,
            photometric="minisblack",
            **profile | options,
        ) as file,
    ):
        file.update_tags(TIFFTAG_SOFTWARE=SOFTWARE)
        for window, slab in output.slabs(output.letters):
            bands = np.moveaxis(np.atleast_3d(slab), 2, 0)
            if output.region is not None and nodata != 0:
                bands = np.where(output.region[window["y"]], bands, nodata)
            file.write(bands, window=_ranges(window["y"], slice(0, width)))
    _check_written(path)
