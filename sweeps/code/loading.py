"""Loads a plug-in in whichever process needs it, and runs it there under watch."""

import importlib
import pickle
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.sweeps.code import settings
from fuzzsweep.sweeps.code.hashes import short_hash
from fuzzsweep.sweeps.code.project import Project
from fuzzsweep.sweeps.code.reads import Reads, merged
from fuzzsweep.sweeps.code.source_code import Module
from fuzzsweep.sweeps.code.watching import ACTIVE, Watcher
from fuzzsweep.sweeps.code.workspace import Workspace


@dataclass(frozen=True)
class Bundle:
    """What another process needs to import the user's files. Equal bundles share one import."""

    run: str  # new for each run, so that nothing loaded for one serves the next
    project: Project
    packages: frozenset[str] = frozenset()  # installed ones that are the user's own
    sources: bytes = b""
    settings: bytes = b""
    live: bytes = b""  # an object that cannot be imported

    @cached_property
    def key(self) -> str:
        names = repr((self.run, self.project, sorted(self.packages))).encode()
        return "".join(map(short_hash, (names, self.sources, self.settings, self.live)))

    @staticmethod
    def packed(modules: dict[str, Module]) -> bytes:
        plain = [(name, each.file, each.text) for name, each in sorted(modules.items())]
        return zlib.compress(pickle.dumps(plain))

    def modules(self) -> dict[str, Module]:
        plain = pickle.loads(zlib.decompress(self.sources)) if self.sources else []
        return {name: Module(file, text) for name, file, text in plain}


def member(owner: Any, name: str) -> Any:
    if not hasattr(owner, name):
        public = [each for each in dir(owner) if not each.startswith("_")]
        raise ValueError(unknown("name", name, public))
    return getattr(owner, name)


class _Inheritance(str):
    """An entry of `sys.path` that brings the running code to a new Python process.

    multiprocessing and loky pickle `sys.path` for each process that they start, and the process
    unpickles it before anything else.
    """

    running: "Running"

    def __reduce__(self) -> tuple[Any, ...]:
        path = [each for each in sys.path if not isinstance(each, _Inheritance)]
        bundle = pickle.dumps(self.running.loaded.bundle)
        return _inherit, (bundle, self.running.watcher.log_path(), path)


def _inherit(bundle: bytes, log_path: str, path: list[str]) -> str:
    sys.path[:] = path
    loaded = loaded_from(pickle.loads(bundle))
    loaded.importing.watcher.report_to(log_path)
    loaded.importing.__enter__()  # for the rest of this process's life
    if loaded.bundle.settings:
        loaded.prepare()
    return sys.path[-1]


class Running:
    """A context manager, within which the user's modules are visible and their reads recorded."""

    def __init__(self, loaded: "Loaded", importing: Watcher | None = None) -> None:
        self.loaded, bundle = loaded, loaded.bundle
        self.watcher = Watcher(
            bundle.project, loaded.modules, bundle.packages, bundle.live, importing
        )
        self._inheritance = _Inheritance(f"<fuzzsweep {id(self)}>")
        self._inheritance.running = self

    def __enter__(self) -> None:
        self.loaded.workspace.__enter__()
        sys.path.append(self._inheritance)
        ACTIVE.append(self.watcher)

    def __exit__(self, *_: object) -> None:
        ACTIVE.pop().end_call()
        if sys.path[-1] is self._inheritance:
            sys.path.pop()
        elif self._inheritance in sys.path:
            sys.path.remove(self._inheritance)
        self.loaded.workspace.__exit__()


class Loaded:
    """A bundle in this process."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.modules = bundle, bundle.modules()
        self.workspace = Workspace(self.modules)
        self.workspace.script = lambda: self._unpickled[1] | self._script_of_settings
        self.importing = Running(self)
        self.derived: dict[tuple[str, str, Callable[[Any], Any] | None], Any] = {}
        self._calls: dict[frozenset[str], Running] = {}
        self._script_of_settings: dict[str, Any] = {}
        self._passed: dict[bytes, dict[str, Any]] = {}
        self._is_prepared = False

    @cached_property
    def _unpickled(self) -> tuple[Any, dict[str, Any]]:
        return pickle.loads(self.bundle.live) if self.bundle.live else (None, {})

    @contextmanager
    def _own_numba_cache(self) -> Iterator[None]:
        """Give each version of the user's code a numba cache of its own.

        numba's cache would miss an edit to a callee in another file.
        """
        if not any(b"numba" in each.text for each in self.modules.values()):
            yield
            return
        from fuzzsweep.algorithms.kernels.compiler import cache_root, caching_in

        version = short_hash(self.bundle.sources + self.bundle.settings)
        with caching_in(cache_root() / "plugins" / version):
            yield

    def prepare(self) -> None:
        if self.bundle.settings and not self._is_prepared:
            changes, self._script_of_settings = pickle.loads(self.bundle.settings)
            settings.apply(changes)
            self._is_prepared = True

    def load(self, module: str, attribute: str) -> Any:
        with self._own_numba_cache(), self.importing:
            if self.bundle.live:
                self.prepare()
                return self._unpickled[0]
            imported = importlib.import_module(module)
            self.prepare()
            return reduce(member, attribute.split("."), imported)

    def unpickled(self, passed: bytes) -> dict[str, Any]:
        """Parameters' values, with the user's code in them taken from this import."""
        if passed not in self._passed:
            with self._own_numba_cache(), self.importing:
                self.prepare()
                self._passed[passed] = pickle.loads(passed)[0]
        return self._passed[passed]

    def running(self, state: frozenset[str]) -> Running:
        """The context in which to call the code that reaches the globals in `state`."""
        if state not in self._calls:
            self._calls[state] = Running(self, self.importing.watcher)
        return self._calls[state]

    def reads(self, state: frozenset[str]) -> Reads:
        """What the code that reaches the globals in `state` has read.

        That includes the reads of code which shares one of them, and may have cached a file there.
        """
        sharing = (each for other, each in self._calls.items() if other == state or other & state)
        watchers = [each.watcher for each in (self.importing, *sharing)]
        seen = merged(each.reads() for each in watchers)
        return self.running(state).watcher.unseen_reads(watchers) | seen


_LOADED: dict[str, Loaded] = {}


def loaded_from(bundle: Bundle) -> Loaded:
    if (loaded := _LOADED.get(bundle.key)) is None:
        loaded = _LOADED[bundle.key] = Loaded(bundle)
    return loaded


def unload() -> None:
    """Let go of all that was imported from the user's files. Installed packages cannot be."""
    for key in [key for key, each in _LOADED.items() if each.bundle.run]:
        _LOADED.pop(key).workspace.close()
