"""OME-Zarr up to version 0.5, at its finest resolution; and plain zarr arrays."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.datasets.io.output import SOFTWARE, Output, thickness
from fuzzsweep.datasets.io.stored import StoredArray, Window, check_size

_MICROMETRES = {
    "angstrom": 1e-4,
    "nanometer": 1e-3,
    "millimeter": 1e3,
    "centimeter": 1e4,
    "meter": 1e6,
}


def is_zarr(path: Path) -> bool:
    """Whether the path is a folder that holds a zarr group or array."""
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def _read(array: Any, window: Window) -> NDArray[Any]:
    return np.asarray(array[window])


def _letter(axis: dict[str, Any]) -> str:
    name = str(axis.get("name")).lower()
    by_name = name if name in ("t", "c", "z", "y", "x") else "?"
    return {"channel": "c", "time": "t"}.get(axis.get("type", ""), by_name)


def _multiscale(group: Any) -> tuple[Any, dict[str, Any]]:
    """The group that holds the image, and its description."""
    attributes = group.attrs.get("ome", group.attrs)
    if "bioformats2raw.layout" in attributes:
        if "1" in group:
            raise ValueError("it holds several images; name the folder of one, such as 0")
        return _multiscale(group["0"])
    if not attributes.get("multiscales"):
        raise ValueError("it is a zarr group but no OME-Zarr image; name an image or array in it")
    return group, attributes["multiscales"][0]


def _scale_and_translation(multiscale: dict[str, Any], ndim: int) -> tuple[Any, Any]:
    scale, translation = np.ones(ndim), np.zeros(ndim)
    for owner in (multiscale["datasets"][0], multiscale):
        for step in owner.get("coordinateTransformations", ()):
            scale = scale * step.get("scale", 1)
            translation = translation * step.get("scale", 1) + step.get("translation", 0)
    return scale, translation


def open_zarr(path: Path) -> StoredArray:
    """Spacing is in micrometres if the axes have units."""
    import zarr

    array: Any = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    spacing, placement = None, {}
    if isinstance(array, zarr.Group):
        group, multiscale = _multiscale(array)
        array = group[multiscale["datasets"][0]["path"]]
        # Version 0.3 lists bare names, and earlier ones have always the same five axes.
        axes = [a if isinstance(a, dict) else {"name": a} for a in multiscale.get("axes", "tczyx")]
        if len(axes) != array.ndim:
            raise ValueError(f"it names {len(axes)} axes, but its array has {array.ndim}")
        scale, translation = _scale_and_translation(multiscale, array.ndim)
        units = [_MICROMETRES.get(axis.get("unit", ""), 1.0) for axis in axes]
        spacing = tuple((scale * units).tolist())
        placement = {"ome_axes": axes, "scale": scale.tolist(), "translation": translation.tolist()}
    else:
        names = getattr(array.metadata, "dimension_names", None) or [None] * array.ndim
        axes = [{"name": name} for name in names]
    check_size(array.chunks)  # even the least window decodes a whole one
    return StoredArray(
        "zarr",
        array.shape,
        array.dtype,
        "".join(map(_letter, axes)),
        partial(_read, array),
        chunks=array.chunks,
        spacing=spacing,
        placement=placement,
        measured=True,
    )


def _ome_axes(output: Output) -> list[tuple[str, dict[str, Any], float, float]]:
    """Each axis's letter (- if it is dropped), description, scale and translation."""
    if placement := output.placed_in("zarr"):
        keys = ("axes", "ome_axes", "scale", "translation")
        axes = list(zip(*(placement[key] for key in keys), strict=True))
    else:
        unit = {"unit": "millimeter"} if output.placed_in("nifti") else {}
        if output.placement.get("flavour") == "ome" and output.spacing:
            unit = {"unit": "micrometer"}
        axes = [
            (letter, {"name": letter, "type": "space"} | unit, output.steps.get(letter, 1.0), 0.0)
            for letter in output.axes
        ]
    letters = [letter for letter, *_ in axes]
    if "c" in output.letters and "c" not in letters:
        kinds = [_letter(described) for _, described, *_ in axes]
        if "c" in kinds:  # the image has one channel, on an axis of its own
            axes[kinds.index("c")] = ("c", *axes[kinds.index("c")][1:])
        else:
            axes.insert(kinds.count("t"), ("c", {"name": "c", "type": "channel"}, 1.0, 0.0))
    return axes


def _attributes(output: Output, axes: list[tuple[str, dict[str, Any], float, float]]) -> Any:
    _, described, scale, translation = map(list, zip(*axes, strict=True))
    transformations = [
        {"type": "scale", "scale": scale},
        {"type": "translation", "translation": translation},
    ]
    level = {"path": "0", "coordinateTransformations": transformations}
    multiscale = {"name": output.name, "axes": described, "datasets": [level]}
    return {"ome": {"version": "0.5", "multiscales": [multiscale]}, "software": SOFTWARE}


def write_zarr(path: Path, output: Output) -> None:
    """OME-Zarr 0.5 at one resolution; or a plain array, if the image was one."""
    import zarr

    store, placement = zarr.storage.LocalStore(path), output.placed_in("zarr")
    options: dict[str, Any]
    if placement and "ome_axes" not in placement:
        letters = output.order_in("zarr")
        options = {"dimension_names": list(letters), "attributes": {"software": SOFTWARE}}
    else:
        axes = _ome_axes(output)
        letters = "".join(letter for letter, *_ in axes)
        zarr.create_group(store, attributes=_attributes(output, axes))
        options = {"name": "0", "dimension_names": [described["name"] for _, described, *_ in axes]}
    shape = [output.lengths.get(letter, 1) for letter in letters]
    layers = thickness(output.shape, 0, output.lengths.get("c", 1))
    sides = {"c": 1, output.axes[0]: min(layers, 512 if len(output.axes) == 2 else 16)}
    chunks = [min(n, sides.get(letter, 512)) for n, letter in zip(shape, letters, strict=True)]
    array = zarr.create_array(
        store, shape=shape, dtype=output.values.dtype, chunks=tuple(chunks), **options
    )
    order = "".join(letter for letter in letters if letter in output.letters)
    for window, slab in output.slabs(order):
        array[tuple(window.get(a, slice(None)) if a in order else 0 for a in letters)] = slab


def software(path: Path) -> str:
    import zarr

    return str(zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r").attrs["software"])
