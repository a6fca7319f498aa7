"""Follows names from a function to all the code that it can reach, and hashes that code.

Where the reach cannot be told, as with `globals()` or a module that is passed around, the whole
module counts.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path

from fuzzsweep.algorithms import ALGORITHMS
from fuzzsweep.sweeps.code.definitions import (
    Chain,
    Definitions,
    Imports,
    Reference,
    Statement,
    definitions_of,
    file_names,
)
from fuzzsweep.sweeps.code.hashes import short_hash
from fuzzsweep.sweeps.code.packages import is_common_library, is_installed, release_of
from fuzzsweep.sweeps.code.source_code import Module, is_ours, modules_under, our_module

_BY_COMPUTED_NAME = {"globals", "eval", "exec", "__import__"}
_BY_COMPUTED_MODULE = ("sys.modules", "importlib.", "inspect.", "pickle.load")


def _hash(parts: Iterable[str]) -> str:
    return short_hash("\n".join(parts).encode())


class Reach:
    """All that some references lead to, among the user's `modules` and ours."""

    def __init__(self, starts: Iterable[Reference], modules: Mapping[str, Module]) -> None:
        self._modules = modules
        self._waiting = list(starts)
        self._followed: set[Reference] = set()
        self._taken: dict[str, set[Statement]] = defaultdict(set)  # by module
        self._imports: dict[str, dict[str, str]] = defaultdict(dict)  # likewise
        self._entered: set[str] = set()
        self._has_grown = False
        self.names: set[tuple[str, str]] = set()  # the globals of the user's that are looked up
        self.packages: set[str] = set()  # third parties', and Python's own
        self._follow_all()
        # Where it could keep something between calls; not what only an import looks up.
        self.state = frozenset(
            f"{module}.{name}"
            for module, name in self.names
            if name in definitions_of(module, modules[module]).binding
        )
        self.file_names = frozenset(
            (modules[module].file.parent, name)
            for module in self._taken.keys() & modules.keys()
            for statement in self._taken[module]
            for name in file_names(statement.node)
        )
        self._take_top_levels()
        while self._waiting or self._has_grown:
            self._follow_all()
            self._has_grown = False
            self._take_top_levels()

    def _definitions(self, name: str) -> Definitions | None:
        module = our_module(name) if is_ours(name) else self._modules.get(name)
        return module and definitions_of(name, module)

    def _follow_all(self) -> None:
        while self._waiting:
            if (reference := self._waiting.pop()) not in self._followed:
                self._followed.add(reference)
                self._follow(*reference)

    def _follow(self, module: str, chain: Chain) -> None:
        definitions = self._definitions(module)
        if definitions is None:
            if not is_ours(module):
                self.packages.add(module.partition(".")[0])
            return
        self._entered.add(module)
        if not chain or chain[0] == "__dict__":
            self._take_whole(module, definitions)
            return
        name, inner = chain[0], Reference(f"{module}.{chain[0]}", chain[1:])
        targets = [str(each) for each in definitions.imports.names.get(name, ())]
        is_other = name in definitions.binding or (targets and inner.module not in targets)
        if self._definitions(inner.module) and (inner.chain or not is_other):
            self._waiting.append(inner)
        elif not is_other and "__getattr__" in definitions.binding:
            self._follow_lazy(module, definitions, name)
        self._look_up(module, definitions, chain)

    def _follow_lazy(self, module: str, definitions: Definitions, name: str) -> None:
        if not definitions.is_ours:
            self._take_whole(module, definitions)
        elif home := getattr(getattr(import_module(module), name, None), "__module__", None):
            self._waiting.append(Reference(home, (name,)))

    def _look_up(self, module: str, definitions: Definitions, chain: Chain) -> None:
        name = chain[0]
        if (module, name) == ("fuzzsweep.algorithms", "ALGORITHMS"):  # which names them in text
            self._waiting += (Reference(module, (each.estimator,)) for each in ALGORITHMS.values())
            return
        is_known = name in definitions.binding or name in definitions.imports.names
        if not definitions.is_ours:
            self.names.add((module, name))
            if name in _BY_COMPUTED_NAME and not is_known:
                self._waiting.append(Reference(module))
        self._take(module, definitions, definitions.binding.get(name, ()))
        self._waiting += (Reference(each, chain) for each in definitions.imports.stars)
        for target in definitions.imports.names.get(name, ()):
            if not is_ours(target.module):
                self._imports[module][f"{name}={target}"] = name
            elif target.chain and target.chain != (name,):
                self._imports[module][f"{name}={target.chain[0]}"] = name
        self._follow_import(module, definitions.imports, chain)

    def _follow_import(self, module: str, imports: Imports, chain: Chain) -> None:
        for target in imports.names.get(chain[0], ()):
            reference = Reference(target.module, target.chain + chain[1:])
            if is_ours(reference.module) or not is_ours(module):  # our libraries are only recorded
                self._waiting.append(reference)
            if not is_ours(module) and str(reference).startswith(_BY_COMPUTED_MODULE):
                self._waiting += map(Reference, self._modules)

    def _take(self, module: str, definitions: Definitions, statements: Iterable[Statement]) -> None:
        for statement in statements:
            if statement not in self._taken[module] and statement.hash:
                self._taken[module].add(statement)
                self._has_grown = True
                for chain in statement.uses:
                    self._follow_import(module, statement.imports, chain)
                    if not (definitions.is_ours and chain[0] in statement.imports.names):
                        self._look_up(module, definitions, chain)

    def _take_whole(self, module: str, definitions: Definitions) -> None:
        if definitions.is_ours and "__getattr__" in definitions.binding:
            self._waiting += (Reference(module, (n,)) for n in import_module(module).__all__)
            return
        for name in [*definitions.binding, *definitions.imports.names]:
            self._look_up(module, definitions, (name,))
        self._waiting += map(Reference, definitions.imports.stars)
        self._waiting += (Reference(n) for n in self._modules if n.startswith(f"{module}."))

    def _imported(self) -> set[str]:
        """The user's modules that run when those which are reached do."""
        found: set[str] = set()
        waiting = [name for name in self._entered if not is_ours(name)]
        for statements in self._taken.values():
            waiting += (name for each in statements for name in each.imports.modules)
        while waiting:
            if (name := waiting.pop()) and name not in found:
                found.add(name)
                waiting.append(name.rpartition(".")[0])
                if name in self._modules:
                    waiting += definitions_of(name, self._modules[name]).imports.modules
        return found & self._modules.keys()

    def _may_affect_others(self, statement: Statement, definitions: Definitions) -> bool:
        """Whether a statement counts although its module is only imported.

        It does if it has an effect, or if it uses a module of the user's that is reached.
        """
        uses = statement.uses if statement.hash else ()
        targets = (each for name, *_ in uses for each in definitions.imports.names.get(name, ()))
        used = self._entered & self._modules.keys()
        return statement in definitions.effects or any(each.module in used for each in targets)

    def _take_top_levels(self) -> None:
        sees_subclasses = any(
            each.sees_subclasses
            for module, statements in self._taken.items()
            for each in statements
            if not is_ours(module)
        )
        for module in self._imported() | self._entered:
            definitions = self._definitions(module)
            assert definitions is not None
            if definitions.is_ours and not self._taken[module]:  # it only passes names on
                continue
            counted = (
                each
                for each in definitions.top_level
                if module in self._entered or self._may_affect_others(each, definitions)
            )
            self._take(module, definitions, counted)
            if sees_subclasses and not definitions.is_ours:
                classes = (s for s in definitions.statements if isinstance(s.node, ast.ClassDef))
                self._take(module, definitions, classes)

    def code(self, place: Callable[[str], str] = str) -> dict[str, str]:
        """Hashes by what a user would call each part. `place` names a module of the user's."""
        parts: dict[str, list[str]] = defaultdict(list)
        ours: set[str] = set()
        for module in self._taken.keys() | self._entered:
            taken, imports = self._taken[module], self._imports[module]
            if is_ours(module):
                ours.update(imports, (each.hash for each in taken))
                continue
            source, label = self._modules[module], place(module)
            definitions = definitions_of(module, source)
            if source.file.suffix != ".py":
                parts[label].append(short_hash(source.text))
            for statement in filter(taken.__contains__, definitions.statements):
                name = getattr(statement.node, "name", "top level")
                parts[f"{label} ({name})"].append(statement.hash)
            for text in sorted(imports):
                parts[f"{label} ({imports[text]})"].append(text)
            for origin in definitions.imports.stars:
                parts[f"{label} (top level)"].append("" if is_ours(origin) else origin)
        code = {label: _hash(hashes) for label, hashes in parts.items()}
        if ours:
            code["fuzzsweep"] = _hash(sorted(ours))
        return dict(sorted(code.items()))

    def releases(self) -> dict[str, str]:
        """The release of each third-party package that counts towards the key."""
        counted = (each for each in sorted(self.packages) if not is_common_library(each))
        return {each: release for each in counted if (release := release_of(each))}


@cache
def _our_code(reference: Reference) -> dict[str, str]:
    return Reach([reference], {}).code()


def code_of(module: str, *chain: str) -> dict[str, str]:
    """The identity of an imported module, or of something in it."""
    if is_ours(module):
        return _our_code(Reference(module, chain))
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or is_installed(file):
        package = module.partition(".")[0]
        return {package: release_of(package)}
    reach = Reach([Reference(module, chain)], modules_under(module, Path(file)))
    return reach.code() | reach.releases()
