"""The distances through which a multi-view method sees its samples."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzsweep.algorithms.parameters import Allowed

Distance: TypeAlias = Callable[[NDArray[Any], NDArray[Any]], ArrayLike]
Views: TypeAlias = Sequence[str | Distance]


def views_among(*names: str) -> Allowed:
    return Allowed(
        f"a list of {', '.join(map(repr, names))} or functions that measure distances",
        lambda views: (
            isinstance(views, list | tuple)
            and len(views) > 0
            and all(callable(view) or (isinstance(view, str) and view in names) for view in views)
        ),
    )


def measure(distance: Distance, rows: NDArray[Any], columns: NDArray[Any]) -> NDArray[Any]:
    """A user's distances from each of `rows` to each of `columns`, checked."""
    distances = np.asarray(distance(rows, columns))
    name, shape = getattr(distance, "__name__", distance), (len(rows), len(columns))
    if distances.shape != shape:
        raise ValueError(f"The view {name} must return the shape {shape}, not {distances.shape}.")
    if not 0 <= distances.min() <= distances.max() < np.inf:
        raise ValueError(f"The view {name} returned a distance that is negative or not finite.")
    return distances
