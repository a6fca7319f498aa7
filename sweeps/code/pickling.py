"""Pickles what cannot be imported: the functions and values of a script or a notebook."""

import dis
import functools
import io
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from fuzzsweep.sweeps.code.naming import is_importable

_CACHED_FUNCTION = type(functools.cache(len))


def _with_empty_cache(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.imports: set[str] = set()
        self.script: dict[str, Any] = {}

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, ModuleType):
            self.imports.add(thing.__name__)
        elif isinstance(thing, CodeType):
            for step in dis.get_instructions(thing):
                if step.opname == "IMPORT_NAME":
                    self.imports.add(origin := step.argval)
                elif step.opname == "IMPORT_FROM":
                    self.imports.add(f"{origin}.{step.argval}")
        elif is_importable(thing):
            self.imports.add(thing.__module__)
        elif callable(thing):
            if getattr(thing, "__module__", "") == "__main__" and hasattr(thing, "__qualname__"):
                self.script.setdefault(thing.__qualname__, thing)
            if isinstance(thing, _CACHED_FUNCTION):
                return _with_empty_cache, (thing.__wrapped__, thing.cache_parameters())
        return super().reducer_override(thing)


class Pickled(NamedTuple):
    content: bytes  # of the value, and of the script's definitions in it by their names
    imports: set[str]  # the dotted names that it imports, when it is loaded or its code runs


def pickled(value: Any) -> Pickled:
    """Pickle a value together with the code of a script or notebook that it refers to.

    A process pool sends a function by its name, so those of a script come with their names.
    """
    survey = _Pickler(io.BytesIO())
    survey.dump(value)
    _Pickler(content := io.BytesIO()).dump((value, survey.script))
    return Pickled(content.getvalue(), survey.imports)
