"""Passes over the pixels of an image, each of which has one of a few codes: a level or a label."""

import numpy as np

from fuzzsweep.algorithms.kernels.compiler import kernel
from fuzzsweep.algorithms.kernels.lanes import Array

RUN = 4096  # codes in each of the sums of `run_sums`


@kernel
def count_levels(
    values: Array, low: float, scale: float, slots: Array, found: Array, counts: Array, codes: Array
) -> int:
    """Fill `found` with the distinct values in the order of their first occurrence, and count them.

    `codes` gets each value's place in `found`. A value's code is looked up at the slot
    (value - low) × scale, so the result is 0 if two values share a slot, or if `found` is too
    short. Otherwise it is the number found. `slots` and `counts` must start as zeros.
    """
    found[0], n_found = values[0], 1
    first_slot = np.uint32((values[0] - low) * scale)
    for i in range(len(values)):
        slot = np.uint32((values[i] - low) * scale)
        code = slots[slot]
        if found[code] != values[i]:
            if code or slot == first_slot or n_found == len(found):
                return 0
            slots[slot], found[n_found] = n_found, values[i]
            code = slots[slot]
            n_found += 1
        counts[code] += 1
        codes[i] = code
    return n_found


@kernel
def look_up(table: Array, codes: Array, out: Array) -> None:
    """Fill `out` with `table[codes]`. NumPy would first widen the codes to 64 bits."""
    for i in range(len(codes)):
        out[i] = table[np.uint32(codes[i])]


@kernel
def run_sums(table: Array, codes: Array, sums: Array) -> None:
    """Fill `sums` with the sum of `table[codes]` over each whole run."""
    for run in range(len(sums)):
        part = codes[run * RUN :]
        a = b = c = d = 0.0  # four sums, so that no addition waits for the one before
        for i in range(RUN // 4):
            a += table[part[4 * i]]
            b += table[part[4 * i + 1]]
            c += table[part[4 * i + 2]]
            d += table[part[4 * i + 3]]
        sums[run] = (a + b) + (c + d)


@kernel
def tally(codes: Array, values: Array, totals: Array) -> None:
    """Add each code's sum of `values` and its count to `totals` (4, codes, 2).

    Neighbours, whose codes are mostly equal, go to different tables so that neither must wait.
    """
    for i in range(len(codes)):
        code = np.uint32(codes[i])
        totals[i & 3, code, 0] += values[i]
        totals[i & 3, code, 1] += 1
