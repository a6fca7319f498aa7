"""Kernels of the metrics that compare outlines: thinning, matching and nearest distances."""

import numpy as np

from fuzzsweep.algorithms.kernels.compiler import inline, kernel
from fuzzsweep.algorithms.kernels.lanes import Array

_INDEX_BITS = 28  # a heap's entry holds a path's length above these bits, and its end in them
_INDEX = (1 << _INDEX_BITS) - 1
_UNSEEN, _SETTLED = 1 << 62, -(1 << 62)  # in place of a path's length


@kernel
def thin(padded: Array, removable: Array) -> None:
    """Thin a 0/1 image in place, until nothing changes. Its outermost pixels must be 0.

    `removable` (2, 256) says for each half of a pass which neighbourhoods lose their centre. Bit 0
    of a neighbourhood is the pixel to the right, and the others follow anticlockwise.
    """
    width, flat = padded.shape[1], padded.reshape(-1)
    around = (1, 1 - width, -width, -1 - width, -1, width - 1, width, width + 1)
    alive = np.flatnonzero(flat)
    leaving = np.empty_like(alive)
    count, half, idle = len(alive), 0, 0
    while idle < 2:
        kept = removed = 0
        for pixel in alive[:count]:
            pattern = 0
            for bit in range(8):
                pattern |= flat[pixel + around[bit]] << bit
            if removable[half, pattern]:
                leaving[removed] = pixel
                removed += 1
            else:
                alive[kept] = pixel
                kept += 1
        for pixel in leaving[:removed]:
            flat[pixel] = 0
        count, half, idle = kept, 1 - half, 0 if removed else idle + 1


@inline
def _sift_up(heap: Array, places: Array, place: int, entry: int) -> None:
    while place and heap[(place - 1) >> 1] > entry:
        heap[place] = heap[(place - 1) >> 1]
        places[heap[place] & _INDEX] = place
        place = (place - 1) >> 1
    heap[place] = entry
    places[entry & _INDEX] = place


@inline
def _remove_least(heap: Array, places: Array, size: int) -> None:
    """`size` is that of the heap afterwards."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += (child + 1 < size) & (heap[child + 1] < heap[child])
        heap[place] = heap[child]
        places[heap[place] & _INDEX] = place
        place = child
    _sift_up(heap, places, place, heap[size])


@kernel
def match_pixels(
    ys: Array, xs: Array, before: Array, columns: Array, reach: Array, costs: Array
) -> Array:
    """Which candidates are paired in a matching with the most pairs, and then the least cost.

    The pixels at `ys`, `xs` each seek a candidate. Candidates are numbered along the rows of the
    image: `before` (H, W + 1) counts those that precede each position, and `columns` holds their x.
    A partner dy rows away may be up to `reach[dy]` columns away, at the integer `costs[dy, dx]`.

    Each pixel in turn takes the shortest augmenting path, by Dijkstra's search on reduced costs.
    A search that finds no free candidate has met only candidates that every largest matching pairs.
    They stay settled, so no later search enters them, and all failures together take linear time.
    """
    height, width, count = before.shape[0], before.shape[1] - 1, len(columns)
    owner, partner = np.full(count, -1), np.full(len(ys), -1)
    length, price = np.full(count, _UNSEEN), np.zeros(count, np.int64)
    paid = np.zeros(len(ys), np.int64)  # a pixel's cost to its partner, with the partner's price
    came_from, seen = np.empty(count, np.int64), np.empty(count, np.int64)
    heap, places = np.empty(count + 1, np.int64), np.empty(count, np.int64)
    settled_at = np.empty(count, np.int64)
    for start in range(len(ys)):
        pixel, so_far, size, n_seen = start, 0, 0, 0
        free, shortest = -1, _UNSEEN
        while True:
            y, x, base = ys[pixel], xs[pixel], so_far - paid[pixel]
            for row in range(max(0, y - len(reach) + 1), min(height, y + len(reach))):
                dy = abs(row - y)
                first = before[row, max(0, x - reach[dy])]
                for other in range(first, before[row, min(width, x + reach[dy] + 1)]):
                    through = base + costs[dy, abs(columns[other] - x)] + price[other]
                    if through >= length[other] or through >= shortest:
                        continue
                    came_from[other] = pixel
                    if owner[other] < 0:
                        free, shortest = other, through
                        continue
                    if length[other] == _UNSEEN:
                        seen[n_seen], places[other] = other, size
                        n_seen, size = n_seen + 1, size + 1
                    length[other] = through
                    _sift_up(heap, places, places[other], through << _INDEX_BITS | other)
            if not size or heap[0] >> _INDEX_BITS >= shortest:
                break
            nearest, so_far = heap[0] & _INDEX, heap[0] >> _INDEX_BITS
            size -= 1
            _remove_least(heap, places, size)
            length[nearest], settled_at[nearest], pixel = _SETTLED, so_far, owner[nearest]
        if free < 0:
            continue
        for other in seen[:n_seen]:
            if length[other] == _SETTLED:
                price[other] += shortest - settled_at[other]
                paid[owner[other]] += shortest - settled_at[other]
            length[other] = _UNSEEN
        paid[start] = shortest
        while free >= 0:
            pixel = came_from[free]
            owner[free] = pixel
            partner[pixel], free = free, partner[pixel]
    return np.asarray(owner >= 0)


@inline
def _squares_in_columns(targets: Array, step: float, squares: Array) -> None:
    """Within one slice, the squared distance to the nearest target in the same column."""
    rows, columns = targets.shape
    gap = np.full(columns, np.inf)
    for y in range(rows):
        for x in range(columns):
            gap[x] = 0.0 if targets[y, x] else gap[x] + step
            squares[y, x] = gap[x]
    gap[:] = np.inf
    for y in range(rows - 1, -1, -1):
        for x in range(columns):
            gap[x] = min(gap[x] + step, squares[y, x])
            squares[y, x] = gap[x] * gap[x]


@inline
def _lower_envelope(line: Array, step: float, apexes: Array, heights: Array, starts: Array) -> None:
    """Replace each of the squared distances by the least that is reached along the line."""
    count = 0
    for x in range(len(line)):
        if line[x] == np.inf:
            continue
        here, start = x * step, -np.inf
        while count:
            rise = (line[x] - heights[count - 1]) / (here - apexes[count - 1])
            start = (rise + here + apexes[count - 1]) / 2
            if start > starts[count - 1]:
                break
            count -= 1
        apexes[count], heights[count], starts[count] = here, line[x], start
        count += 1
    if not count:
        return
    lowest = 0
    for x in range(len(line)):
        while lowest + 1 < count and starts[lowest + 1] < x * step:
            lowest += 1
        line[x] = heights[lowest] + (x * step - apexes[lowest]) ** 2


@kernel
def nearest_distances(points: Array, targets: Array, spacing: Array) -> Array:
    """The exact distance from each point to the nearest target. Both are masks of three axes.

    Each slice gets a distance transform (Felzenszwalb and Huttenlocher 2012). The way across the
    slices is then sought only from the points, and only as far as it could still be shorter.
    """
    depth, rows, columns = targets.shape
    squares, scratch = np.empty(targets.shape), np.empty((3, columns))
    apexes, heights, starts = scratch[0], scratch[1], scratch[2]
    for z in range(depth):
        _squares_in_columns(targets[z], spacing[1], squares[z])
        for y in range(rows):
            _lower_envelope(squares[z, y], spacing[2], apexes, heights, starts)
    distances, count = np.empty(np.count_nonzero(points)), 0
    for y in range(rows):
        for z in range(depth):
            for x in range(columns):
                if not points[z, y, x]:
                    continue
                least = squares[z, y, x]
                for dz in range(1, depth):
                    across = (dz * spacing[0]) ** 2
                    if across >= least:
                        break
                    if z >= dz:
                        least = min(least, across + squares[z - dz, y, x])
                    if z + dz < depth:
                        least = min(least, across + squares[z + dz, y, x])
                distances[count] = np.sqrt(least)
                count += 1
    return distances
