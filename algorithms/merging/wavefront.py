"""The links between cells, and message passing along them."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.kernels.lanes import Array, aligned_zeros
from fuzzsweep.algorithms.kernels.potts import LANES, cheapest, potts_beliefs
from fuzzsweep.algorithms.sharing import read_only

LINKS = ((0, 1), (1, 0), (1, 1), (1, -1))  # to the four of a cell's eight neighbours that follow it


@lru_cache(maxsize=2)
def neighbours(grid: Grid) -> Array:
    """The cell (cells, 4) at the end of each link; past the region's edge, the cell itself."""
    own, (rows, columns) = np.arange(grid.n_samples), grid.shape
    numbers = np.pad(grid.scatter(own, -1), 1, constant_values=-1)
    ends = [grid.gather(numbers[1 + v :, 1 + u :][:rows, :columns]) for v, u in LINKS]
    return read_only(np.stack([np.where(end < 0, own, end) for end in ends], axis=1))


class Wavefront(NamedTuple):
    """The cells in an order in which a whole register of them can send their messages at once.

    A step to the right moves a register further on, and a step down an odd number of places that
    exceeds the columns, so no two cells share a place. Every link then leads at least a register
    forwards, and a sweep over the places gives the same messages as one over the rows.
    """

    places: Array  # (cells,)
    shifts: tuple[int, ...]  # how far each link leads
    links: Array  # (4, size, 1): what it pays if it is cut

    @classmethod
    def of(cls, grid: Grid, links: Array) -> "Wavefront":
        """From what the links (cells, 4) pay."""
        rows, columns = grid.shape
        down = max(columns + 1, 2 * LANES) | 1
        first = (down // LANES + 2) * LANES  # leaves room for the links into the first cells
        places = grid.gather(first + np.arange(rows)[:, None] * down + np.arange(columns) * LANES)
        spread = aligned_zeros((len(LINKS), (places.max() // LANES + 1) * LANES, 1), links)
        spread[:, places, 0] = np.where(
            neighbours(grid) == np.arange(len(links))[:, None], 0, links
        ).T
        return cls(places, tuple(v * down + u * LANES for v, u in LINKS), spread)

    def beliefs(self, costs: Array, rounds: int) -> Array:
        """Costs (K, cells) plus the messages of a Potts prior, as (K, size, 1) on the places."""
        count, links = len(costs), self.links
        messages = aligned_zeros((count, *links.shape), links)
        beliefs = aligned_zeros((count, *links.shape[1:]), links)
        offers = aligned_zeros((count, len(LINKS), LANES), links)
        potts_beliefs(costs, self.places, links, self.shifts, rounds, messages, beliefs, offers)
        return beliefs

    def labels(self, beliefs: Array) -> Array:
        """The region (cells,) of least belief."""
        labels = np.empty(beliefs.shape[1:], np.int32)
        cheapest(beliefs, labels)
        return labels.ravel().take(self.places).astype(np.intp)
