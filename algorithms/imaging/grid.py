"""Where the samples of an image or a volume lie, and the way between the grid and the samples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Shape: TypeAlias = Sequence[int]


class Grid:
    """Two or three spatial axes, a region of interest on them, and the spacing along each.

    The samples are the points inside the region, in C order. Grids of equal content are equal
    and hash alike, so a grid can be an argument of `shared`.

    Parameters
    ----------
    shape : sequence of int
        The lengths of the spatial axes, without a channel axis.
    roi : boolean array of that shape, optional
        True inside the region. By default everything is inside.
    spacing : sequence of float, optional
        The distance between adjacent samples along each axis, in any one unit. By default 1.

    Attributes
    ----------
    shape : tuple of int
    roi : read-only boolean array, or None if everything is inside
    spacing : tuple of float
    n_samples : int

    Examples
    --------
    >>> grid = Grid((2, 2), roi=[[True, False], [True, True]])
    >>> grid.gather([[1, 2], [3, 4]])
    array([1, 3, 4])
    >>> grid.scatter([7, 8, 9]).tolist()
    [[7, 0], [8, 9]]
    """

    def __init__(
        self, shape: Shape, roi: ArrayLike | None = None, spacing: ArrayLike | None = None
    ) -> None:
        if not _is_shape(shape):
            raise ValueError(f"image_shape must be the lengths of 2 or 3 axes, not {shape!r}.")
        self.shape = tuple(int(length) for length in shape)
        self.roi = None if roi is None else _checked_roi(roi, self.shape)
        self.spacing = _checked_spacing(spacing, len(self.shape))
        inside = math.prod(self.shape) if self.roi is None else np.count_nonzero(self.roi)
        self.n_samples = int(inside)

    @classmethod
    def of_samples(
        cls,
        n_samples: int,
        image_shape: Shape | None,
        roi: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
    ) -> Grid | None:
        """The grid that a method's `fit` was given for the rows of X, or None if they have none."""
        if image_shape is None and roi is None:
            if spacing is not None:
                raise ValueError("A spacing has no effect without image_shape.")
            return None
        shape = np.shape(np.asarray(roi)) if image_shape is None else image_shape
        if roi is None and not (_is_shape(shape) and math.prod(map(int, shape)) == n_samples):
            raise ValueError(
                f"image_shape must be the lengths of the 2 or 3 axes of {n_samples} pixels, "
                f"not {shape!r}."
            )
        grid = cls(shape, roi, spacing)
        if grid.n_samples != n_samples:
            raise ValueError(
                f"X must hold the {grid.n_samples} samples inside roi, but has {n_samples} rows."
            )
        return grid

    @classmethod
    def of_image(
        cls,
        image: NDArray[Any],
        image_shape: Shape | None = None,
        roi: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
    ) -> Grid:
        """The grid of an array that may end in a channel axis.

        Any of the other arguments tells how many axes are spatial. Without them, an array of
        three axes is (H, W, bands), and one of four is a volume with channels.
        """
        if image_shape is None:
            if roi is not None:
                axes = np.ndim(roi)
            elif spacing is not None:
                axes = max(2, np.size(spacing))
            else:
                axes = max(2, image.ndim - 1)
            image_shape = image.shape[:axes]
        grid = cls(image_shape, roi, spacing)
        if grid.shape not in (image.shape, image.shape[:-1]):
            raise ValueError(f"An image of the shape {image.shape} is not on a {grid.shape} grid.")
        return grid

    @property
    def ndim(self) -> int:
        """The number of spatial axes."""
        return len(self.shape)

    def gather(self, image: ArrayLike) -> NDArray[Any]:
        """The samples (N, ...) of an array (*shape, ...). Without a region this may be a view."""
        image = np.asarray(image)
        if image.shape[: self.ndim] != self.shape:
            raise ValueError(f"An array of the shape {image.shape} is not on a {self.shape} grid.")
        channels = image.shape[self.ndim :]
        if self.roi is None:
            return image.reshape(self.n_samples, *channels)
        if math.prod(channels) == 1:
            return np.asarray(image.reshape(self.shape)[self.roi]).reshape(-1, *channels)
        if image.flags.c_contiguous:  # several times as fast as the mask
            return image.reshape(self.roi.size, *channels).compress(self.roi.ravel(), axis=0)
        return np.asarray(image[self.roi])

    def rows(self, image: ArrayLike) -> NDArray[Any]:
        """As `gather`, but always (N, D), whether or not the array has a channel axis."""
        return self.gather(image).reshape(self.n_samples, -1)

    def scatter(self, samples: ArrayLike, outside: float = 0) -> NDArray[Any]:
        """The samples (N, ...) as an array (*shape, ...) that holds `outside` everywhere else.

        Without a region this may be a view.
        """
        samples = np.asarray(samples)
        if len(samples) != self.n_samples:
            raise ValueError(f"The grid has {self.n_samples} samples, not {len(samples)}.")
        if self.roi is None:
            return samples.reshape(*self.shape, *samples.shape[1:])
        image = np.zeros((*self.shape, *samples.shape[1:]), samples.dtype)  # touches no memory
        if outside != 0:
            image.fill(outside)
        if samples.size == self.n_samples:  # a mask on all axes is several times as fast
            image.reshape(self.shape)[self.roi] = samples.reshape(-1)
        else:
            image[self.roi] = samples
        return image

    @cached_property
    def cropped(self) -> Grid:
        """The same samples in the same order, on the least box that holds them.

        A box of one slice has two axes. Whatever looks at neighbours works on this grid, so empty
        margins cost nothing, and neither they nor the thickness of a lone slice change a result.
        """
        roi = self.roi
        if roi is not None:
            for axis in range(self.ndim):
                others = tuple(other for other in range(self.ndim) if other != axis)
                used = np.flatnonzero(roi.any(axis=others))
                roi = roi[(slice(None),) * axis + (slice(used[0], used[-1] + 1),)]
        shape, spacing = list(self.shape if roi is None else roi.shape), list(self.spacing)
        if len(shape) == 3 and 1 in shape:
            lone = shape.index(1)
            del shape[lone], spacing[lone]
        return Grid(shape, None if roi is None else roi.reshape(shape), spacing)

    @cached_property
    def steps(self) -> tuple[float, ...]:
        """The spacing in units of the finest. An axis of length 1 does not count, and gets 1."""
        axes = list(zip(self.shape, self.spacing, strict=True))
        finest = min((step for length, step in axes if length > 1), default=1.0)
        # Headers keep spacings in float32, and their rounding should not make pixels oblong.
        return tuple(round(step / finest, 5) if length > 1 else 1.0 for length, step in axes)

    @cached_property
    def _content(self) -> tuple[Any, ...]:
        region = None if self.roi is None else np.packbits(self.roi).tobytes()
        return self.shape, self.spacing, region

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    def __repr__(self) -> str:
        return f"<Grid {self.shape} of {self.n_samples} samples, spacing {self.spacing}>"


def _is_shape(shape: Any) -> bool:
    if np.shape(shape) not in ((2,), (3,)):
        return False
    return all(isinstance(length, Integral) and int(length) > 0 for length in shape)


def _checked_roi(roi: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
    inside = np.array(roi, order="C")
    if inside.dtype != bool or inside.shape != shape:
        raise ValueError(
            f"roi must be a boolean array of the shape {shape}, "
            f"not {inside.dtype} of the shape {inside.shape}."
        )
    if not inside.any():
        raise ValueError("The region of interest is empty.")
    inside.flags.writeable = False
    return None if inside.all() else inside


def _checked_spacing(spacing: ArrayLike | None, ndim: int) -> tuple[float, ...]:
    if spacing is None:
        return (1.0,) * ndim
    steps = np.asarray(spacing)
    numbers = steps.shape == (ndim,) and steps.dtype.kind in "iuf"
    if not (numbers and np.isfinite(steps).all() and steps.min() > 0):
        raise ValueError(f"spacing must be {ndim} numbers above 0, one an axis, not {spacing!r}.")
    return tuple(float(step) for step in steps)
