"""Decides which axes of a stored array are spatial and which holds the channels.

The answer comes from the user, from the file, or from the shape of a mask. An axis is z, y, x or
c; or `-` if it has the length 1 and is dropped.
"""

from typing import Any

from fuzzsweep.datasets.io.stored import Shape

_LAYOUTS = ("yx", "zyx", "yxc", "cyx", "zyxc", "czyx", "zcyx")


def checked_axes(axes: Any) -> str | None:
    """The setting `axes`, in lower case."""
    if axes is None:
        return None
    letters = axes.lower() if isinstance(axes, str) else ""
    if "".join(sorted(letters)) not in ("xy", "cxy", "xyz", "cxyz"):
        raise ValueError(
            "`axes` should have a letter for each axis: y, x, and perhaps z for depth and c for "
            f"channels, as in zyx or yxc; not {axes!r}."
        )
    return letters


def _drop_length_one(shape: Shape, named: str) -> str:
    """Mark the axes of length 1 as dropped, as long as two spatial axes remain."""
    axes = [letter if length > 1 else "-" for letter, length in zip(named, shape, strict=True)]
    single = [i for i, length in enumerate(shape) if length == 1 and named[i] not in "ct"]
    for i in sorted(single, key=lambda i: named[i] not in "yx"):
        if sum(letter not in "-ct" for letter in axes) < 2:
            axes[i] = named[i]
    return "".join(axes)


def _laid_over(axes: str, layout: str) -> str:
    letters = iter(layout)
    return "".join(letter if letter == "-" else next(letters) for letter in axes)


def spatial_shape(shape: Shape, axes: str) -> Shape:
    """The lengths of the spatial axes, in the order in which they are stored."""
    return tuple(length for length, letter in zip(shape, axes, strict=True) if letter in "zyx")


def squeezed(shape: Shape) -> Shape:
    """Without the axes of length 1."""
    return tuple(length for length in shape if length > 1)


def _is_settled(axes: str) -> bool:
    letters = axes.replace("-", "")
    return set(letters) <= set("zyxc") and len(set(letters)) == len(letters)


def _as_told(shape: Shape, named: str, told: str) -> str:
    """Apply the setting `axes`. It overrides the file, whose writer may call channels slices."""
    kept = _drop_length_one(shape, named)
    if sorted(kept.replace("-", "")) == sorted(told):
        return kept
    if len(told) == len(shape):
        axes = told
    elif len(told) == len(kept.replace("-", "")):
        axes = _laid_over(kept, told)
    else:
        raise ValueError(f"`axes` is {told}, but it has the shape {shape}")
    if "c" in axes and named[axes.index("c")] in "yx":
        raise ValueError(f"`axes` is {told}, but the file has the axes {named} {shape}")
    return axes


def _fitting(shape: Shape, axes: str, grid: Shape) -> list[str]:
    """The layouts that agree with what the file names and have the given spatial shape."""
    layouts = [
        _laid_over(axes, each) for each in _LAYOUTS if len(each) == len(axes.replace("-", ""))
    ]
    return [
        layout
        for layout in layouts
        if all(ours in ("?", theirs) for ours, theirs in zip(axes, layout, strict=True))
        and squeezed(spatial_shape(shape, layout)) == squeezed(grid)
    ]


def _has_few_bands_last(shape: Shape) -> bool:
    """Whether the last axis is so short that it holds bands, and not a volume's slices."""
    *sides, bands = shape
    return bands <= 4 or (bands <= 16 and (bands if bands <= 8 else 2 * bands) < min(sides))


def settle_axes(shape: Shape, named: str, told: str | None, grid: Shape | None) -> str:
    """A letter for each stored axis.

    Parameters
    ----------
    shape : tuple of int
    named : str
        What the file calls each axis, with ? where it does not say.
    told : str or None
        The setting `axes`.
    grid : tuple of int or None
        The spatial shape of an array that lies on the same grid, such as the truth.

    Raises
    ------
    ValueError
        If a doubt remains.
    """
    if told is not None:
        return _as_told(shape, named, told)
    if named == "???" and shape[2] <= 4 and squeezed(shape) != squeezed(grid or ()):
        return "yxc"
    axes = _drop_length_one(shape, named)
    if _is_settled(axes):
        return axes
    letters = axes.replace("-", "")
    if letters == "??":
        return _laid_over(axes, "yx")
    if grid is not None and len(layouts := _fitting(shape, axes, grid)) == 1:
        return layouts[0]
    if letters == "???" and _has_few_bands_last(squeezed(shape)):
        return _laid_over(axes, "yxc")
    if "t" in letters:
        remedy = letters.replace("t", "z" if "c" in letters else "c")
        raise ValueError(
            f"it is a series in time, with the axes {letters} {squeezed(shape)}. Save each time by "
            f"itself, or set `axes`, as to {remedy}, to cluster them together"
        )
    if len(letters) > 4:
        raise ValueError(f"its shape {shape} has more than three spatial axes and one of channels")
    choices = "zyx for a volume, yxc for bands last or cyx for bands first"
    if len(letters) == 4:
        choices = "zyxc, czyx or zcyx, where c is the axis of channels"
    unsettled = "" if grid is None else f", and the size {grid} of its mask or image does not say"
    raise ValueError(
        f"with the shape {shape} it may be a stack{unsettled}. Set `axes` to {choices}"
    )
