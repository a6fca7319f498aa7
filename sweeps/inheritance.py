"""`extends`: the keys that a sweep takes from another, which may lie in another folder."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.settings import SettingError, listed
from fuzzsweep.sweeps.file import MAX_DEPTH, Document


def _moved_path(path: str, base: Path, folder: Path) -> str:
    """A path that starts from `base`, as it is written from `folder`."""
    if Path(path).expanduser().is_absolute():
        return path
    file = base / path
    return Path(os.path.relpath(file, folder) if file.drive == folder.drive else file).as_posix()


def _moved_name(name: str, base: Path, folder: Path) -> str:
    """The name of a function or class, which changes only if its file lies under `base`."""
    file, _, attribute = name.rpartition(":")
    if not file.endswith(".py"):
        module, _, attribute = name.replace(":", ".").rpartition(".")
        file = module.replace(".", "/") + ".py"
        if not (base / file).is_file():
            return name
    return f"{_moved_path(file, base, folder)}:{attribute}"


def _moved_code(node: Any, base: Path, folder: Path, *, is_code: bool) -> Any:
    """With every name of code rewritten. `is_code` says that a bare text here is such a name."""
    if isinstance(node, str):
        return _moved_name(node, base, folder) if is_code else node
    if isinstance(node, list):
        return [_moved_code(each, base, folder, is_code=is_code) for each in node]
    if not isinstance(node, dict):
        return node
    code_keys = {"features", "noise"}
    if is_code:
        code_keys |= {"name", "kind", "choices"}
    return {
        _moved_code(key, base, folder, is_code=is_code): _moved_code(
            value, base, folder, is_code=key in code_keys
        )
        for key, value in node.items()
    }


def _moved_algorithm(written: Any, base: Path, folder: Path) -> Any:
    """An entry of `algorithms` as written from `folder`, with its label unchanged."""
    entry = written if isinstance(written, dict) else {"name": written}
    moved = _moved_code(entry, base, folder, is_code=True)
    if isinstance(entry.get("masks"), str):
        moved["masks"] = _moved_path(entry["masks"], base, folder)
    return moved if moved.get("name") == entry.get("name") else {"label": entry["name"]} | moved


def _moved(key: str, value: Any, base: Path, folder: Path) -> Any:
    """A key's value as it would be written in `folder`; but a dataset's files stay as they are."""
    if key == "algorithms":
        return [_moved_algorithm(each, base, folder) for each in listed(value)]
    return _moved_code(value, base, folder, is_code=key in ("metrics", "noise"))


def _base_of(document: Document, built_in: Mapping[str, Path]) -> Path:
    name = document.content["extends"]
    if isinstance(name, str) and name in built_in:
        return built_in[name]
    if not isinstance(name, str | os.PathLike):
        raise SettingError(f"Name one sweep file or built-in sweep, not {name!r:.80}.", "extends")
    if not (file := document.folder / Path(name).expanduser()).is_file():
        hint = unknown("built-in sweep", str(name), built_in)
        raise SettingError(f"There is no file {file}. {hint}", "extends")
    return file.parent.resolve() / file.name


def with_inherited(document: Document, schema: Any, built_in: Mapping[str, Path]) -> Document:
    """The document with the keys that it leaves to the sweeps that it extends, nearest first."""
    content, sources = dict(document.content), dict[str, Document]()
    folder, last = document.folder.resolve(), document
    chain = [document.file.resolve()] if document.file else []
    while last.content.get("extends") is not None:
        with last.blamed():
            file = _base_of(last, built_in)
            if file.resolve() in chain:
                circle = " extends ".join(each.name for each in (*chain, file))
                raise SettingError(f"These sweeps extend each other: {circle}.", "extends")
            if len(chain) > MAX_DEPTH:
                raise SettingError(f"Over {MAX_DEPTH} sweeps extend each other.", "extends")
        chain.append(file.resolve())
        last = Document.read(file, schema)
        own = {"name", "description", "published"}
        if "algorithms" in content:
            own.add("reference")
        is_elsewhere = file not in built_in.values() and last.folder != folder
        for key in last.content.keys() - content.keys() - own:
            value = last.content[key]
            content[key] = _moved(key, value, last.folder, folder) if is_elsewhere else value
            sources[key] = last
    return replace(document, content=content, sources=sources)
