"""Cases as chunked, checksummed zarr arrays.

zarr writes chunks one by one and reads a missing chunk as zeros, so a half-written array opens
like any other. Each array therefore carries the checksum of its whole content, and a case's group
gets its description last.
"""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import Crc32cCodec, ZstdCodec

from fuzzsweep.datasets.case import Case, Truth

_CHUNK_BYTES = 4 << 20


class Unreadable(Exception):
    """The arrays are missing, unfinished or damaged, and must be written again."""


@contextmanager
def _reaching(store: str) -> Iterator[None]:
    """Each object store's client has errors of its own, and some quote the credentials."""
    try:
        yield
    except Exception as error:
        if "://" not in store:
            raise
        cause = str(error)
        if not isinstance(error, Unreadable):
            cause = f"{store}: {type(error).__name__}: {error}"
        for name, value in os.environ.items():
            if re.search("KEY|SECRET|TOKEN|PASSWORD|CONNECTION_STRING", name):
                for part in re.findall(r"\S{6,}", value):
                    cause = cause.replace(part, "***")
        cause = re.sub(r"(?<=://)[^\s/]*@|(?<=\w)\?\w[^\s'\"]*", "", cause)  # logins, signatures
        raise (Unreadable if isinstance(error, Unreadable) else OSError)(cause) from None


def create_group(store: str, path: str) -> None:
    with _reaching(store):
        zarr.create_group(store, path=path, overwrite=True)


def has_group(store: str, path: str) -> bool:
    with _reaching(store), suppress(FileNotFoundError):
        zarr.open_group(store, path=path, mode="r", zarr_format=3)
        return True
    return False


def has_case(store: str, path: str) -> bool:
    """Whether it was written to the end, in a store that is within reach."""
    with suppress(OSError, ValueError), _reaching(store):
        return "parts" in zarr.open_group(store, path=path, mode="r", zarr_format=3).attrs
    return False


def remove_group(store: str, path: str) -> None:
    with _reaching(store):
        del zarr.open_group(store, mode="r+", zarr_format=3)[path]


def write_array(store: str, path: str, array: NDArray[Any]) -> None:
    """`store` is a folder, or a URL that fsspec knows."""
    array = np.ascontiguousarray(array)
    rows = min(len(array), max(1, _CHUNK_BYTES // array[:1].nbytes))
    zarr.create_array(
        store,
        name=path,
        data=array,
        chunks=(rows, *array.shape[1:]),
        compressors=[ZstdCodec(level=1), Crc32cCodec()],
        attributes={"crc32": zlib.crc32(array.data)},
        overwrite=True,
    )


def read_array(store: str, path: str) -> NDArray[Any]:
    try:
        stored = zarr.open_array(store, path=path, mode="r", zarr_format=3)
        array = np.ascontiguousarray(stored[...])
        if zlib.crc32(array.data) != stored.attrs["crc32"]:
            raise ValueError("its checksum differs")
    except (FileNotFoundError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise Unreadable(f"{path} in {store}: {error}") from error
    return array


@dataclass(frozen=True, eq=False)
class Prepared:
    """A case at one noise level, ready to be fitted."""

    case: Case  # its data is the noisy image
    clean: NDArray[Any] | None  # the image before noise, if there is any noise
    features: tuple[NDArray[Any] | None, ...]  # (H, W, D) of the case, then of each source


def write_case(store: str, path: str, prepared: Prepared, names: dict[str, Any]) -> None:
    """`names` is kept in the group's attributes, for people who open the store."""
    with _reaching(store):
        _write_case(store, path, prepared, names)


def _write_case(store: str, path: str, prepared: Prepared, names: dict[str, Any]) -> None:
    zarr.create_group(store, path=path, overwrite=True)
    parts = []
    cases = (prepared.case, *prepared.case.sources)
    for index, (case, features) in enumerate(zip(cases, prepared.features, strict=True)):
        arrays = {case.form: case.data, "features": features}
        arrays |= {"clean": None if index else prepared.clean}
        arrays |= {"truths": np.stack([t.codes for t in case.truths]) if case.truths else None}
        prefix = f"source-{index}-" if index else ""
        written = {role: prefix + role for role, array in arrays.items() if array is not None}
        for role, name in written.items():
            write_array(store, f"{path}/{name}", np.asarray(arrays[role]))
        classes = [truth.names for truth in case.truths]
        parts.append(
            {"form": case.form, "clusters": case.n_clusters, "classes": classes, "arrays": written}
        )
    zarr.open_group(store, path=path, mode="r+").update_attributes(names | {"parts": parts})


def read_case(store: str, path: str, *, features: bool = True) -> Prepared:
    with _reaching(store):
        return _read_case(store, path, features)


def _read_case(store: str, path: str, features: bool) -> Prepared:
    try:
        parts: Any = zarr.open_group(store, path=path, mode="r", zarr_format=3).attrs["parts"]
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise Unreadable(f"{path} in {store}: {error}") from error

    def array(part: dict[str, Any], role: str) -> Any:
        name = part["arrays"].get(role)
        return read_array(store, f"{path}/{name}") if name else None

    def case(part: dict[str, Any], *sources: Case) -> Case:
        codes = array(part, "truths")
        truths = tuple(Truth(codes[i], tuple(names)) for i, names in enumerate(part["classes"]))
        return Case(part["form"], array(part, part["form"]), truths, part["clusters"], sources)

    return Prepared(
        case(parts[0], *map(case, parts[1:])),
        array(parts[0], "clean"),
        tuple(array(part, "features") if features else None for part in parts),
    )


def read_truths(store: str, path: str) -> NDArray[Any]:
    """A case's truths alone: (annotators, H, W) or (annotators, N)."""
    with _reaching(store):
        return read_array(store, f"{path}/truths")
