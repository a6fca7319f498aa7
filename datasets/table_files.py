"""Finds the tables that `path` names, and the files of labels that go with each."""

import os
import re
from collections.abc import Mapping
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationInfo

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.finding import FileKind, Found, matches
from fuzzsweep.datasets.pairing import PairingError, masks_among, named_after, pair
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


def _entries(written: Any, key: str) -> list[Any]:
    """A list of files or of truths, as opposed to one that is itself a table or its labels."""
    if not isinstance(written, list | tuple) or not written:
        return [written]
    if all(map(_is_path, written)):  # words that are labels recur
        return list(written) if key == "path" or len(set(written)) == len(written) else [written]
    are_truths = key == "truth" and all(np.ndim(each) == 1 for each in written)
    return list(written) if are_truths and len(written) < len(written[0]) else [written]


def find_tables(written: Any, info: ValidationInfo) -> list[Found] | None:
    """From a file, a folder, a glob or a list of those; an array; or a mapping from names."""
    key = "truth" if info.field_name == "truth" else "path"
    if written is None:
        return None
    if isinstance(written, Mapping):
        found = []
        for name, value in written.items():
            for each in _entries(value, key):
                given = from_folder(Path(each), info) if _is_path(each) else _array(each)
                found.append(Found(str(name), given, is_named=True))
        return found
    entries = _entries(written, key)
    if _is_path(entries[0]):
        return [file for each in entries for file in matches(Path(each), info, _KINDS[key])]
    return [Found("", _array(each), outright=True) for each in entries]


def _apart(tables: list[Found], labels: list[Found]) -> tuple[list[Found], list[Found]]:
    """Tables and labels may lie in one folder, and so be found by either pattern."""
    ours, theirs = (
        {file.given for file in files if isinstance(file.given, Path)} for files in (tables, labels)
    )
    both = ours & theirs
    if theirs < ours:
        marked = both  # as labels
    elif ours < theirs:
        marked = set()
    else:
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


def _by_key(names: list[str], labels: list[Found]) -> list[list[Found]]:
    pairs: dict[str, list[Found]] = {name: [] for name in names}
    for file in labels:
        if file.name not in pairs:
            raise SettingError(unknown("table", file.name, pairs), "truth", file.name)
        pairs[file.name].append(file)
    return list(pairs.values())


def _by_file_name(tables: list[Found], labels: list[Found]) -> list[list[Found]]:
    """If every table has labels of its own name, the others are of tables that were left out."""
    names = [table.name for table in tables]
    owners = named_after(names, [file.name for file in labels])
    if len(set(owners) - {None}) == len(tables):
        labels = [file for file, owner in zip(labels, owners, strict=True) if owner is not None]
    elif len(tables) == 1 and tables[0].outright:
        return [labels]
    try:
        pairs = pair(names, [file.name for file in labels])
    except PairingError as error:
        raise SettingError(
            f"The name of {labels[error.masks[0]]} does not show which table's labels it holds, or "
            "which of its truths. Narrow `truth`, or make it a dict by the tables' names.",
            "truth",
        ) from error
    return [[labels[position] for position in each] for each in pairs]


def tables_with_labels(
    tables: list[Found], labels: list[Found], dataset: str
) -> dict[str, tuple[Found, list[Found]]]:
    """By the name of its case, each table and its labels. A lone table has the dataset's name."""
    tables, labels = _apart(tables, labels)
    by_name: dict[str, Found] = {}
    for table in tables:
        if (first := by_name.setdefault(table.name, table)) is not table:
            message = f"Both {first} and {table} would be the case {table.name!r}."
            raise SettingError(message, "path")
    is_lone = len(tables) == 1 and tables[0].outright
    names = [dataset] if is_lone else list(by_name)
    if len(tables) == 1 and all(file.outright for file in labels):
        pairs = [labels]
    elif all(file.is_named for file in labels):
        pairs = _by_key(names, labels)
    elif all(isinstance(file.given, Path) for file in labels):
        pairs = _by_file_name(tables, labels)
    else:
        raise SettingError("Several tables need labels each: give a dict by their names.", "truth")
    return dict(zip(names, zip(tables, pairs, strict=True), strict=True))
