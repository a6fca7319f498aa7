"""Sees what the user's code reads, in this process and in the Python processes that it starts.

An audit hook sees files and folders being opened. Python raises no event for `os.stat`, on which
`exists` rests, or for reading `os.environ`, so those two are wrapped.
"""

import ast
import functools
import glob
import json
import os
import pickletools
import re
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path, PurePath
from types import FrameType
from typing import IO, Any

from fuzzsweep.sweeps.code.hashes import CLOCK_TICK
from fuzzsweep.sweeps.code.packages import is_installed
from fuzzsweep.sweeps.code.project import Project
from fuzzsweep.sweeps.code.reads import (
    ABSENT,
    Read,
    Reads,
    Record,
    is_cache,
    is_in_a_run,
    merged,
    read_hash,
    variable_hash,
)
from fuzzsweep.sweeps.code.source_code import Module, is_ours, syntax_tree

# What we set for fits, and how a shell or a batch system describes the place.
_ABOUT_THE_PLACE = re.compile(
    r"(SLURM|SLURMD|PBS|LSB|LSF|SGE|OAR|FLUX|_?CONDOR|OMPI|PMIX?|DASK|MALLOC|SSH|XDG)_\w*"
    r"|\w+_(NUM_THREADS|THREADS_NUM|MAXIMUM_THREADS|VISIBLE_DEVICES)|PYTHONHASHSEED"
    r"|TMPDIR|TEMP|TMP|HOSTNAME|HOST|HOME|USER|LOGNAME|PWD|OLDPWD|JOB_ID|JOB_NAME|NSLOTS"
)
_SYSTEM = ("/proc/", "/sys/", "/dev/")
# These open files for Python's own purposes: imports, tracebacks, compiling, scratch space.
_MACHINERY = ("importlib", "_frozen_importlib", "zipimport", "linecache", "numba", "tempfile")
_BETWEEN_WORDS = re.compile(r"""[\s<>|;&="']+""")  # of a shell's command, or in --weights=FILE

ACTIVE: list["Watcher"] = []  # the last is told
_busy = threading.local()


def _texts_in(value: Any) -> Iterator[str | PurePath]:
    if isinstance(value, str | PurePath):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            if not isinstance(each, int | float):
                yield from _texts_in(each)


def _written_at(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else -1


def _state(path: str) -> tuple[int, int]:
    """When a file was written, and its size together with SQLite's log beside it."""
    files = filter(Path.exists, (Path(path), Path(f"{path}-wal")))
    return _written_at(Path(path)), sum(each.stat().st_size for each in files)


def _frames(frame: FrameType | None) -> Iterator[tuple[str, FrameType]]:
    """The callers outside this module, from the innermost, with their modules' names."""
    while frame:
        if (module := frame.f_globals.get("__name__") or "") != __name__:
            yield module, frame
        frame = frame.f_back


@functools.cache
def _record_of(package: str, folder: PurePath) -> Record:
    """The one record of an installed package's reads.

    An installed package is imported once, so what it caches serves all that use it.
    """
    return Record(Path(folder))


class Watcher:
    """Keeps the record of one piece of code, while it is last in `ACTIVE`.

    `modules` are its source files, `packages` those of the user's own that are installed, and
    `live` is its pickle if it has no file. `importing` has watched its import, unless this does.
    """

    def __init__(
        self,
        project: Project,
        modules: Mapping[str, Module],
        packages: frozenset[str],
        live: bytes,
        importing: "Watcher | None",
    ) -> None:
        _install()
        self._project, self._packages = project, packages
        self._sources = {str(each.file) for each in modules.values()}
        self._modules, self._live = modules, live
        self._is_pinned = project.is_spelt_out
        self._record: Record = Record(
            Path(project.folder), importing._record if importing else None
        )
        self._parameters: set[str | PurePath] = set()
        self._file_names: set[tuple[PurePath, str]] = set()
        self._spelt_out: dict[Path, tuple[int, Reads]] = {}  # when each was last written
        self._updatable: dict[str, tuple[int, int]] = {}  # the state in which each was opened
        # These four describe the call that is running.
        self._first_met: dict[Read, str] = {}  # with its absolute path
        self._missed: dict[str, int] = {}  # named files that were not there, and the writes since
        self._started_at = 0  # its first program
        self._handed_over: dict[str, int] = {}  # to programs, and when each had been written
        self._listed: set[str] = set()
        self._set: set[str] = set()
        self._pid: int | None = os.getpid()
        self._log: IO[bytes] | None = None
        self._log_path = ""
        self._is_importing = importing is None

    def log_path(self) -> str:
        """The file in which child processes report to this one."""
        if not self._log_path:
            if sys.platform == "linux":  # where a killed worker need leave no file behind
                self._log = tempfile.TemporaryFile()  # noqa: SIM115
                self._log_path = f"/proc/{os.getpid()}/fd/{self._log.fileno()}"
            else:
                self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
                self._log_path = self._log.name
        return self._log_path

    def report_to(self, log_path: str) -> None:
        self._pid, self._log_path = None, log_path

    def _records_of(self, packages: Iterable[str]) -> list[Record]:
        return [_record_of(each, self._project.folder) for each in packages]

    def _note(self, method: str, *arguments: Any) -> None:
        if self._pid == os.getpid():
            callers = {module.partition(".")[0] for module, _ in _frames(sys._getframe())}
            for record in (self._record, *self._records_of(self._packages & callers)):
                getattr(record, method)(*arguments)
            return
        flags = os.O_WRONLY | os.O_APPEND | getattr(os, "O_TEMPORARY", 0)
        with open(os.open(self._log_path, flags), "ab", buffering=0) as log:  # noqa: PTH123
            log.write(json.dumps([method, *arguments]).encode() + b"\n")

    def reads(self) -> Reads:
        with _Unseen():
            while self._log and (line := self._log.readline()):
                if not line.endswith(b"\n"):  # a child is still writing it
                    self._log.seek(-len(line), os.SEEK_CUR)
                    break
                self._note(*json.loads(line))
            for path, state in list(self._updatable.items()):
                if _state(path) != state:
                    self.wrote(path)
            records = (self._record, *self._records_of(self._packages))
            return merged(each.reads() for each in records)

    def unseen_reads(self, watchers: Sequence["Watcher"]) -> Reads:
        """Of the files that the code names, those that none of `watchers` saw being opened.

        Compiled code writes unseen too, so one that has changed meanwhile is taken for an output.
        """
        with _Unseen():
            return merged(
                reads
                for path, (at, reads) in self._spelt_out.items()
                if not any(each._record.has_opened(str(path)) for each in watchers)
                and _written_at(path) == at
            )

    def _is_users(self, module: str, frame: FrameType) -> bool:
        package = module.partition(".")[0]
        if package in self._packages:
            return True
        file = frame.f_code.co_filename
        return not (is_ours(module) or file.startswith("<frozen") or _is_installed(file))

    def _is_for_the_user(self) -> bool:
        """Whether a file is being opened by the user's code, or by a library on its behalf."""
        for module, frame in _frames(sys._getframe()):
            if self._is_users(module, frame):
                return True
            if module.startswith(_MACHINERY) or "rmtree" in frame.f_code.co_name:
                return False
            if module.startswith("fuzzsweep.pipeline."):
                return module.startswith("fuzzsweep.pipeline.segment")
        return True

    def _is_asked_by_the_user(self, through: tuple[str, ...]) -> bool:
        for module, frame in _frames(sys._getframe()):
            if not module.startswith(through):
                return self._is_users(module, frame)
        return False

    def _named(self, kind: str, given: Path, path: Path, is_pinned: bool) -> Read:
        if not given.is_absolute():
            return Read(kind, "cwd", glob.escape(Path(os.path.normpath(given)).as_posix()))
        if not (is_pinned or self._is_pinned):
            if place := self._project.place(path):
                return Read(kind, "sweep", glob.escape(place))
            if (here := Path.cwd()) != here.parent and path.is_relative_to(here):
                return Read(kind, "cwd", glob.escape(path.relative_to(here).as_posix()))
        return Read(kind, "root", glob.escape(path.as_posix()))

    def _read(self, kind: str, given: Any, is_parameter: bool = False) -> None:
        given = Path(os.fsdecode(given))
        path = os.path.abspath(given)  # noqa: PTH100
        if (
            path.startswith(_SYSTEM)
            or is_cache(path)
            or is_installed(path)
            or path in self._sources
        ):
            return
        read = self._named(kind, given, Path(path), is_parameter or given in self._parameters)
        if is_parameter and given.is_dir():
            read = read._replace(pattern=f"{read.pattern}/**/*")
        if kind == "file" and self._missed.get(path) == 1:
            # It was fetched or made once, as weights are, and is an input from now on.
            del self._missed[path]
            self._note("forget", path)
        if not self._record.wants(read, path) or (kind != "file" and is_in_a_run(Path(path))):
            return
        found = read_hash(read, Path(self._project.folder))
        if read not in self._record:
            self._first_met[read] = path
            if kind == "file" and self._started_at and path not in self._handed_over:
                at = _written_at(Path(path))
                if self._started_at - CLOCK_TICK <= at <= time.time_ns():
                    self.wrote(path)  # by the program, whose writes cannot be seen
            if found == ABSENT and self._is_named(given):
                self._missed.setdefault(path, 0)
        is_awaited = kind == "exists" and read in self._first_met  # so only the last look counts
        self._note("read", read, path, found, is_awaited)

    def _is_named(self, given: Path) -> bool:
        return any(
            text in self._literals or text in self._parameters
            for text in (given.name, given.as_posix())
        )

    def end_call(self) -> None:
        """Note what the call has written.

        A file that changed while it was first on a program's command line is its output.
        """
        for path, at in list(self._handed_over.items()):
            with _Unseen(), suppress(OSError):
                if path in self._first_met.values() and _written_at(Path(path)) != at:
                    self.wrote(path)
        if self._is_importing:
            for path, writes in list(self._missed.items()):
                if writes == 1:  # the import wrote it for the calls to read
                    self._record.forget(path)
        self._first_met, self._missed, self._started_at, self._handed_over = {}, {}, 0, {}

    def parameters(self, params: Any) -> None:
        """Record the files and folders that parameters name: a C library opens them unseen."""
        for text in _texts_in(params):
            if text not in self._parameters:
                self._parameters.add(text)
                with _Unseen(), suppress(OSError, ValueError, RuntimeError):
                    path = Path(text).expanduser()
                    # Not "", "." or "/", which are seldom meant as folders and hold the run itself.
                    if path.name not in ("", "..") and path.exists():
                        self._parameters.add(path)
                        self._read("file", path, is_parameter=True)

    def spelt_out(self, file_names: frozenset[tuple[PurePath, str]]) -> None:
        """Record the files that the code names, beside its module or in the working directory."""
        for folder, name in file_names - self._file_names:
            self._file_names.add((folder, name))
            with _Unseen(), suppress(OSError, ValueError):
                for given in filter(Path.is_file, (Path(folder, name), Path(name))):
                    path = Path(os.path.abspath(given))  # noqa: PTH100
                    if path not in self._spelt_out and str(path) not in self._sources:
                        read = self._named("file", given, path, Path(name).is_absolute())
                        found = read_hash(read, Path(self._project.folder))
                        self._spelt_out[path] = _written_at(path), {str(read): found}

    def wrote(self, path: Any) -> None:
        if not isinstance(path, int):
            self._note("wrote", path := os.path.abspath(os.fsdecode(path)))  # noqa: PTH100
            if path in self._missed:
                self._missed[path] += 1

    def connected(self, database: Any) -> None:
        name = re.sub(r"^file:([^?]*).*", r"\1", os.fsdecode(database))
        if name not in ("", ":memory:"):
            self.opened(name, flags=os.O_RDWR)

    def opened(self, path: Any, mode: Any = None, flags: int = 0) -> None:
        if isinstance(path, int):
            return
        name = os.fsdecode(path)
        if Path(name).is_dir():  # as `tempfile` opens the folder of a file without a name
            return
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL | os.O_APPEND):
            self.wrote(name)
        elif name.endswith(".pyc"):  # a module that is imported by a computed name
            self._imported(source_from_cache(name))
        elif not is_installed(name) and self._is_for_the_user():
            self._read("file", name)
            if flags & os.O_RDWR:  # it is an output if it changes from now on
                path = os.path.abspath(name)  # noqa: PTH100
                self._updatable.setdefault(path, _state(path))

    def _imported(self, source: str) -> None:
        if not Path(source).is_relative_to(Path(__file__).parents[2]):
            self._read("file", source)

    def removed(self, path: Any, dir_fd: int | None) -> None:
        if dir_fd in (-1, None):  # or else the path starts at a folder that we cannot name
            self.wrote(path)

    def moved(self, source: Any, target: Any, *_: Any) -> None:
        self.wrote(target)

    def made_folder(self, path: Any, *_: Any) -> None:
        if not Path(os.fsdecode(path)).exists():
            self.wrote(path)

    def listed(self, path: Any) -> None:
        if not isinstance(path, int) and self._is_for_the_user():
            self._read("listing", path or ".")

    def looked_for(self, path: Any) -> None:
        through = ("genericpath", "posixpath", "ntpath", "pathlib", "glob")
        if not isinstance(path, int) and self._is_asked_by_the_user(through):
            self._read("exists", path)

    def forking(self) -> None:
        self.log_path()

    def started(self, program: Any, arguments: Any, *_: Any) -> None:
        """Record the files on another program's command line, since its reads cannot be seen."""
        if self._is_asked_by_the_user(("subprocess", "os")):
            self._started_at = self._started_at or time.time_ns()
            for text in map(str, _texts_in(arguments)):
                for word in filter(os.path.isfile, {text, *_BETWEEN_WORDS.split(text)}):
                    if word not in (sys.executable, "/bin/sh"):  # as `shell=True` starts it
                        path = os.path.abspath(word)  # noqa: PTH100
                        self._handed_over.setdefault(path, _written_at(Path(path)))
                        self._read("file", word)

    def ran_shell(self, command: Any) -> None:
        self.started(None, os.fsdecode(command))

    @functools.cached_property
    def _literals(self) -> set[Any]:
        nodes = (node for each in self._modules.values() for node in ast.walk(syntax_tree(each)))
        written = {node.value for node in nodes if isinstance(node, ast.Constant)}
        steps = pickletools.genops(self._live) if self._live else ()
        return written | {value for _, value, _ in steps if isinstance(value, str)}

    def listed_variables(self, names: list[str]) -> None:
        self._listed = set(names)

    def got_variable(self, name: str, value: str | None) -> None:
        if name in self._listed:  # in a copy of them all, only those that the code names count
            self._listed.remove(name)
            if name not in self._literals:
                return
        if name in self._set or _ABOUT_THE_PLACE.fullmatch(name):
            return
        if self._is_asked_by_the_user(("os", "collections.abc", "posixpath", "ntpath")):
            self._note("variable", name, variable_hash(value))
            self._is_pinned |= self._project.is_named_in(value or "")

    def set_variable(self, name: Any, value: Any) -> None:
        name = os.fsdecode(name)
        self._set.add(name)
        # Planning imports the code too, so it finds what a `setdefault` there has left.
        if self._is_importing and f"env:{name}" in self._record.reads():
            self._note("variable", name, variable_hash(os.fsdecode(value)), True)


_is_installed = functools.cache(is_installed)
_EVENTS: dict[str, Callable[..., None]] = {
    "open": Watcher.opened,
    "sqlite3.connect": Watcher.connected,
    "os.listdir": Watcher.listed,
    "os.scandir": Watcher.listed,
    "os.mkdir": Watcher.made_folder,
    "os.rename": Watcher.moved,
    "os.remove": Watcher.removed,
    "shutil.rmtree": Watcher.removed,
    "os.putenv": Watcher.set_variable,
    "os.fork": Watcher.forking,
    "subprocess.Popen": Watcher.started,
    "os.system": Watcher.ran_shell,
}


class _Unseen:
    """A context manager, within which this thread's reads are not recorded."""

    def __enter__(self) -> None:
        self._before, _busy.now = getattr(_busy, "now", False), True

    def __exit__(self, *_: object) -> None:
        _busy.now = self._before


def _tell(method: Callable[..., None], *arguments: Any) -> None:
    if ACTIVE and not getattr(_busy, "now", False):
        # A bad argument is for the call that is being watched to refuse.
        with _Unseen(), suppress(OSError, ValueError, TypeError, IndexError):
            method(ACTIVE[-1], *arguments)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        _tell(_EVENTS[event], *arguments)


@functools.cache
def _install() -> None:
    """Start watching reads. Call it once in a process, since an audit hook cannot be removed."""
    sys.addaudithook(_hear)
    plain_stat, environ = os.stat, type(os.environ)
    plain_get, plain_iter = environ.__getitem__, environ.__iter__

    @functools.wraps(plain_stat)
    def stat(path: Any, **options: Any) -> os.stat_result:
        try:
            return plain_stat(path, **options)
        finally:  # afterwards, so that a file which the code has waited for is seen to be there
            _tell(Watcher.looked_for, path)

    def get(self: Any, name: Any) -> Any:
        value = None
        try:
            value = plain_get(self, name)
            return value
        finally:
            if self is os.environ:
                _tell(Watcher.got_variable, name, value)

    def iterate(self: Any) -> Iterator[Any]:
        _tell(Watcher.listed_variables, names := list(plain_iter(self)))
        return iter(names)

    stat.__module__ = "os"  # where pickle must find it
    for functions in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if plain_stat in functions:
            functions.add(stat)
    os.stat = stat
    environ.__getitem__, environ.__iter__ = get, iterate  # type: ignore[method-assign]
