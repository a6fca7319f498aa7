"""Decides from the schema whether a bare YAML value is a name, and so stays as it was written.

YAML reads `001`, `1.10` and `2011_000003` as numbers, and their spelling is then lost.
"""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from ruamel.yaml.constructor import SafeConstructor

from fuzzsweep.datasets.settings import Names, Settings


@dataclasses.dataclass(frozen=True)
class Scalar:
    """A value that YAML does not read as text, together with its text."""

    text: str
    value: Any = dataclasses.field(compare=False)

    def __str__(self) -> str:
        return self.text


class KeepingText(SafeConstructor):
    """Constructs a `Scalar` for each number, boolean, null and date."""

    def scalar(self, node: Any) -> Scalar:
        try:
            return Scalar(node.value, SafeConstructor.yaml_constructors[node.tag](self, node))
        except ValueError:  # it only looks like one, as 2020-13-01 does
            return Scalar(node.value, node.value)


for _tag in ("null", "bool", "int", "float", "timestamp"):
    KeepingText.add_constructor(f"tag:yaml.org,2002:{_tag}", KeepingText.scalar)


def _is_model(schema: Any) -> bool:
    return get_origin(schema) is None and isinstance(schema, type) and issubclass(schema, Settings)


def _field(model: type[Settings], key: Any) -> Any:
    field = model.model_fields.get(str(key))
    return field.rebuild_annotation() if field else Any


def _items(node: Any, keys: Any, values: Callable[[Any], Any]) -> dict[Any, Any]:
    return {resolved(key, keys): resolved(each, values(key)) for key, each in node.items()}


def _marked(node: Any, names: Names) -> Any:
    """Resolve a setting of several types, whose annotation says where it holds names."""
    if isinstance(node, Scalar):
        return node.text if names.is_name(node.text, node.value) else node.value
    if isinstance(node, list):
        return [_marked(each, names) for each in node] if names.in_lists else resolved(node)
    if not isinstance(node, dict):
        return node
    if names.model is not None:
        return resolved(node, names.model(node) or Any)
    inner = Annotated[Any, names]
    if names.key is None:
        return _items(node, str, lambda _: inner)
    return _items(node, Any, lambda key: str | None if key == names.key else inner)


def resolved(node: Any, schema: Any = Any) -> Any:
    """Plain values for a loaded document: text wherever `schema`, a type annotation, wants text."""
    origin, arguments = get_origin(schema), get_args(schema)
    if origin is Annotated:
        names = next((each for each in arguments if isinstance(each, Names)), None)
        return _marked(node, names) if names else resolved(node, arguments[0])
    if origin in (Union, UnionType):
        if isinstance(node, Scalar) and node.value is None:
            return None
        others = [each for each in arguments if each is not NoneType]
        return resolved(node, others[0] if len(others) == 1 else Any)
    if isinstance(node, list):
        return [resolved(each, arguments[0] if origin is list else Any) for each in node]
    if origin is list:  # a single item may be written without its list
        is_nothing = isinstance(node, Scalar) and node.value is None
        return None if is_nothing else resolved(node, arguments[0])
    if isinstance(node, dict):
        if _is_model(schema):
            return _items(node, str, lambda key: _field(schema, key))
        keys, values = arguments if origin is dict else (Any, Any)
        return _items(node, keys, lambda _: values)
    if _is_model(schema) and schema.shorthand:
        return resolved(node, _field(schema, schema.shorthand))
    if isinstance(node, Scalar):
        return node.text if schema in (str, Path) and node.text else node.value
    if isinstance(node, set | tuple):
        return type(node)(map(resolved, node))
    return node
