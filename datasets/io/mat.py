"""MATLAB's files: through SciPy up to version 7, and through h5py for 7.3."""

import math
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.io.output import SOFTWARE, Output
from fuzzsweep.datasets.io.stored import MAX_VALUES, Shape, StoredArray, Window, written

_TYPES = {"double": "f8", "single": "f4", "logical": "?"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_MOST_V5_BYTES = 2**29  # SciPy writes from memory, so a larger matrix goes into version 7.3
_WRITTEN_BY = " MAT-file, written by "
Variables = dict[str, tuple[Shape, str]]  # each one's shape and MATLAB class


def _chosen(variables: Variables, variable: str | None, key: str) -> str:
    images = [
        name
        for name, (shape, kind) in variables.items()
        if kind in _TYPES and sum(length > 1 for length in shape) >= 2
    ]
    if variable is None:
        if not images:
            raise ValueError("it holds no matrix; save one by itself, outside any struct or cell")
        if len(images) > 1:
            raise ValueError(f"it has several matrices; set `{key}` to one of {', '.join(images)}")
        return images[0]
    if variable not in variables:
        raise ValueError(unknown("variable", variable, variables))
    if variable not in images:
        raise ValueError(f"its variable {variable!r} is not a matrix of numbers")
    return variable


def _real(values: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """The values in their declared type. MATLAB may have stored whole doubles as integers."""
    if values.dtype.kind not in "biuf":
        raise ValueError("its values are not real numbers")
    return values.astype(dtype, copy=False)


def _read_v7(path: Path, name: str, dtype: Any, window: Window) -> NDArray[Any]:
    from scipy.io import loadmat

    with path.open("rb") as file:
        try:
            return _real(loadmat(file, variable_names=[name])[name][window], dtype)
        except OSError as error:
            raise ValueError(f"it is truncated or damaged ({error})") from error


def _read_hdf5(path: Path, name: str, dtype: Any, window: Window) -> NDArray[Any]:
    import h5py

    with h5py.File(path, locking=False) as file:
        return _real(file[name][window[::-1]].T, dtype)


def _is_local(item: Any) -> bool:
    """Whether it is an array whose data lies in its own file. Other files are never followed."""
    import h5py

    return isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual)


def _members(group: Any) -> dict[str, Any]:
    import h5py

    names = (name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink))
    return {name: group[name] for name in names}


def _class_of(item: Any) -> str:
    return np.bytes_(item.attrs.get("MATLAB_class", "")).decode()


def _hdf5_variables(path: Path) -> Variables:
    """The variables of a file of version 7.3, which stores MATLAB's axes in reverse."""
    import h5py

    with h5py.File(path, locking=False) as file:
        arrays = {name: item for name, item in _members(file).items() if _is_local(item)}
        return {name: (item.shape[::-1], _class_of(item)) for name, item in arrays.items()}


def _hdf5_value(item: Any, count: Callable[[int], None], kinds: Collection[str]) -> Any:
    """Numbers, rows of text or a cell array of those, squeezed; None for anything else."""
    kind = _class_of(item)
    if kind not in kinds:
        return None
    if "MATLAB_sparse" in item.attrs:
        from scipy.sparse import csc_array

        parts = {name: part for name, part in _members(item).items() if _is_local(part)}
        shape = int(item.attrs["MATLAB_sparse"]), parts["jc"].size - 1
        count(max(math.prod(shape), *(part.size for part in parts.values())))
        columns = tuple(np.ravel(parts.get(name, [])) for name in ("data", "ir", "jc"))
        matrix = csc_array(columns, shape)
        matrix.check_format()
        return matrix.toarray().squeeze()
    if not _is_local(item):
        return None
    if item.attrs.get("MATLAB_empty"):  # it holds its shape in place of values
        return np.array("" if kind == "char" else [])
    count(item.size)
    values = item[()].T
    if kind == "char":
        values = np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in values])
    elif kind == "cell":
        for place, reference in np.ndenumerate(values):
            cell = _hdf5_value(item.file[reference], count, {*_TYPES, "char"})
            values[place] = cell if cell is None or cell.ndim else cell.item()
    return values.squeeze()


def load_variables(path: Path, check_count: Callable[[int], None]) -> dict[str, NDArray[Any]]:
    """All variables but structs and objects, without their axes of length 1.

    `check_count` is given the number of values so far, before they are decoded, and may refuse.
    """
    from scipy.io import loadmat, matlab, whosmat

    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] < 2:
            check_count(sum(math.prod(shape) for _, shape, _ in whosmat(file)))
            return {
                name: value.toarray() if hasattr(value, "toarray") else np.asarray(value)
                for name, value in loadmat(file, simplify_cells=True).items()
                if not name.startswith("__") and not isinstance(value, dict)
            }
    import h5py

    total = 0

    def count(values: int) -> None:
        nonlocal total
        total += values
        check_count(total)

    with h5py.File(path, locking=False) as file:
        kinds = {*_TYPES, "char", "cell"}
        found = {name: _hdf5_value(item, count, kinds) for name, item in _members(file).items()}
    return {name: value for name, value in found.items() if value is not None}


def open_mat(path: Path, variable: str | None, key: str) -> StoredArray:
    """The matrix named `variable`, or else the only one. `key` is the setting that names it."""
    from scipy.io import matlab, whosmat

    with path.open("rb") as file:
        is_hdf5 = matlab.matfile_version(file)[0] == 2
        if is_hdf5:
            variables = _hdf5_variables(path)
        else:
            variables = {name: (shape, kind) for name, shape, kind in whosmat(file)}
    name = _chosen(variables, variable, key)
    shape, dtype = tuple(map(int, variables[name][0])), np.dtype(_TYPES[variables[name][1]])
    if not is_hdf5 and np.prod(shape, dtype=float) > MAX_VALUES:
        raise ValueError(f"{written(shape)} is past the limit of {MAX_VALUES:,} values")
    return StoredArray(
        "mat",
        shape,
        dtype,
        "?" * len(shape),
        partial(_read_hdf5 if is_hdf5 else _read_v7, path, name, dtype),
        windowed=is_hdf5,
        fortran_order=True,
        placement={"variable": name},
        measured=True,
    )


def _write_hdf5(path: Path, output: Output, order: str) -> None:
    import h5py

    dtype, order = output.values.dtype, order[::-1]
    with h5py.File(path, "w", userblock_size=512, locking=False) as file:
        matrix = file.create_dataset(output.name, [output.lengths[each] for each in order], dtype)
        kind = next(name for name, code in _TYPES.items() if dtype == code)
        matrix.attrs["MATLAB_class"] = np.bytes_(kind)
        for window, slab in output.slabs(order):
            matrix[tuple(window.get(each, slice(None)) for each in order)] = slab
    with path.open("r+b") as stream:
        stream.seek(124)
        stream.write(b"\x00\x02IM")  # the version and the byte order


def write_mat(path: Path, output: Output) -> None:
    """One matrix, under the output's name."""
    from scipy.io import savemat

    order, is_large = output.order_in("mat"), output.values.nbytes > _MOST_V5_BYTES
    if is_large:
        _write_hdf5(path, output, order)
    else:
        matrix = output.values[...].transpose([output.letters.index(each) for each in order])
        with path.open("wb") as stream:
            savemat(stream, {output.name: matrix}, do_compression=True)
    with path.open("r+b") as stream:
        stream.write(
            f"MATLAB {7.3 if is_large else 5.0}{_WRITTEN_BY}{SOFTWARE}".ljust(116).encode()
        )


def software(path: Path) -> str:
    with path.open("rb") as stream:
        return stream.read(116).decode().partition(_WRITTEN_BY)[2].strip()
