"""What the user's code read: names that survive moving a project, each with a hash.

A name is `env:VARIABLE`, or `KIND:ANCHOR:PATH`. The kind says what counts: a `file`'s bytes, a
folder's `listing`, or only whether something `exists`. The path starts at the `sweep`'s folder, at
the working directory (`cwd`) or at the `root`. It is a glob pattern, so that one name can stand for
thousands of files.
"""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeAlias

from fuzzsweep.datasets.locks import RUN_LOCK
from fuzzsweep.sweeps.code.hashes import file_hash, short_hash

Reads: TypeAlias = dict[str, str]

ABSENT = "absent"
CHANGED = "changed"  # while it was in use, so that it equals no present hash
_MOST_NAMES = 100  # beyond which similar paths share a pattern
_LEAST_GROUP = 10
_ESCAPED = re.compile(r"\[([*?[])\]")


class Read(NamedTuple):
    kind: str
    anchor: str
    pattern: str

    def __str__(self) -> str:
        return ":".join(self)

    @property
    def is_single(self) -> bool:
        return "*" not in _ESCAPED.sub("", self.pattern)

    @property
    def path(self) -> str:
        return _ESCAPED.sub(r"\1", self.pattern)


def is_cache(path: str) -> bool:
    """Whether it holds bytecode, or numba's machine code."""
    return "__pycache__" in path or path.endswith((".pyc", ".nbi", ".nbc"))


def is_in_a_run(path: Path) -> bool:
    """Whether a path lies in a run's folder.

    A walk through the project comes upon its runs, which change with every fit.
    """
    return any(os.path.exists(each / RUN_LOCK) for each in (path, *path.parents))  # noqa: PTH110


def variable_hash(value: str | None) -> str:
    return ABSENT if value is None else short_hash(os.fsencode(value))


def path_hash(kind: str, path: Path) -> str:
    try:
        if kind == "listing":
            names = sorted(each.name for each in path.iterdir() if not is_cache(each.name))
            return short_hash(repr(names).encode())
        if kind == "file" and path.is_file():
            return file_hash(path)[:16]
        return "present" if path.exists() else ABSENT
    except OSError:
        return ABSENT


def _start(anchor: str, folder: Path) -> Path:
    return folder if anchor == "sweep" else Path()


def read_hash(read: Read, folder: Path, earlier: Mapping[str, str] | None = None) -> str:
    """The present hash of a file, or of all that a pattern matches.

    `earlier` has the hashes that some paths had when they were read.
    """
    start = _start(read.anchor, folder)
    if read.is_single:
        return path_hash(read.kind, start / read.path)
    matches = glob.glob(read.pattern, root_dir=start, recursive=True, include_hidden=True)  # noqa: PTH207
    found = [Path(each) for each in matches if not is_cache(each)]
    runs = {each.parent for each in found if each.name == RUN_LOCK}
    paths = {each.as_posix() for each in found if not runs or runs.isdisjoint(each.parents)}
    hashes = {each: path_hash(read.kind, start / each) for each in paths} | dict(earlier or {})
    return short_hash(repr(sorted(each for each in hashes.items() if each[1] != ABSENT)).encode())


def current(names: Iterable[str], folder: Path) -> Reads:
    """The hashes that these names have now, in this process. `folder` is the sweep's."""
    return {
        name: variable_hash(os.environ.get(name.removeprefix("env:")))
        if name.startswith("env:")
        else read_hash(Read(*name.split(":", 2)), folder)
        for name in names
    }


def describe(name: str) -> str:
    """A name in words, such as "the file w.npy"."""
    if name.startswith("env:"):
        return f"the environment variable {name.removeprefix('env:')}"
    read = Read(*name.split(":", 2))
    if read.kind == "listing":
        return f"the list of files in {read.path}"
    if read.pattern.endswith("/**/*"):
        return f"the folder {read.path.removesuffix('/**/*')}"
    return f"the file {read.path}" if read.is_single else f"the files {read.path}"


def merged(records: Iterable[Reads]) -> Reads:
    """Join several sets of reads. A name with two different hashes counts as changed."""
    reads: Reads = {}
    for record in records:
        for name, found in record.items():
            reads[name] = found if reads.get(name, found) == found else CHANGED
    return reads


def _widened(read: Read, levels: int) -> Read | None:
    """The pattern in which the path's last parts are free, though not its ending."""
    path = PurePosixPath(read.pattern)
    if levels > len(path.parents) or (path.is_absolute() and levels == len(path.parents)):
        return None
    free = ["*"] * (levels - 1) + ["*" + ("" if read.kind == "listing" else path.suffix)]
    return read._replace(pattern=path.parents[levels - 1].joinpath(*free).as_posix())


class Record:
    """What some code has read and written.

    A path that it writes, or that its import has written, is no input of its own.
    """

    def __init__(self, folder: Path, of_import: "Record | None" = None) -> None:
        self._folder, self._of_import = folder, of_import
        self._variables: Reads = {}
        self._paths: dict[Read, tuple[str, str]] = {}  # its absolute path and its hash
        self._patterns: dict[Read, str] = {}
        self._written: set[str] = set()
        self._just_written: set[str] = set()
        self._written_in: set[str] = set()  # the folders above

    def variable(self, name: str, value_hash: str, replace: bool = False) -> None:
        if replace or f"env:{name}" not in self._variables:
            self._variables[f"env:{name}"] = value_hash

    def wrote(self, path: str) -> None:
        self._written.add(path)
        self._just_written.add(path)

    def _is_output(self, read: Read, path: str) -> bool:
        if not read.is_single and path in self._written_in:
            return True
        if self._of_import and path in self._of_import._written:
            return True
        return path in self._written or any(str(up) in self._written for up in Path(path).parents)

    def _is_covered(self, read: Read) -> bool:
        if not self._patterns:
            return False
        levels = range(1, read.pattern.count("/") + 2)
        return any(_widened(read, each) in self._patterns for each in levels)

    def has_opened(self, path: str) -> bool:
        files = (found for read, (found, _) in self._paths.items() if read.kind == "file")
        return path in self._written or path in files

    def wants(self, read: Read, path: str) -> bool:
        return not (self._is_output(read, path) or self._is_covered(read))

    def __contains__(self, read: Read) -> bool:
        return read in self._paths

    def read(self, read: Sequence[str], path: str, found: str, replace: bool = False) -> None:
        read = Read(*read)
        if self.wants(read, path):
            before = found if replace else self._paths.get(read, (path, found))[1]
            self._paths[read] = (path, found if found == before else CHANGED)

    def forget(self, path: str) -> None:
        self._written.discard(path)
        self._just_written.discard(path)
        self._paths = {read: each for read, each in [*self._paths.items()] if each[0] != path}

    def _drop_outputs(self) -> None:
        self._written_in |= {str(up) for each in self._just_written for up in Path(each).parents}
        for read, (path, _) in list(self._paths.items()):
            if self._is_output(read, path):
                del self._paths[read]
        self._written -= {each for each in self._just_written if not Path(each).exists()}
        self._just_written.clear()

    def _share_patterns(self) -> None:
        for levels in range(1, max(each.pattern.count("/") for each in self._paths) + 2):
            groups = defaultdict(list)
            for read in self._paths:
                if read.is_single and (pattern := _widened(read, levels)):
                    groups[pattern].append(read)
            for pattern, members in groups.items():
                if len(members) >= _LEAST_GROUP and len(self._paths) > _MOST_NAMES:
                    earlier = {each.path: self._paths.pop(each)[1] for each in members}
                    self._patterns[pattern] = read_hash(pattern, self._folder, earlier)

    def reads(self) -> Reads:
        if self._just_written:
            self._drop_outputs()
        if len(self._paths) > _MOST_NAMES:
            self._share_patterns()
        hashes = {read: found for read, (_, found) in self._paths.items()} | self._patterns
        return self._variables | {str(read): found for read, found in hashes.items()}
