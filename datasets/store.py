"""Cases as chunked, checksummed zarr arrays.

zarr writes chunks one by one and reads a missing chunk as zeros, so a half-written array opens
like any other. Each array therefore carries the checksum of its whole content, and a case's group
gets its description last.
"""

import hashlib
import os
import posixpath
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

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


def _location(store: str) -> str | Path:
    """zarr takes any string for a URL: it would turn the folder `runs/a#2` into `runs/a`."""
    return store if "://" in store else Path(store)


def _group(store: str, path: str, mode: Literal["r", "r+"] = "r") -> zarr.Group:
    return zarr.open_group(_location(store), path=path, mode=mode, zarr_format=3)


def create_group(store: str, path: str) -> None:
    with _reaching(store):
        zarr.create_group(_location(store), path=path, overwrite=True, zarr_format=3)


def has_group(store: str, path: str) -> bool:
    with _reaching(store), suppress(FileNotFoundError):
        _group(store, path)
        return True
    return False


def has_case(store: str, path: str) -> bool:
    """Whether it was written to the end, in a store that is within reach."""
    with suppress(OSError, ValueError), _reaching(store):
        return "parts" in _group(store, path).attrs
    return False


def remove_group(store: str, path: str) -> None:
    with _reaching(store):
        del _group(store, "", "r+")[path]


def write_array(store: str, path: str, array: NDArray[Any]) -> None:
    """`store` is a folder, or a URL that fsspec knows. An array that exists is not replaced."""
    array = np.ascontiguousarray(array)
    rows = min(len(array), max(1, _CHUNK_BYTES // array[:1].nbytes))
    zarr.create_array(
        _location(store),
        name=path,
        data=array,
        chunks=(rows, *array.shape[1:]),
        compressors=[ZstdCodec(level=1), Crc32cCodec()],
        attributes={"crc32": zlib.crc32(array.data)},
    )


def read_array(store: str, path: str) -> NDArray[Any]:
    try:
        stored = zarr.open_array(_location(store), path=path, mode="r", zarr_format=3)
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


def _shared(store: str, array: NDArray[Any]) -> str | None:
    """The path of the one copy that all cases use, or None if that is unfinished or damaged.

    Other workers may be reading or writing it, so it is never removed.
    """
    content = hashlib.sha256(f"{array.dtype}{array.shape}".encode())
    content.update(np.ascontiguousarray(array).data)
    path = f"/source-{content.hexdigest()[:16]}"
    with suppress(Unreadable, OSError):
        read_array(store, path)
        return path
    with suppress(ValueError, OSError):
        write_array(store, path, array)
        return path
    return None


def write_prepared(store: str, path: str, prepared: Prepared, names: dict[str, Any]) -> None:
    """`names` is kept in the group's attributes, for people who open the store."""

    def write(array: NDArray[Any], role: str, source: int) -> str:
        if source and (shared := _shared(store, array)):
            return shared
        name = f"source-{source}-{role}" if source else role
        write_array(store, f"{path}/{name}", array)
        return name

    create_group(store, path)
    parts = []
    cases = (prepared.case, *prepared.case.sources)
    with _reaching(store):
        for index, (case, features) in enumerate(zip(cases, prepared.features, strict=True)):
            arrays = {
                case.form: case.data,
                "features": features,
                "clean": None if index else prepared.clean,
                "truths": np.stack([t.codes for t in case.truths]) if case.truths else None,
            }
            written = {role: write(a, role, index) for role, a in arrays.items() if a is not None}
            part = {"form": case.form, "clusters": case.n_clusters, "arrays": written}
            parts.append(part | {"classes": [truth.names for truth in case.truths]})
        _group(store, path, "r+").update_attributes(names | {"parts": parts})


def read_prepared(store: str, path: str, *, features: bool = True) -> Prepared:
    def array(part: dict[str, Any], role: str) -> Any:
        name = part["arrays"].get(role)
        return read_array(store, posixpath.join(path, name)) if name else None

    def case(part: dict[str, Any], *sources: Case) -> Case:
        codes = array(part, "truths")
        truths = tuple(Truth(codes[i], tuple(names)) for i, names in enumerate(part["classes"]))
        return Case(part["form"], array(part, part["form"]), truths, part["clusters"], sources)

    with _reaching(store):
        try:
            parts: Any = _group(store, path).attrs["parts"]
        except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
            raise Unreadable(f"{path} in {store}: {error}") from error
        return Prepared(
            case(parts[0], *map(case, parts[1:])),
            array(parts[0], "clean"),
            tuple(array(part, "features") if features else None for part in parts),
        )


def read_truths(store: str, path: str) -> NDArray[Any]:
    """A case's truths alone: (annotators, H, W) or (annotators, N)."""
    with _reaching(store):
        return read_array(store, f"{path}/truths")
