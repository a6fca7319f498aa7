"""A glimpse: the few bytes of a fit that every row keeps, for label-free selection."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

POINTS = 256


class Glimpser:
    """Takes the glimpses of one case's fits: their labels at the same random points."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        """`shape` is that of a label map."""
        self._points = np.resize(np.random.default_rng(0).permutation(np.prod(shape)), POINTS)

    def __call__(self, codes: NDArray[Any], X: NDArray[Any]) -> bytes:
        """From labels (N,), as small integers, and the features (N, D) that were clustered."""
        return codes[self._points].astype(np.uint8).tobytes()
