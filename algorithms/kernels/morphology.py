"""Grey-level morphology on int32 images with a border of one pixel, which holds `OUTSIDE`."""

import heapq

import numpy as np

from fuzzsweep.algorithms.kernels.compiler import inline, kernel
from fuzzsweep.algorithms.kernels.lanes import Array

OUTSIDE = np.iinfo(np.int32).min
_SWEEPS = 16  # they vectorise, and on a photograph leave the queue almost nothing


@kernel
def erode(image: Array, radius: int, eroded: Array) -> None:
    """Fill the inside of `eroded` with the least value in the square around each pixel."""
    height, width = image.shape[0] - 2, image.shape[1] - 2
    columns = np.full(width + 2 * radius, np.iinfo(np.int32).max, np.int32)
    for y in range(1, height + 1):
        middle, row = columns[radius:], eroded[y, 1:]
        for x in range(width):
            middle[x] = row[x] = image[y, x + 1]
        for near in range(max(1, y - radius), min(height, y + radius) + 1):
            for x in range(width):
                middle[x] = min(middle[x], image[near, x + 1])
        for shift in range(2 * radius + 1):
            shifted = columns[shift:]
            for x in range(width):
                row[x] = min(row[x], shifted[x])


@inline
def _dilate_row(marker: Array, mask: Array, y: int, reach: Array) -> None:
    """Fill `reach` with row y after one dilation; no pixel waits for another, so it vectorises."""
    above, row, below, limit = marker[y - 1], marker[y], marker[y + 1], mask[y]
    for x in range(len(reach)):
        left = max(above[x], row[x], below[x])
        middle = max(above[x + 1], row[x + 1], below[x + 1])
        right = max(above[x + 2], row[x + 2], below[x + 2])
        reach[x] = min(max(left, middle, right), limit[x + 1])


@kernel
def reconstruct(marker: Array, mask: Array) -> None:
    """Dilate `marker` in place under `mask`, 8-connected, until nothing changes.

    Sweeps and then a queue (Vincent 1993). The queue hands out its highest pixel first, so that
    none is raised twice, however the image winds.
    """
    height, stride = marker.shape[0] - 2, marker.shape[1]
    reach = np.empty(stride - 2, np.int32)
    for sweep in range(_SWEEPS):
        for i in range(height):
            y = height - i if sweep % 2 else i + 1
            _dilate_row(marker, mask, y, reach)
            for x in range(len(reach)):
                marker[y, x + 1] = reach[x]

    levels, limits = marker.reshape(-1), mask.reshape(-1)
    queue = [0 for _ in range(0)]  # minus the level in the upper 32 bits, then the place
    for y in range(1, height + 1):
        _dilate_row(marker, mask, y, reach)
        for x in range(len(reach)):
            if reach[x] > marker[y, x + 1]:
                queue.append(-int(reach[x]) * 2**32 + y * stride + x + 1)
    heapq.heapify(queue)
    flooded = [0 for _ in range(0)]
    while queue:
        entry = heapq.heappop(queue)
        level, place = -(entry >> 32), entry & 0xFFFFFFFF
        if levels[place] < level:
            levels[place] = level
            flooded.append(place)
        while flooded:
            place = flooded.pop()
            for start in (place - stride - 1, place - 1, place + stride - 1):
                for near in range(start, start + 3):
                    if levels[near] < min(level, limits[near]):
                        levels[near] = min(level, limits[near])
                        if levels[near] == level:
                            flooded.append(near)
                        else:
                            levels[near] -= 1  # so that it still rises when its turn comes
                            heapq.heappush(queue, -int(limits[near]) * 2**32 + near)


@kernel
def colour_keys(X: Array, low: float, gain: float, axes: Array, offsets: Array) -> Array:
    """Integers that order the rows of X (N, 3) by two scores, then by each channel.

    With c = (x - low) × gain on a 0-255 scale, a score is `axes` c + `offsets` rounded to 8 bits.
    Channels count to 16 bits.
    """
    keys = np.empty(len(X), np.uint64)
    for i in range(len(X)):
        red, green, blue = (X[i, 0] - low) * gain, (X[i, 1] - low) * gain, (X[i, 2] - low) * gain
        key = 0
        for a in range(2):
            score = axes[a, 0] * red + axes[a, 1] * green + axes[a, 2] * blue + offsets[a]
            key = key << 8 | int(min(max(score, 0.0), 255.0) + 0.5)
        for channel in (red, green, blue):
            key = key << 16 | int(channel * 257 + 0.5)
        keys[i] = key
    return keys


@kernel
def rank(keys: Array, order: Array, ranks: Array) -> Array:
    """Fill `ranks` (N,) from the `order` that sorts `keys`; return each rank's first sample."""
    firsts, level = np.empty(len(keys), np.int32), -1
    for i in range(len(order)):
        sample = order[i]
        if i == 0 or keys[sample] != keys[order[i - 1]]:
            level += 1
            firsts[level] = sample
        firsts[level] = min(firsts[level], sample)
        ranks[sample] = level
    return firsts[: level + 1]
