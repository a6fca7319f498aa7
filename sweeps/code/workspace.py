"""A private import of the user's modules, from text that we hold.

They are in `sys.modules` only while their code runs, so two files of one name can take turns. For
that time `__main__` is a stand-in too, so that no process pool runs the user's script again.
"""

import importlib.abc
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from fuzzsweep.sweeps.code.packages import is_installed
from fuzzsweep.sweeps.code.source_code import Module

# joblib keeps one pool for a process, whose workers know only the modules that they began with.
_JOBLIB = "joblib.externals.loky.reusable_executor"


class Workspace(importlib.abc.SourceLoader):
    """A context manager, within which `modules` can be imported."""

    def __init__(self, modules: dict[str, Module]) -> None:
        self._modules = modules
        self._names = ["__main__", *modules]
        self._inside: dict[str, ModuleType] = {"__main__": self._stand_in()}
        self._outside: dict[str, ModuleType] = {}
        self._others: list[str] = []  # that the code has just imported from the disk
        self._pool: Any = None
        self._depth = 0
        self.script: Callable[[], dict[str, Any]] = dict  # gives what `__main__` must hold

    def _stand_in(self) -> ModuleType:
        def find(name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            held = self.script()
            return held[name] if name in held else getattr(self._outside["__main__"], name)

        main = ModuleType("__main__")
        vars(main)["__getattr__"] = find
        return main

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in self._modules:
            return importlib.util.spec_from_loader(name, self)
        self._others.append(name)
        return None

    def get_filename(self, name: str) -> str:
        return self._modules[name].file.as_posix()

    def get_data(self, path: str) -> bytes:
        for each in self._modules.values():
            if each.file.as_posix() == path:
                return each.text
        with open(path, "rb") as opened:  # noqa: PTH123
            return opened.read()

    def _swap(self, coming: dict[str, ModuleType]) -> dict[str, ModuleType]:
        leaving = {name: sys.modules[name] for name in self._names if name in sys.modules}
        sys.modules.update(coming)
        for name in leaving:
            if name not in coming:
                del sys.modules[name]
        if joblib := sys.modules.get(_JOBLIB):
            pools = vars(joblib)
            self._pool, pools["_executor"] = pools.get("_executor"), self._pool
        return leaving

    def _adopt(self) -> None:
        """Take over the user's modules that were imported by a computed name, to unload them."""
        for name in self._others:
            file = getattr(sys.modules.get(name), "__file__", None) or ""
            parent = name.rpartition(".")[0]
            is_plain = parent in self._names if parent else not file.endswith("__init__.py")
            if is_plain and file.endswith(".py") and not is_installed(file):
                self._names.append(name)
        self._others.clear()

    def __enter__(self) -> None:
        self._depth += 1
        if self._depth == 1:
            self._outside = self._swap(self._inside)
            sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            sys.meta_path.remove(self)
            if self._others:
                self._adopt()
            self._inside = self._swap(self._outside)

    def close(self) -> None:
        if self._pool and not self._depth:
            self._pool.shutdown(wait=False)
