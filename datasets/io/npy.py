"""NPY files and arrays in memory, which do not name their axes."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.datasets.case import read_npy
from fuzzsweep.datasets.io.output import SOFTWARE, Output
from fuzzsweep.datasets.io.stored import StoredArray, Window

# NPY has no field for the program that wrote it, but its header may be padded to any multiple of
# 64 bytes. NumPy needs 128 for an array of numbers, so this length marks a file as ours.
_HEADER_BYTES = 448
_PREAMBLE = np.lib.format.magic(1, 0) + (_HEADER_BYTES - 10).to_bytes(2, "little")


def open_array(values: NDArray[Any]) -> StoredArray:
    """An array that the user passed."""
    return StoredArray.of("array", values, "?" * values.ndim)


def _read(path: Path, window: Window) -> NDArray[Any]:
    return read_npy(path)[window]


def open_npy(path: Path) -> StoredArray:
    """The file is mapped anew for each window, so that the pages of earlier ones are let go."""
    mapped = read_npy(path)
    return StoredArray(
        "npy",
        mapped.shape,
        mapped.dtype,
        "?" * mapped.ndim,
        partial(_read, path),
        fortran_order=not mapped.flags.c_contiguous,
    )


def write_npy(path: Path, output: Output) -> None:
    order = output.order_in("npy")
    header = {
        "descr": output.values.dtype.str,
        "fortran_order": False,
        "shape": tuple(int(output.lengths[letter]) for letter in order),
    }
    with path.open("wb") as stream:
        stream.write((_PREAMBLE + repr(header).encode()).ljust(_HEADER_BYTES - 1) + b"\n")
        output.write_bytes(stream, order)


def software(path: Path) -> str:
    with path.open("rb") as stream:
        return SOFTWARE if stream.read(len(_PREAMBLE)) == _PREAMBLE else ""
