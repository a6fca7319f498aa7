"""Carries a recipe to a worker without its pixels.

A recipe names the user's files, or holds arrays. A worker that sees the same bytes under the same
path reads the file itself. Other files, and large arrays, go through the store, undecoded.
"""

import hashlib
import io
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from fuzzsweep.datasets.store import Store, Unreadable
from fuzzsweep.pipeline.worker.steps import Failed
from fuzzsweep.sweeps.code.hashes import file_hash
from fuzzsweep.sweeps.code.naming import digest

_LARGEST_INLINE = 8192  # bytes. Dask keeps its recent messages, and so whatever is in them.


class Unseen(Exception):
    """The recipe, or the input of it that is named, is neither here nor in the store."""


class PackedRecipe(NamedTuple):
    pickled: bytes
    stored: str  # instead, the SHA-256 of a large pickle that is in the store
    files: dict[str, str]  # by path, the SHA-256

    @contextmanager
    def unpacked(self, store: Store) -> Iterator[Callable[[], Any]]:
        """The recipe, to call within. Its errors name the user's files, and not their copies."""
        with ExitStack() as stack:
            paths = {path: _locate(path, sha, store, stack) for path, sha in self.files.items()}
            recipe = _Unpickler(self.pickled or _fetch(self.stored, store), paths).load()

            def call() -> Any:
                try:
                    return recipe()
                except (ValueError, OSError) as error:
                    message = str(error)
                    for path, found in paths.items():
                        message = message.replace(str(found), path)
                    raise Failed(message) from error

            yield call


def _fetch(sha: str, store: Store) -> bytes:
    """Nothing is unpickled or decoded unless it is what the driver wrote."""
    with suppress(Unreadable):
        if hashlib.sha256(content := store.read(f"input-{sha}")).hexdigest() == sha:
            return content
    raise Unseen(f"input-{sha}")


def _locate(path: str, sha: str, store: Store, stack: ExitStack) -> Path:
    with suppress(OSError):
        if file_hash(Path(path)) == sha:
            return Path(path)
    folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    copy = Path(folder, PurePath(path.replace("\\", "/")).name)  # readers go by its suffix
    copy.write_bytes(_fetch(sha, store))
    return copy


class _Pickler(pickle.Pickler):
    def __init__(self, recipe: Callable[[], Any]) -> None:
        super().__init__(content := io.BytesIO())
        self.files: dict[str, str] = {}
        self.dump(recipe)
        self.pickled = content.getvalue()

    def persistent_id(self, thing: Any) -> str | None:
        if isinstance(thing, Path) and thing.is_file():
            self.files[str(thing)] = file_hash(thing)
            return str(thing)
        return None


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, paths: dict[str, Path]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._paths = paths

    def persistent_load(self, path: str) -> Path:
        return self._paths[path]


class Courier:
    """The driver's side. It packs recipes, and keeps their inputs in the store for one run."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._copied: set[str] = set()
        self._copies_files = False

    def pack(self, recipe: Callable[[], Any], key: str | None = None) -> PackedRecipe:
        """`key` is the digest that the recipe had when the run was planned."""
        pickler = _Pickler(recipe)
        if key and digest(recipe) != key:
            files = ", ".join(pickler.files) or "An array"
            raise ValueError(f"{files} changed while the run was going. Run again.")
        if self._copies_files:
            for path, sha in pickler.files.items():
                self._copy(f"input-{sha}", Path(path).read_bytes)
        if len(pickler.pickled) <= _LARGEST_INLINE:
            return PackedRecipe(pickler.pickled, "", pickler.files)
        sha = hashlib.sha256(pickler.pickled).hexdigest()
        self._copy(f"input-{sha}", lambda: pickler.pickled)
        return PackedRecipe(b"", sha, pickler.files)

    def note_unseen(self, name: str) -> None:
        """A worker has missed this input, so it may not share the driver's files."""
        self._copies_files |= bool(name)
        if name in self._copied and not self._store.has(name):
            self._copied.remove(name)

    def _copy(self, name: str, content: Callable[[], bytes]) -> None:
        if name not in self._copied:
            self._store.write(name, content())
            self._copied.add(name)

    def close(self) -> None:
        self._store.remove(self._copied)
