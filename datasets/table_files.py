"""Finds the tables that `path` names, and the files of labels that go with each."""

import os
import re
from collections.abc import Mapping
from itertools import compress
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo

from fuzzsweep.datasets.finding import FileKind, Found, matches, paired
from fuzzsweep.datasets.pairing import masks_among
from fuzzsweep.datasets.settings import SettingError, from_folder, is_array

_EXTENSION = re.compile(
    r"(?i)\.(csv|tsv|tab|txt|dat|data|arff|xls[xmb]?|ods|mat|npy|parquet|pq)(\.gz)?$"
)
_NOTES = re.compile(r"(?i)(readme|licen[cs]e|~\$)")  # the last is Excel's lock


def _stem(file: Path) -> str:
    """Without an extension that we know. Another, as in `x2.labels0.gz`, is part of the name."""
    return _EXTENSION.sub("", file.name).removesuffix(".gz")


def _without_notes(files: list[Path]) -> list[Path]:
    """A folder's files, but for those that describe it or the table of their own name."""
    others = {(file.parent, _stem(file)) for file in files if file.suffix.lower() != ".txt"}
    return [
        file
        for file in files
        if not _NOTES.match(file.name)
        and not (file.suffix.lower() == ".txt" and (file.parent, _stem(file)) in others)
    ]


def _tables_among(files: list[Path]) -> list[Path]:
    return [file for file in _without_notes(files) if _EXTENSION.search(file.name)]


_KINDS = {
    "path": FileKind("table", _stem, _tables_among),
    "truth": FileKind("file of labels", _stem, _without_notes),
}


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _array(value: Any) -> Any:
    if not (isinstance(value, list | tuple) or is_array(value)):
        raise ValueError(f"Expected a file, a folder, a glob or an array, not {value!r:.80}.")
    return value


def _are_paths(values: Any, key: str) -> bool:
    """A list may be of files, or be an array itself. Labels that are words have no extension."""
    if not (isinstance(values, list | tuple) and values and all(map(_is_path, values))):
        return False
    return key == "path" or all(re.search(r"[./*]", str(value)) for value in values)


def find_tables(written: Any, info: ValidationInfo) -> list[Found] | None:
    """From a file, a folder, a glob or a list of those; an array; or a mapping from names."""
    key = "truth" if info.field_name == "truth" else "path"
    if written is None:
        return None
    if isinstance(written, Mapping):
        found = []
        for name, value in written.items():
            several = key == "truth" and _are_paths(value, key)
            for each in value if several else [value]:
                given = from_folder(Path(each), info) if _is_path(each) else _array(each)
                found.append(Found(str(name), given, is_named=True))
        return found
    if _is_path(written) or _are_paths(written, key):
        patterns = [written] if _is_path(written) else written
        return [file for each in patterns for file in matches(Path(each), info, _KINDS[key])]
    return [Found("", _array(written), outright=True)]


def _apart(tables: list[Found], labels: list[Found]) -> tuple[list[Found], list[Found]]:
    """Tables and labels may lie in one folder, and so be found by either pattern."""
    ours, theirs = (
        {file.given for file in files if isinstance(file.given, Path)} for files in (tables, labels)
    )
    marked = both = ours & theirs
    if both == ours and both != theirs:
        marked = set()
    elif both != theirs or both == ours:
        shared = sorted(both)
        marked = set(compress(shared, masks_among([_stem(file) for file in shared])))
    if both and not marked and both == theirs:
        raise SettingError(
            "`path` and `truth` find the same files. Give each a pattern of its own; or, for a "
            "column of the tables, use `label`.",
            "truth",
        )

    def without(files: list[Found], paths: set[Path]) -> list[Found]:
        return [f for f in files if not (isinstance(f.given, Path) and f.given in paths)]

    return without(tables, marked), without(labels, both - marked)


def tables_with_labels(
    tables: list[Found], labels: list[Found] | None
) -> dict[str, tuple[Found, list[Found]]]:
    """By the name of its case, each table and its files of labels."""
    tables, files = _apart(tables, labels or [])
    by_name: dict[str, Found] = {}
    for table in tables:
        if (first := by_name.setdefault(table.name, table)) is not table:
            raise SettingError(
                f"Both {first} and {table} would be the case {table.name!r}.", "path"
            )
    if len(tables) == 1 and (tables[0].outright or all(file.outright for file in files)):
        return {tables[0].name: (tables[0], files)}
    if all(file.is_named for file in files):
        pairs: dict[str, list[Found]] = {name: [] for name in by_name}
        for file in files:
            if file.name not in pairs:
                raise SettingError(f"There is no table named {file.name!r}.", "truth", file.name)
            pairs[file.name].append(file)
        return {name: (table, pairs[name]) for name, table in by_name.items()}
    if not files[0].name:
        raise SettingError("Several tables need labels each: give a dict by their names.", "truth")
    try:
        return {t.name: (t, of) for t, of in zip(tables, paired(tables, files), strict=True)}
    except SettingError as error:
        raise SettingError(
            f"Labels pair with tables as masks with images. {error}", "truth"
        ) from error
