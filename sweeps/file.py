"""Reads YAML settings, and turns a mistake in them into one message with its line."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, SequenceNode

from fuzzsweep.datasets.settings import SettingError, at
from fuzzsweep.sweeps.scalars import KeepingText, resolved

MAX_BYTES = 1_000_000
MAX_VALUES = 1_000_000  # once aliases are expanded
MAX_DEPTH = 32

Where: TypeAlias = tuple[str | int, ...]  # the keys and list positions that lead to a value


def _load(text: bytes | str) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = KeepingText
    content = yaml.load(text)
    _count_values(content, MAX_DEPTH, {})
    return content


def parse_value(text: str, place: str) -> Any:
    """A value that is written as YAML on the command line. `scalars.resolved` makes it plain."""
    try:
        return _load(text)
    except (YAMLError, RecursionError, OverflowError) as error:
        hint = "Write it as in the sweep file, with a value that begins with * in quotes."
        raise ValueError(f"{place}: {text!r:.80} is not YAML. {hint}") from error


@dataclass(frozen=True)
class Document:
    """Settings from a file, or from a dict if `file` is None."""

    content: dict[str, Any]
    file: Path | None = None
    sources: dict[str, "Document"] = field(default_factory=dict)  # of the keys that it inherits
    overridden: dict[Where, str] = field(default_factory=dict)  # by `--set`, with its key

    @classmethod
    def read(cls, file: Path, schema: Any = Any) -> "Document":
        """Values stay as they were written wherever `schema`, a model, takes text."""
        try:
            if file.stat().st_size > MAX_BYTES:
                raise ValueError(f"{file} is larger than the limit of {MAX_BYTES:,} bytes.")
            content = _load(file.read_bytes())
        except OSError as error:
            raise ValueError(f"Cannot read {file}: {error.strerror}.") from error
        except MarkedYAMLError as error:
            line = (error.problem_mark or error.context_mark).line + 1
            problem = str(error.problem or error.context).partition(" with value ")[0]
            hint = " Put a value that begins with * in quotes." if "alias" in problem else ""
            if ":\u00a0".encode() in file.read_bytes():
                hint = " A colon is followed by a no-break space: retype that as a plain one."
            raise ValueError(f"{file}, line {line}: {problem}.{hint}") from error
        except YAMLError as error:
            raise ValueError(f"{file} is not UTF-8 text: save it as that. ({error})") from error
        except RecursionError as error:
            raise ValueError(f"{file} nests deeper than the limit of {MAX_DEPTH}.") from error
        except OverflowError as error:
            raise ValueError(f"{file} expands past the limit of {MAX_VALUES:,} values.") from error
        if not isinstance(content, dict):
            raise ValueError(f"{file} must hold keys and their values.")
        return cls(resolved(content, schema), file)

    @property
    def folder(self) -> Path:
        """What relative paths start from."""
        return self.file.absolute().parent if self.file else Path.cwd()

    def _line(self, where: Where) -> int:
        """The line of the last step along `where` that is written in the file."""
        node, line = YAML(typ="safe", pure=True).compose(Path(str(self.file)).read_bytes()), 0
        for step in where:
            children = {}
            if isinstance(node, MappingNode):
                children = {str(key.value): (key, value) for key, value in node.value}
            elif isinstance(node, SequenceNode):
                children = {str(i): (item, item) for i, item in enumerate(node.value)}
            if str(step) in children:
                start, node = children[str(step)]
                line = start.start_mark.line
            elif step != 0:  # a single item may be written without its list
                break
        return line + 1

    def _place(self, where: Where, unnamed: str) -> str:
        if not where:
            return str(self.file or unnamed)
        for way, key in self.overridden.items():
            if where[: len(way)] == way or way[: len(where)] == where:
                return f"--set {key}"
        source = self.sources.get(str(where[0]), self)
        path = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in where)[1:]
        place = f"{source.file}, line {source._line(where)}" if source.file else unnamed
        return f"{place} ({path})"

    @contextmanager
    def blamed(self, unnamed: str = "The sweep") -> Iterator[None]:
        """Turn bad input within into a `ValueError` that names the file and the place."""
        try:
            with at():
                yield
        except SettingError as error:
            raise ValueError(f"{self._place(error.where, unnamed)}: {error}") from None


def _count_values(node: Any, depth: int, counted: dict[int, int]) -> int:
    if not isinstance(node, dict | list):
        return 1
    if depth == 0:
        raise RecursionError
    if id(node) not in counted:
        children = node.values() if isinstance(node, dict) else node
        counted[id(node)] = 1 + sum(_count_values(each, depth - 1, counted) for each in children)
    if counted[id(node)] > MAX_VALUES:
        raise OverflowError
    return counted[id(node)]
