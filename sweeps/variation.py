"""A variation of a sweep: `--set`, `--cases` and `--algorithms`, which leave its file as it is."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.settings import listed
from fuzzsweep.sweeps.code.hashes import short_hash
from fuzzsweep.sweeps.code.naming import as_text
from fuzzsweep.sweeps.file import Document, Where, parse_value
from fuzzsweep.sweeps.scalars import resolved

Patterns: TypeAlias = str | Iterable[str] | None
Changes: TypeAlias = Mapping[str, Any] | Patterns  # values by key, or texts KEY=VALUE

_LISTS = {"algorithms": "name", "metrics": "name", "datasets": "name", "noise": "kind"}
_OF_PARAMETERS = ("params", "grid")  # their keys may hold dots, as `features.smoothing` does


class NoMatch(Exception):
    """A glob matches nothing. A `ValueError` would be blamed on the sweep's file instead."""


def _texts(given: Patterns) -> tuple[str, ...]:
    return () if given is None else tuple(map(str, listed(given)))


def _name_of(item: Any, where: Where) -> str:
    """Within `datasets`, `label` is a table's column of classes, and names nothing."""
    if not isinstance(item, dict):
        return str(item)
    is_data = where[0] == "datasets" and where[-1] != "noise"
    keys = ("name", "kind") if is_data else ("label", "name", "kind")
    return str(next((item[key] for key in keys if item.get(key)), ""))


def _step(node: Any, key: str, where: Where) -> tuple[str | int, str]:
    """The item of `node` that a dotted key begins with, and the rest of the key."""
    if isinstance(node, list):
        steps: dict[str, Any] = {str(i): i for i in range(len(node))}
        steps |= {_name_of(item, where): i for i, item in reversed(list(enumerate(node)))}
    else:
        steps = {str(each): each for each in node}
    if found := [name for name in steps if f"{key}.".startswith(f"{name}.")]:
        name = max(found, key=len)
        return steps[name], key[len(name) + 1 :]
    first, _, rest = key.partition(".")
    if isinstance(node, list):
        raise ValueError(unknown(f"item of {where[-1]}", first, filter(None, steps)))
    return (key, "") if where and where[-1] in _OF_PARAMETERS else (first, rest)


def _changed(node: Any, key: str, value: Any, where: Where = ()) -> tuple[Any, Where]:
    """A copy of `node` with the value at a dotted key, and the way to that value."""
    if not key:
        return value, where
    if where and where[-1] in _LISTS and node is not None:
        node = listed(node)
    elif len(where) > 1 and where[-2] in _LISTS and not isinstance(node, dict | list):
        node = {_LISTS[str(where[-2])]: node}  # a bare name
    node = {} if node is None else node
    if not isinstance(node, dict | list):
        raise ValueError(f"{where[-1]!r} is a single value, with no {key!r} in it.")
    step, rest = _step(node, key, where)
    copy: Any = node.copy()
    old = node.get(step) if isinstance(node, dict) else copy[step]
    copy[step], where = _changed(old, rest, value, (*where, step))
    return copy, where


def matching(patterns: Sequence[str], names: Sequence[Sequence[str]], what: str) -> list[bool]:
    """For each thing, whether one of its names matches a pattern. Commas separate patterns too."""
    known = dict.fromkeys(name for each in names for name in each)
    wanted: set[str] = set()
    for text in patterns:
        for pattern in [text] if text in known else map(str.strip, text.split(",")):
            found = [pattern] if pattern in known else [n for n in known if fnmatchcase(n, pattern)]
            if not found:
                raise NoMatch(f"--{what}s: {unknown(what, pattern, known)}")
            wanted.update(found)
    return [not patterns or not wanted.isdisjoint(each) for each in names]


@dataclass(frozen=True)
class Variation:
    """The changes to a sweep for one run. It is false if there are none."""

    values: dict[str, Any] = field(default_factory=dict)  # by dotted key
    cases: tuple[str, ...] = ()
    algorithms: tuple[str, ...] = ()
    is_parsed: bool = False  # the values are YAML's, and the schema must say which are names

    @classmethod
    def of(cls, changes: Changes, cases: Patterns, algorithms: Patterns) -> "Variation":
        if isinstance(changes, Mapping):
            return cls(dict(changes), _texts(cases), _texts(algorithms))
        values = {}
        for text in _texts(changes):
            key, _, value = map(str.strip, text.partition("="))
            if not (key and value):
                raise ValueError(f"--set takes KEY=VALUE, such as trials=1, not {text!r}.")
            values[key] = parse_value(value, f"--set {key}")
        return cls(values, _texts(cases), _texts(algorithms), is_parsed=bool(values))

    def __bool__(self) -> bool:
        return bool(self.values or self.cases or self.algorithms)

    def __str__(self) -> str:
        values = resolved(self.values) if self.is_parsed else self.values
        parts = [f"{k}={v if isinstance(v, str) else as_text(v)}" for k, v in values.items()]
        parts.sort()
        if self.algorithms:  # without "=", since `--set algorithms=fcm` is another variation
            parts.append(f"algorithms {','.join(sorted(self.algorithms))}")
        if self.cases:
            parts.append(f"cases {','.join(sorted(self.cases))}")
        return "; ".join(parts)

    @property
    def folder_name(self) -> str:
        """Readable, safe in any shell, and different for each variation."""
        words = re.findall("[a-z0-9]+", str(self).lower())
        return f"{'-'.join(words)[:40].rstrip('-')}-{short_hash(str(self).encode())[:6]}"

    def applied(self, document: Document, schema: Any) -> Document:
        """The document with the values set, as if they were written where their keys are."""
        content, overridden = document.content, {}
        for key, value in self.values.items():
            try:
                if key.partition(".")[0] == "extends":
                    raise ValueError("Name that sweep itself instead.")
                content, where = _changed(content, key, value)
            except ValueError as error:
                raise ValueError(f"--set {key}: {error}") from None
            overridden[where] = key
            if self.is_parsed:
                content |= resolved({where[0]: content[where[0]]}, schema)
        sources = {k: v for k, v in document.sources.items() if (k,) not in overridden}
        return replace(document, content=content, sources=sources, overridden=overridden)
