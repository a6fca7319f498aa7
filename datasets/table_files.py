"""Finds the tables that `path` names, and the files of labels that go with each."""

import re
from collections.abc import Mapping
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationInfo

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.finding import FileKind, Found, check_distinct, matches, paths_of, without
from fuzzsweep.datasets.pairing import PairingError, masks_among, named_after, pair
from fuzzsweep.datasets.settings import SettingError, is_array, is_path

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


def _find(written: Any, info: ValidationInfo, key: str) -> list[Found]:
    found: list[Found] = []
    for each in _entries(written, key):
        if is_path(each):
            found += matches(Path(each), info, _KINDS[key])
        elif isinstance(each, list | tuple) and any(len(getattr(a, "shape", ())) > 1 for a in each):
            raise ValueError(
                "Expected one table, not a list or a pair that holds tables. Give several as a "
                "dict by their names, and their labels as such a dict in `truth`."
            )
        elif isinstance(each, list | tuple) or is_array(each):
            found.append(Found("", each, outright=True))
        else:
            raise ValueError(f"Expected a file, a folder, a glob or an array, not {each!r:.80}.")
    return found


def _entries(written: Any, key: str) -> list[Any]:
    """Split a list of files or of truths. A list that is itself a table or labels stays whole."""
    if not isinstance(written, list | tuple) or not written:
        return [written]
    if all(map(is_path, written)):  # unlike files, labels that are words occur more than once
        return list(written) if key == "path" or len(set(written)) == len(written) else [written]
    are_truths = key == "truth" and all(np.ndim(each) == 1 for each in written)
    return list(written) if are_truths and len(written) < len(written[0]) else [written]


def find_tables(written: Any, info: ValidationInfo) -> list[Found] | None:
    """From a file, a folder, a glob or a list of those; an array; or a mapping from names."""
    key = "truth" if info.field_name == "truth" else "path"
    if written is None:
        return None
    if not isinstance(written, Mapping):
        return _find(written, info, key)
    return [
        Found(str(name), file.given, is_named=True)
        for name, value in written.items()
        for file in _find(value, info, key)
    ]


def _apart(tables: list[Found], labels: list[Found]) -> tuple[list[Found], list[Found]]:
    """Tables and labels may lie in one folder, and so be found by either pattern."""
    ours, theirs = paths_of(tables), paths_of(labels)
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
    return without(tables, marked), without(labels, both - marked)


def _by_key(names: list[str], labels: list[Found]) -> list[list[Found]]:
    pairs: dict[str, list[Found]] = {name: [] for name in names}
    for file in labels:
        if file.name not in pairs:
            raise SettingError(unknown("table", file.name, pairs), "truth", file.name)
        pairs[file.name].append(file)
    return list(pairs.values())


def _full_name(file: Path) -> str:
    return str(file.parent / _stem(file))


def _of_other_tables(tables: set[Path], labels: set[Path]) -> set[Path]:
    """The labels that are named after a table which is on disk, but which `path` leaves out."""
    extensions = {table.name.removeprefix(_stem(table)) for table in tables}
    folders = {table.parent for table in tables}
    left_out = [
        file
        for folder in folders | {file.parent for file in labels}
        for file in _tables_among(list(folder.iterdir()))
        if file.name.removeprefix(_stem(file)) in extensions
        if file not in tables and file not in labels
    ]
    stems = {_stem(file) for file in left_out if file.parent in folders} - set(map(_stem, tables))
    files = list(labels)
    beside = named_after(list(map(_full_name, left_out)), list(map(_full_name, files)))
    apart = named_after(list(stems), list(map(_stem, files)))
    return {
        file
        for file, *owners in zip(files, beside, apart, strict=True)
        if any(owner is not None for owner in owners)
    }


def _by_file_name(tables: list[Found], labels: list[Found]) -> list[list[Found]]:
    """Pair by whole paths if all labels lie beside their tables, or else by the cases' names."""
    labels = without(labels, _of_other_tables(paths_of(tables), paths_of(labels)))
    ours = [_full_name(t.given) if isinstance(t.given, Path) else t.name for t in tables]
    theirs = [_full_name(file.given) for file in labels if isinstance(file.given, Path)]
    if None in named_after(ours, theirs):
        ours, theirs = [table.name for table in tables], [file.name for file in labels]
    if len(tables) == 1 and tables[0].outright and 0 not in named_after(ours, theirs):
        return [labels]  # a lone table's labels may have any name
    try:
        pairs = pair(ours, theirs)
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
    check_distinct(tables, "path")
    is_lone = len(tables) == 1 and tables[0].outright
    names = [dataset] if is_lone else [table.name for table in tables]
    if len(tables) == 1 and all(file.outright for file in labels):
        pairs = [labels]
    elif all(file.is_named for file in labels):
        pairs = _by_key(names, labels)
    elif all(isinstance(file.given, Path) for file in labels):
        pairs = _by_file_name(tables, labels)
    else:
        raise SettingError("Several tables need labels each: give a dict by their names.", "truth")
    return dict(zip(names, zip(tables, pairs, strict=True), strict=True))
