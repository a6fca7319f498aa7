"""Kernels on a grid of square cells: Potts inference, and the way back from cells to pixels."""

import math

import numpy as np

from fuzzsweep.algorithms.kernels.compiler import inline, kernel
from fuzzsweep.algorithms.kernels.lanes import Array

LINKS = ((0, 1), (1, 0), (1, 1), (1, -1))  # to the four of a cell's eight neighbours that follow it
_REACH = 2  # cells
_SPREAD = 1.2  # cells


@kernel
def potts_beliefs(costs: Array, links: Array, rounds: int) -> Array:
    """Sequential tree-reweighted message passing (Kolmogorov 2006) for a Potts model.

    `costs` is (rows, columns, K), and `links` (rows, columns, 4) holds what each pair of
    neighbours pays for differing. A belief is a cell's cost plus the messages that it receives.
    """
    rows, columns, clusters = costs.shape
    beliefs, offer = costs.copy(), np.empty(clusters, np.float32)
    messages = np.zeros((2, rows, columns, len(LINKS), clusters), np.float32)
    share = np.float32(1 / len(LINKS))  # a cell lies on one chain in each direction
    for sweep in range(2 * rounds):
        back = sweep % 2
        for step in range(rows * columns):
            y, x = divmod(rows * columns - 1 - step if back else step, columns)
            for link in range(len(LINKS)):
                v, u = y + (1 - 2 * back) * LINKS[link][0], x + (1 - 2 * back) * LINKS[link][1]
                if not (0 <= v < rows and 0 <= u < columns):
                    continue
                i, j = (v, u) if back else (y, x)
                least, penalty = np.float32(np.inf), links[i, j, link]
                for k in range(clusters):
                    offer[k] = share * beliefs[y, x, k] - messages[1 - back, i, j, link, k]
                    least = min(least, offer[k])
                for k in range(clusters):
                    message = min(offer[k] - least, penalty)
                    beliefs[v, u, k] += message - messages[back, i, j, link, k]
                    messages[back, i, j, link, k] = message
    return beliefs


@inline
def _nearness(pixel: int, cell: int, side: int) -> float:
    return math.exp(-0.5 * (((pixel + 0.5) / side - cell - 0.5) / _SPREAD) ** 2)


@kernel
def upsample(guide: Array, colours: Array, scatter: Array, of_cells: Array, side: int) -> Array:
    """Joint bilateral upsampling (Kopf et al. 2007) of memberships (rows, columns, K).

    A pixel of `guide` (H, W, bands) takes the mean of the cells that are near it and whose
    `colours` are like its own. Likeness is judged against `scatter` (rows, columns), so in noise
    or texture nearness alone decides.
    """
    height, width, bands = guide.shape
    rows, columns, clusters = of_cells.shape
    memberships = np.zeros((height, width, clusters), np.float32)
    near = np.empty((side, 2 * _REACH + 1), np.float32)
    for within in range(side):
        for offset in range(2 * _REACH + 1):
            near[within, offset] = _nearness(within, offset - _REACH, side)
    for y in range(height):
        row, down = divmod(y, side)
        for x in range(width):
            column, across = divmod(x, side)
            total, unit = np.float32(0), np.float32(4) * scatter[row, column]
            for i in range(max(0, row - _REACH), min(rows, row + _REACH + 1)):
                for j in range(max(0, column - _REACH), min(columns, column + _REACH + 1)):
                    distance = unit
                    for band in range(bands):
                        distance += (guide[y, x, band] - colours[i, j, band]) ** 2
                    weight = near[down, i - row + _REACH] * near[across, j - column + _REACH]
                    weight /= distance * distance
                    total += weight
                    for k in range(clusters):
                        memberships[y, x, k] += weight * of_cells[i, j, k]
            for k in range(clusters):
                memberships[y, x, k] /= total
    return memberships
