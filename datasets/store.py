"""Where a run keeps its stages: a folder or an object store, with one file for each entry.

An entry is a zipped zarr store. It is written in one piece and checksummed, so it is either whole
or `Unreadable`, and writing it twice does no harm. That needs no locks and no hard links.
"""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.datasets.files.writing import replace_file

_CHUNK_BYTES = 4 << 20
_CHECKED_BYTES = 256 << 20  # before each run; damage beyond is found when the entry is loaded


class Unreadable(Exception):
    """An entry is missing or damaged, and must be built again."""


@contextmanager
def checked(name: object) -> Iterator[None]:
    """Turn whatever a decoder raises on missing or damaged content into `Unreadable`."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise Unreadable(f"{name}: {error}") from error


def is_intact(file: Path | IO[bytes]) -> bool:
    """Whether an entry's checksums hold. No array is decoded."""
    with suppress(Unreadable), checked(file), zipfile.ZipFile(file) as archive:
        return archive.testzip() is None
    return False


def read_array(stored: Any) -> NDArray[Any]:
    """Read a whole zarr array. zarr takes a missing chunk for zeros, which the checksum shows."""
    array = np.ascontiguousarray(stored[...])
    if zlib.crc32(array.data) != stored.attrs["crc32"]:
        raise ValueError("its checksum differs")
    return array


@dataclass(frozen=True, eq=False)
class Entry:
    """Named arrays, with attributes that JSON can hold."""

    arrays: dict[str, NDArray[Any]]
    attributes: dict[str, Any] = field(default_factory=dict)

    def to_zip(self) -> bytes:
        import zarr  # slow to import, and opening a run needs none
        from zarr.codecs import ZstdCodec

        files: dict[str, Any] = {}
        attributes = self.attributes | {"arrays": list(self.arrays)}
        group = zarr.create_group(files, attributes=attributes, zarr_format=3)
        for name, array in self.arrays.items():
            array = np.ascontiguousarray(array)
            rows = min(len(array), max(1, _CHUNK_BYTES // array[:1].nbytes))
            group.create_array(
                name,
                data=array,
                chunks=(rows, *array.shape[1:]),
                compressors=ZstdCodec(level=1),
                attributes={"crc32": zlib.crc32(array.data)},
            )
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            while files:
                name, buffer = files.popitem()
                archive.writestr(zipfile.ZipInfo(name), buffer.to_bytes())
        return content.getvalue()

    @classmethod
    def from_zip(cls, content: bytes) -> "Entry":
        import zarr
        from zarr.core.buffer.cpu import Buffer

        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            files: Any = {n: Buffer.from_bytes(archive.read(n)) for n in archive.namelist()}
        group = zarr.open_group(files, mode="r", zarr_format=3)
        attributes: dict[str, Any] = group.attrs.asdict()
        return cls({name: read_array(group[name]) for name in attributes["arrays"]}, attributes)


@contextmanager
def without_secrets(location: str) -> Iterator[None]:
    """Turn an object store's errors into `OSError`, without the credentials that some quote."""
    try:
        yield
    except Exception as error:
        if "://" not in location:
            raise
        cause = f"{location}: {type(error).__name__}: {error}"
        for name, value in os.environ.items():
            if re.search("KEY|SECRET|TOKEN|PASSWORD|CONNECTION_STRING", name):
                for part in re.findall(r"\S{6,}", value):
                    cause = cause.replace(part, "***")
        cause = re.sub(r"(?<=://)[^\s/]*@|(?<=\w)\?\w[^\s'\"]*", "", cause)  # logins, signatures
        raise (Unreadable if isinstance(error, Unreadable) else OSError)(cause) from None


class Store:
    """Entries in a folder, or at a URL that fsspec knows. Raises `OSError` if out of reach."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.is_remote = "://" in location

    @cached_property
    def _file_system(self) -> Any:
        import fsspec

        if self.is_remote:
            return fsspec.core.url_to_fs(self.location, use_listings_cache=False)[0]
        return fsspec.filesystem("file")

    def _path(self, name: str) -> str:
        return f"{self.location}/{name}"

    def names(self) -> set[str]:
        with without_secrets(self.location), suppress(FileNotFoundError):
            paths = self._file_system.ls(self.location, detail=False)
            return {path.rstrip("/").rpartition("/")[2] for path in paths}
        return set()

    def has(self, name: str) -> bool:
        with without_secrets(self.location):
            return bool(self._file_system.isfile(self._path(name)))

    def read(self, name: str) -> bytes:
        with without_secrets(self.location):
            try:
                return bytes(self._file_system.cat_file(self._path(name)))
            except FileNotFoundError:
                raise Unreadable(f"{self._path(name)} is missing") from None

    def write(self, name: str, content: bytes) -> None:
        if self.is_remote:
            with without_secrets(self.location):
                self._file_system.pipe_file(self._path(name), content)
        else:
            replace_file(Path(self.location, name), content, sync=False)

    def remove(self, names: Iterable[str]) -> None:
        """Remove what can be removed. Whatever stays costs only room."""
        for name in names:
            with suppress(OSError), without_secrets(self.location):
                self._file_system.rm_file(self._path(name))

    def remove_damaged(self) -> None:
        """Remove those of a folder's latest entries that are damaged, so that they are rebuilt."""
        if self.is_remote:
            return
        with suppress(OSError):
            files = Path(self.location).glob("*.zip")
            left = _CHECKED_BYTES
            for file in sorted(files, key=os.path.getmtime, reverse=True):
                left -= file.stat().st_size
                if left < 0:
                    break
                if not is_intact(io.BytesIO(file.read_bytes())):
                    file.unlink()

    def load(self, name: str) -> Entry:
        """Read an entry. A damaged one is removed, so that the next run builds it again."""
        content = self.read(name)
        try:
            with checked(self._path(name)):
                return Entry.from_zip(content)
        except Unreadable:
            if not is_intact(io.BytesIO(content)):  # or else the fault may be the reader's
                self.remove([name])
            raise
