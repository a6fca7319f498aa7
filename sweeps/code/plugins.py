"""Code that a sweep names: ours, an installed package's, a user's file, or a live object.

A user's files are read once. That same text is hashed, travels with each batch and is executed,
so every worker runs the code that the results are named after, even if the files change meanwhile.
"""

import importlib
import json
import os
import pickletools
import re
import sys
import traceback
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from importlib.machinery import PathFinder
from pathlib import Path, PurePath
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.sweeps.code.definitions import Reference, may_name_a_file
from fuzzsweep.sweeps.code.loading import Bundle, loaded_from, member, unload
from fuzzsweep.sweeps.code.naming import description, digest, display_name, is_importable
from fuzzsweep.sweeps.code.packages import (
    forget_packages,
    is_built_here,
    is_installed,
    release_of,
    versions,
)
from fuzzsweep.sweeps.code.pickling import pickled
from fuzzsweep.sweeps.code.project import Project
from fuzzsweep.sweeps.code.reach import Reach, code_of
from fuzzsweep.sweeps.code.reads import Reads, current
from fuzzsweep.sweeps.code.settings import changed_constants, changed_settings, live_module
from fuzzsweep.sweeps.code.source_code import Module, is_ours, modules_behind, modules_under

Derived = TypeVar("Derived")

_OUR_OWN: dict[tuple[str, str, Callable[[Any], Any] | None], Any] = {}
_run = uuid.uuid4().hex


def start_afresh() -> None:
    """Forget the code that earlier runs have loaded. Call it before planning a run."""
    global _run
    _run = uuid.uuid4().hex
    unload()
    forget_packages()


class _Origin(NamedTuple):
    """Where the search for a plug-in's code began."""

    starts: list[Reference]
    modules: dict[str, Module]
    folder: Path | None = None


@dataclass(frozen=True, eq=False)
class Plugin:
    """A function or class, in a form that can be sent to a worker."""

    attribute: str
    code: dict[str, str]  # hashes by file and definition, by setting and by package
    module: str = ""
    bundle: Bundle | None = None  # ours needs none
    packages: tuple[str, ...] = ()  # that it imports from third parties
    state: frozenset[str] = field(default_factory=frozenset)  # the user's globals that it reaches
    file_names: frozenset[tuple[PurePath, str]] = frozenset()  # in its code, by the module's folder
    passed: bytes = b""  # the pickle of parameters' values that hold the user's code
    passed_digest: str = ""
    origin: _Origin | None = None  # only in the process that found it

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"origin": None, "_variants": {}}

    @property
    def is_ours(self) -> bool:
        return self.bundle is None

    @cached_property
    def digest(self) -> str:
        is_installed = self.bundle is not None and not self.bundle.run
        return digest(
            [self.module if is_installed else "", self.attribute, self.code, self.passed_digest]
        )

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plugin) and self.digest == other.digest

    def load(self) -> Any:
        known = loaded_from(self.bundle).derived if self.bundle else _OUR_OWN
        if (key := (self.module, self.attribute, None)) not in known:
            if self.bundle:
                known[key] = loaded_from(self.bundle).load(self.module, self.attribute)
            else:
                module = importlib.import_module(self.module)
                known[key] = reduce(member, self.attribute.split("."), module)
        if self.passed:
            self.completed({})
        return known[key]

    @cached_property
    def _variants(self) -> dict[bytes, "Plugin"]:
        return {}

    def given(self, params: Mapping[str, Any]) -> tuple["Plugin", dict[str, Any]]:
        """Take in the values that hold the user's code, and leave `...` in their places.

        A function, or an instance of the user's class, then counts and travels as this code does.
        Both come from one import, so that `isinstance` and `is` hold between them.
        """
        values = {name: value for name, value in params.items() if _holds_users_code(value)}
        if not (values and self.origin):
            return self, dict(params)
        values = self.completed({k: v for k, v in params.items() if v is ...}) | values
        content, imports = pickled(values)
        if content not in self._variants:
            assert self.bundle is not None
            starts, modules, folder = self.origin
            starts = list(starts)
            named = digest([self.digest, _described(values, starts)])
            bundle = replace(self.bundle, run=_run, settings=b"")
            plugin = replace(self, bundle=bundle, passed=content, passed_digest=named)
            origin = _Origin(starts, modules_behind(imports) | modules, folder)
            self._variants[content] = _of_users(plugin, origin)
        return self._variants[content], dict(params) | dict.fromkeys(values, ...)

    def completed(self, params: dict[str, Any]) -> dict[str, Any]:
        """With the values that `given` has taken in."""
        if not (self.passed and self.bundle):
            return params
        values = loaded_from(self.bundle).unpickled(self.passed)
        return params | {name: each for name, each in values.items() if params.get(name) is ...}

    def derived(self, make: Callable[[Any], Derived]) -> Derived:
        """`make(self.load())`, which is kept for as long as the code stays loaded."""
        known = loaded_from(self.bundle).derived if self.bundle else _OUR_OWN
        if (key := (self.module, self.attribute, make)) not in known:
            known[key] = make(self.load())
        return known[key]  # type: ignore[no-any-return]

    def running(self, params: Any = None) -> AbstractContextManager[None]:
        """Within this, the code can import the user's other files, and its reads are recorded.

        `params` are those of the call, or a list of those of several calls.
        """
        if self.bundle is None:
            return nullcontext()
        running = loaded_from(self.bundle).running(self.state)
        running.watcher.spelt_out(self.file_names)
        if params:
            running.watcher.parameters(params)
        return running

    def reads(self) -> Reads:
        """All that the code has read in this process so far, with the hashes that it had then."""
        return loaded_from(self.bundle).reads(self.state) if self.bundle else {}

    def libraries(self) -> dict[str, str]:
        """The versions, in this process, of the distributions that the user's code imports."""
        return {name: found for each in self.packages for name, found in versions(each).items()}

    def other_releases(self) -> dict[str, str]:
        """The packages in its key that this process has in another release, with that release."""
        here = {each: release_of(each) for each in self.packages if each in self.code}
        return {each: release for each, release in here.items() if release != self.code[each]}


def _holds_users_code(value: Any) -> bool:
    if value is None or type(value) in (str, bool, int, float, np.ndarray):
        return False
    try:
        imports = pickled(value).imports
    except Exception:  # it can serve in this process alone, as it is
        return False
    return bool(modules_behind(imports))


def _travelling(modules: dict[str, Module], folder: Path | None) -> dict[str, Module]:
    """The user's Python files that are sent to workers.

    A package with compiled parts is not sent, since it cannot be imported a second time.
    """
    source = {name: each for name, each in modules.items() if each.file.suffix == ".py"}
    staying = {name.partition(".")[0] for name in modules.keys() - source.keys()}
    return {
        name: each
        for name, each in source.items()
        if name.partition(".")[0] not in staying or (folder and each.file.is_relative_to(folder))
    }


def _described(value: Any, references: list[Reference]) -> str:
    """Describe a value for a key.

    The code that the value refers to appears only by name, and is added to `references`.
    """

    def refer(reference: Reference) -> Any:
        references.append(reference)
        return reference.chain[-1:] if is_ours(reference.module) else str(reference)

    return description(value, refer)


def _hashes_of(settings: Mapping[Reference, Any], references: list[Reference]) -> dict[str, str]:
    return {f"the setting {n}": digest(_described(v, references)) for n, v in settings.items()}


def _pickled_settings(settings: Mapping[Reference, Any]) -> tuple[bytes, set[str]]:
    for name, value in settings.items():
        try:
            pickled(value)
        except Exception as error:
            raise ValueError(
                f"{name} was changed after its module was imported, and cannot be sent to the "
                f"workers ({error}). Set it in the module's file, or pass it as a parameter."
            ) from None
    return pickled(settings) if settings else (b"", set())


def _of_users(plugin: Plugin, origin: _Origin) -> Plugin:
    """Complete a plug-in with what its code reaches, and the settings there."""
    assert plugin.bundle is not None
    project, (starts, modules, folder) = plugin.bundle.project, origin
    starts = list(starts)
    settings: dict[Reference, Any] = {}
    hashes: dict[str, str] = {}
    while True:  # a setting may be a function, which reaches further
        reach = Reach(starts, modules)
        travelling = _travelling(modules, folder)
        packages = tuple(sorted(reach.packages - sys.stdlib_module_names - {""}))
        is_spelt_out = any(
            project.is_named_in(m.text.decode(errors="replace")) for m in travelling.values()
        )
        bundle = replace(
            plugin.bundle,
            project=project._replace(is_spelt_out=project.is_spelt_out or is_spelt_out),
            packages=frozenset(filter(is_built_here, reach.releases())),
            sources=Bundle.packed(travelling),
        )
        found = changed_settings(travelling, reach.names, loaded_from(bundle).importing)
        staying = {name.partition(".")[0] for name in modules.keys() - travelling.keys()}
        found |= changed_constants(bundle.packages | staying)
        if found.keys() <= settings.keys():
            break
        settings |= found
        hashes |= _hashes_of(found, starts)
        content, imports = _pickled_settings(settings)
        modules = modules_behind(imports) | modules

    def place(module: str) -> str:
        file = PurePath(os.path.normpath(modules[module].file))
        return project.place(file) or file.as_posix()

    return replace(
        plugin,
        code=plugin.code | reach.code(place) | hashes | reach.releases(),
        bundle=replace(bundle, settings=content) if settings else bundle,
        packages=packages,
        state=plugin.state | reach.state,
        origin=origin,
        file_names=plugin.file_names | reach.file_names,
    )


def _of_live(thing: Any, project: Project) -> Plugin:
    content, imports = pickled(thing)
    starts: list[Reference] = []
    text = _described(thing, starts)
    script = Path(getattr(sys.modules["__main__"], "__file__", ""))
    if script.is_file() and not project.is_named_in(script.read_text("utf-8", "replace")):
        # The script has worked the path out, as from `__file__`, so it moves with the project.
        text = text.replace(json.dumps(str(project.root))[:-1], '"<project>')
    project = project._replace(is_spelt_out=project.is_named_in(text))
    code = {"its definition": digest(text)}
    texts = (value for _, value, _ in pickletools.genops(content) if may_name_a_file(value))
    names = frozenset((project.folder, str(text)) for text in texts)
    bundle = Bundle(_run, project, live=content)
    plugin = Plugin(display_name(thing), code, bundle=bundle, file_names=names)
    return _of_users(plugin, _Origin(starts, modules_behind(imports)))


def _of_file(module: str, file: Path, folder: Path, attribute: str, project: Project) -> Plugin:
    PathFinder.invalidate_caches()
    start = Reference(module, tuple(attribute.split(".")))
    plugin = Plugin(attribute, {}, module, Bundle(_run, project))
    return _of_users(plugin, _Origin([start], modules_under(module, file, folder), folder))


def _installed(package: str, project: Project) -> Bundle:
    """The bundle of an installed package.

    It stays imported from run to run, and so does the record of what it has read.
    """
    return Bundle("", project, frozenset(filter(is_built_here, [package])))


def _of_installed(module: str, attribute: str, project: Project) -> Plugin:
    package = module.partition(".")[0]
    bundle = _installed(package, project)
    settings = changed_constants(bundle.packages)
    return Plugin(
        attribute,
        code_of(module) | _hashes_of(settings, []),
        module,
        replace(bundle, settings=_pickled_settings(settings)[0]),
        packages=(package,),
        state=frozenset([package]),
        origin=_Origin([Reference(module, (attribute,))], {}),
    )


_keyed = ContextVar("keyed", default=True)


@contextmanager
def without_keys() -> Iterator[None]:
    """Our own code is not parsed and hashed within this. It is for fits that are never stored."""
    token = _keyed.set(False)
    try:
        yield
    finally:
        _keyed.reset(token)


def of_object(thing: Any, folder: Path = Path()) -> Plugin:
    if not callable(thing):
        raise ValueError(f"Expected a name, a function or a class, not {thing!r:.80}.")
    if not is_importable(thing):
        return _of_live(thing, Project.around(folder))
    module, name = thing.__module__, thing.__qualname__
    if is_ours(module):
        return Plugin(name, code_of(module, name) if _keyed.get() else {}, module)
    file = getattr(sys.modules[module], "__file__", None)
    if file is None or is_installed(file):
        return _of_installed(module, name, Project.around(folder))
    depth = module.count(".") + (Path(file).stem == "__init__")
    file = Path(file).absolute()
    return _of_file(module, file, file.parents[depth], name, Project.around(folder))


def _of_name(name: str, folder: Path) -> Plugin:
    if match := re.fullmatch(r"(.+\.py):([\w.]+)", name):
        file = Path(os.path.normpath((folder / Path(match[1]).expanduser()).absolute()))
        if not file.is_file():
            raise ValueError(f"There is no file {file}.")
        # Under another name, as the file may be called like a module that it imports.
        module = "sweep_" + re.sub(r"\W", "_", file.stem)
        module = file.stem if live_module(file.stem, file) else module
        return _of_file(module, file, file.parent, match[2], Project.around(folder, match[1]))
    if name.endswith(".py"):
        raise ValueError(f"Name a function or class in the file: {name}:MyMethod.")
    module, _, attribute = name.replace(":", ".").rpartition(".")
    if (file := folder.joinpath(*module.split(".")).with_suffix(".py").absolute()).is_file():
        return _of_file(module, file, folder.absolute(), attribute, Project.around(folder))
    if is_ours(module) or module in sys.modules or modules_behind([module]):
        return of_object(member(importlib.import_module(module), attribute), folder)
    release_of(package := module.partition(".")[0])  # as it is about to be imported
    with loaded_from(_installed(package, Project.around(folder))).importing:
        thing = member(importlib.import_module(module), attribute)
    return of_object(thing, folder)


def _resolved(written: Any, folder: Path) -> Plugin:
    return _of_name(written, folder) if isinstance(written, str) else of_object(written, folder)


def _is_outdated(plugin: Plugin, folder: Path) -> bool:
    """Whether its modules hold something that was read from a file which has changed since."""
    reads = plugin.reads() if plugin.bundle and plugin.bundle.run else {}
    return reads != current(reads, folder)


def find(written: Any, what: str, built_in: Mapping[str, Any], folder: Path) -> Plugin:
    """Resolve and load `file.py:name`, a dotted name, an object, or a built-in name for one."""
    if isinstance(written, str) and not re.search(r"\w[.:]\w", written):
        if written not in built_in:
            raise ValueError(unknown(what, written, built_in))
        written = built_in[written]
    searched = set(sys.path)
    try:
        plugin = _resolved(written, folder)
        if _is_outdated(plugin, folder):
            start_afresh()
            plugin = _resolved(written, folder)
        plugin.load()
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if f.name == "<module>" and not is_installed(f.filename)]
        if isinstance(error, ValueError) and not own:
            raise
        place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"Cannot load {display_name(written)}{place}: {cause}") from error
    # A file that adds to the path imports helpers that could not be found before it had run.
    return plugin if searched.issuperset(sys.path) else find(written, what, built_in, folder)
