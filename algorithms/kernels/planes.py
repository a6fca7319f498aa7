"""Kernels between an image's planes and its square cells: filters, means, and the way back.

A `framed` plane has a margin on all sides. Its rows, and those of a result, are padded to whole
tiles, and end in an axis of length 1 so that lanes can start anywhere.
"""

from fuzzsweep.algorithms.kernels.compiler import kernel
from fuzzsweep.algorithms.kernels.lanes import (
    TILE_BYTES,
    Array,
    fill,
    load,
    sqrt,
    store,
)

LANES = TILE_BYTES // 4


@kernel
def blur(framed: Array, taps: Array, line: Array, out: Array) -> None:
    """Filter down and across by the same `taps`. `line` is scratch for a row."""
    skip = (len(framed) - len(out) - len(taps) + 1) // 2
    for y in range(len(out)):
        for x in range(0, framed.shape[1], LANES):
            sum_ = fill(framed, 0)
            for tap in range(len(taps)):
                sum_ += load(framed, (y + skip + tap, x)) * taps[tap]
            store(line, x, sum_)
        for x in range(0, out.shape[1], LANES):
            sum_ = fill(framed, 0)
            for tap in range(len(taps)):
                sum_ += load(line, x + skip + tap) * taps[tap]
            store(out, (y, x), sum_)


@kernel
def wave_magnitudes(framed: Array, taps: Array, step: int, lines: Array, out: Array) -> None:
    """The magnitude under a complex filter, whose `taps` (T, 4) are those down and across.

    One row stands for each run of `step` rows. `lines` is scratch for two rows.
    """
    skip = (len(framed) - len(out) - len(taps) + 1) // 2
    for top in range(0, len(out), step):
        y = min(top + step // 2, len(out) - 1)
        for x in range(0, framed.shape[1], LANES):
            real, imaginary = fill(framed, 0), fill(framed, 0)
            for tap in range(len(taps)):
                value = load(framed, (y + skip + tap, x))
                real += value * taps[tap, 0]
                imaginary += value * taps[tap, 1]
            store(lines, (0, x), real)
            store(lines, (1, x), imaginary)
        for x in range(0, out.shape[1], LANES):
            real, imaginary = fill(framed, 0), fill(framed, 0)
            for tap in range(len(taps)):
                value = load(lines, (0, x + skip + tap))
                real += value * taps[tap, 2]
                imaginary += value * taps[tap, 3]
            for tap in range(len(taps)):
                value = load(lines, (1, x + skip + tap))
                real -= value * taps[tap, 3]
                imaginary += value * taps[tap, 2]
            magnitude = sqrt(real * real + imaginary * imaginary)
            for row in range(top, min(top + step, len(out))):
                store(out, (row, x), magnitude)


@kernel
def add_to_cells(
    plane: Array, rows: Array, columns: Array, left: int, line: Array, sums: Array
) -> None:
    """Add the pixels of `plane`, from the column `left` on, to the `sums` of their cells.

    `rows` gives each row of pixels its row of cells, and `columns` each of the columns that count.
    `line` is scratch for a row, and starts and ends at zero.
    """
    for y in range(len(rows)):
        for x in range(plane.shape[1]):
            line[x] += plane[y, x]
        if y + 1 == len(rows) or rows[y + 1] != rows[y]:
            sum_ = 0.0
            for x in range(len(columns)):
                sum_ += line[left + x]
                if x + 1 == len(columns) or columns[x + 1] != columns[x]:
                    sums[rows[y], columns[x]] += sum_
                    sum_ = 0.0
            for x in range(len(line)):
                line[x] = 0


@kernel
def upsample(
    guide: Array, cells: Array, units: Array, nearness: Array, side: int, scratch: Array, out: Array
) -> None:
    """Joint bilateral upsampling (Kopf et al. 2007) of the cells' memberships into `out` (H, W, K).

    A pixel of `guide` (bands, H, W) takes the mean of the R × R cells around it, by how near they
    are and how like its own their colours are. `cells` (rows, bands + K, width, 1) holds their
    colours and then their memberships, repeated for each column of pixels and with a margin of
    empty cells. `units` (rows, width, 1) is what likeness is judged against, and `nearness`
    (R, length, 1) holds each row's or column's weights. `scratch` is (bands + K + R × R, lanes).
    """
    bands, (height, width, clusters), span = len(guide), out.shape, len(nearness)
    weights = bands + clusters
    for y in range(height):
        row = y // side
        for x in range(0, width, LANES):
            count = min(LANES, width - x)
            for band in range(bands):
                for lane in range(count):
                    scratch[band, lane] = guide[band, y, x + lane]
            for near in range(span * span):
                i, j = near // span, near % span
                distance = load(units, (row, x))
                for band in range(bands):
                    gap = load(scratch, band) - load(cells, (row + i, band, x + j * side))
                    distance += gap * gap
                weight = load(nearness, (j, x)) * nearness[i, y, 0]
                store(scratch, weights + near, weight / (distance * distance))
            total = fill(cells, 0)
            for k in range(bands, weights):
                sum_ = fill(cells, 0)
                for i in range(span):
                    for j in range(span):
                        membership = load(cells, (row + i, k, x + j * side))
                        sum_ += membership * load(scratch, weights + i * span + j)
                store(scratch, k, sum_)
                total += sum_
            for k in range(clusters):
                store(scratch, bands + k, load(scratch, bands + k) / total)
                for lane in range(count):
                    out[y, x + lane, k] = scratch[bands + k, lane]
