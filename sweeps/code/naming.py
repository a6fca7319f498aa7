"""Names things by their content, so that equal work has equal names in any process."""

import dis
import functools
import itertools
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from fuzzsweep.sweeps.code.definitions import Reference
from fuzzsweep.sweeps.code.hashes import file_hash, short_hash
from fuzzsweep.sweeps.code.reach import code_of
from fuzzsweep.sweeps.code.source_code import is_ours

NOT_BEHAVIOUR = {"__doc__", "__dict__", "__weakref__", "__module__", "__firstlineno__"}
NOT_BEHAVIOUR |= {"__annotations__", "__slotnames__", "_abc_impl", "__dataclass_fields__"}
_LONGEST_LIST = 1000


def canonical(value: Any) -> Any:
    """Values as JSON holds them: small arrays and tuples are lists, and keys are sorted."""
    if isinstance(value, np.ndarray | np.generic):
        plain = value.tolist() if value.size <= _LONGEST_LIST else value
        return canonical(plain) if isinstance(plain, list) else plain
    if isinstance(value, Mapping):
        return {key: canonical(value[key]) for key in sorted(value, key=str)}
    return [canonical(each) for each in value] if isinstance(value, list | tuple) else value


def by_value(value: Any) -> Any:
    """One form for all that is equal: 1.0 is 1, and tuples are lists."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return int(value)
    if isinstance(value, Mapping):
        return {key: by_value(each) for key, each in value.items()}
    return [by_value(each) for each in value] if isinstance(value, list | tuple) else value


def display_name(thing: Any) -> str:
    return (
        str(thing)
        if isinstance(thing, str | Path)
        else getattr(thing, "__name__", type(thing).__name__)
    )


def _told_apart(thing: Any) -> str:
    """A name that no other value has: instances, lambdas and arrays get their digests."""
    if isinstance(thing, Path):
        return str(thing)
    if is_importable(thing):
        return f"{thing.__module__}.{thing.__qualname__}"
    return f"{display_name(thing)} {digest(thing)[:8]}"


def as_text(value: Any) -> str:
    """Canonical JSON; what JSON cannot hold, or not briefly, appears by name."""
    return json.dumps(canonical(value), default=_told_apart, ensure_ascii=False)


def _identity(reference: Reference) -> Any:
    """What stands for some code in a key. Ours has no module there, so that it can be moved."""
    name = reference.chain[-1:] if is_ours(reference.module) else str(reference)
    return [name, code_of(reference.module, *reference.chain)]


def digest(value: Any, refer: Callable[[Reference], Any] = _identity) -> str:
    """Sixteen hex digits for any value, code included. A file's `Path` stands for its bytes.

    Types count, since a method can tell 1 from 1.0 and a tuple from a list.
    `refer` gives what stands for a module, or for a function or class that can be imported.
    """
    return short_hash(description(value, refer).encode())


def description(value: Any, refer: Callable[[Reference], Any]) -> str:
    """The JSON that `digest` hashes."""
    return json.dumps(_content(value, (), refer), sort_keys=True)


def is_importable(thing: Any) -> bool:
    """Whether another process can get this function or class by importing it."""
    module = sys.modules.get(getattr(thing, "__module__", None) or "__main__")
    found = getattr(module, getattr(thing, "__qualname__", ""), None)
    return found is thing and getattr(module, "__name__", "") != "__main__"


def _content(value: Any, within: tuple[int, ...], refer: Callable[[Reference], Any]) -> Any:
    """`value` as JSON. `within` holds the objects that contain it, so that cycles end."""
    if value is None or type(value) in (str, bool, int, float):
        return value
    if id(value) in within:
        return ["cycle", within.index(id(value))]
    inner = functools.partial(_content, within=(*within, id(value)), refer=refer)
    if isinstance(value, Path):
        return file_hash(value) if value.is_file() else str(value)
    if isinstance(value, Reference):
        return refer(value)
    if type(value) is functools.partial:  # as every case's recipe is
        return [
            "partial",
            inner(value.func),
            inner(value.args),
            inner(value.keywords),
            inner(vars(value)),
        ]
    if isinstance(value, bytes | bytearray):
        return short_hash(bytes(value))
    if isinstance(value, np.ndarray | np.generic):
        items = inner(value.tolist()) if value.dtype.hasobject else short_hash(value.tobytes())
        return [value.dtype.str, value.shape, items]
    if isinstance(value, str | int | float):
        return [type(value).__name__, value]
    if isinstance(value, Mapping):
        return {json.dumps(inner(key)): inner(each) for key, each in value.items()}
    if isinstance(value, set | frozenset):
        return [type(value).__name__, *sorted(map(inner, value), key=str)]
    if isinstance(value, list | tuple):
        return [type(value).__name__, *map(inner, value)]
    if isinstance(value, ModuleType):
        return refer(Reference(value.__name__))
    if is_importable(value):
        return refer(Reference(value.__module__, (value.__qualname__,)))
    return inner(_parts(value))


def _parts(value: Any) -> Any:
    """What an object without a source file is made of: a notebook's function, or any instance."""
    if isinstance(value, FunctionType):
        used = [*_globals_of(value), *(cell.cell_contents for cell in value.__closure__ or ())]
        used = [str(each) if isinstance(each, Path) else each for each in used]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), used]
    if isinstance(value, CodeType):
        # Arguments by value, since a docstring shifts the constants' positions.
        steps = [(s.opname, type(s.argval).__name__, s.argval) for s in dis.get_instructions(value)]
        return [value.co_varnames, steps, list(_imports_in(value))]
    if isinstance(value, type):
        if value.__module__ == "builtins":
            return value.__name__
        own = {name: each for name, each in vars(value).items() if name not in NOT_BEHAVIOUR}
        return [value.__bases__, own]
    for wrapped in ("fget", "py_func", "__func__", "__wrapped__", "func"):
        if callable(getattr(value, wrapped, None)) and not isinstance(value, functools.partial):
            return [getattr(value, wrapped), getattr(value, "__self__", None)]
    if hasattr(type(value), "detach") and hasattr(type(value), "__array__"):
        return [str(value.dtype), value.detach().cpu().double().numpy()]  # torch pickles addresses
    try:
        reduced = value.__reduce_ex__(4)
    except (TypeError, RuntimeError):  # a lock, an open file: nothing that a result depends on
        return type(value).__name__
    return reduced if isinstance(reduced, str) else [*reduced[:3], *map(_drained, reduced[3:5])]


def _drained(items: Any) -> list[Any]:
    return list(items or ())


def _imports_in(code: CodeType) -> Iterator[Reference]:
    steps = list(dis.get_instructions(code))
    for step, following in itertools.pairwise(steps):
        if step.opname == "IMPORT_NAME":
            origin = step.argval
            if following.opname != "IMPORT_FROM":
                yield Reference(origin)
        elif step.opname == "IMPORT_FROM":
            yield Reference(origin, (step.argval,))


def _chains_in(code: CodeType) -> set[tuple[str, ...]]:
    """The globals that code loads, each with the attributes that it then takes."""
    chains: list[list[str]] = []
    is_open = False
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            chains.append([step.argval])
            is_open = True
        elif is_open and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            chains[-1].append(step.argval)
        else:
            is_open = False
    nested = (_chains_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(map(tuple, chains)).union(*nested)


def _globals_of(function: FunctionType) -> list[Any]:
    """The globals that a function uses; of a module, only the parts that it takes."""
    used: dict[tuple[str, ...], Any] = {}
    for name, *attributes in sorted(_chains_in(function.__code__)):
        if isinstance(value := function.__globals__.get(name), ModuleType):
            used[name, *attributes] = Reference(value.__name__, tuple(attributes))
        elif name in function.__globals__:
            used[name,] = value
    return list(used.values())
