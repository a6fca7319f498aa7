"""Cases as chunked, checksummed zarr arrays.

zarr writes chunks one by one and reads a missing chunk as zeros, so a half-written array opens
like any other. Each array therefore carries the checksum of its whole content, and a case's group
gets its description last.
"""

import zlib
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
    return read_array(store, f"{path}/truths")
