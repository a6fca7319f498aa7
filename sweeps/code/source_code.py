"""Finds the source of our modules and of the user's, without importing them."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path, PurePath
from typing import NamedTuple

from fuzzsweep.sweeps.code.packages import is_installed

_OUR_FOLDER = Path(__file__).parents[2]


class Module(NamedTuple):
    file: PurePath  # which a worker on another system can unpickle
    text: bytes


def is_ours(dotted: str) -> bool:
    return dotted.partition(".")[0] == "fuzzsweep"


@lru_cache(maxsize=1024)
def syntax_tree(module: Module) -> ast.Module:
    """Parse a module. The tree of a compiled one is empty."""
    try:
        return ast.parse(module.text if module.file.suffix == ".py" else "", module.file)
    except SyntaxError as error:
        raise ValueError(f"{module.file}, line {error.lineno}: {error.msg}.") from error


def package_of(name: str, module: Module) -> str:
    """Where the module's relative imports start."""
    return name if module.file.stem == "__init__" else name.rpartition(".")[0]


def origin_of(node: ast.ImportFrom, package: str) -> str:
    """The module that a statement imports from; empty if the statement cannot work."""
    with suppress(ImportError):
        return resolve_name("." * node.level + (node.module or ""), package)
    return ""


def imported_in(tree: ast.AST, package: str) -> Iterator[str]:
    """Every dotted name that is imported, at any depth; some are not modules."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (origin := origin_of(node, package)):
            yield from (f"{origin}.{alias.name}" for alias in node.names)


@cache
def our_module(name: str) -> Module | None:
    parts = name.split(".")[1:]
    if name != name.lower():  # `Source` would find source.py where file names ignore case
        return None
    path = _OUR_FOLDER.joinpath(*parts)
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if file.is_file():
        return Module(PurePath(file), file.read_bytes())
    return Module(PurePath(file), b"") if path.is_dir() else None


def _off_the_path(package: str) -> ModuleSpec | None:
    """An editable install may be known to an import hook alone."""
    with suppress(ImportError, ValueError):
        if (spec := find_spec(package)) and spec.has_location:
            return spec
    return None


def _along(dotted: str, folders: list[str]) -> Iterator[tuple[str, Path]]:
    """The user's packages and module on the way to a dotted name."""
    parts = dotted.split(".")
    if parts[0] in sys.stdlib_module_names or is_ours(dotted):
        return
    for depth, part in enumerate(parts, start=1):
        spec = PathFinder.find_spec(part, folders) or (_off_the_path(part) if depth == 1 else None)
        if spec is None:
            return
        folders = list(spec.submodule_search_locations or ())
        file = Path(spec.origin or Path(folders[0], "__init__.py"))
        if is_installed(file):
            return
        yield ".".join(parts[:depth]), file


def _with_imports(waiting: list[tuple[str, Path]], folders: list[str]) -> dict[str, Module]:
    found: dict[str, Module] = {}
    while waiting:
        name, file = waiting.pop()
        if name not in found:
            module = found[name] = Module(
                PurePath(file.absolute()), file.read_bytes() if file.exists() else b""
            )
            imported = {name, *imported_in(syntax_tree(module), package_of(name, module))}
            waiting += (each for dotted in imported for each in _along(dotted, folders))
    return found


def modules_behind(names: Iterable[str]) -> dict[str, Module]:
    """All modules of the user's that importing these dotted names could run."""
    return _with_imports([each for name in names for each in _along(name, sys.path)], sys.path)


def modules_under(name: str, file: Path, folder: Path | None = None) -> dict[str, Module]:
    """A module and all that it imports of the user's, looking in `folder` first."""
    return _with_imports([(name, file)], [str(folder), *sys.path] if folder else sys.path)
