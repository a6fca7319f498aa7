"""Splits a module into statements: what each means, which names it binds and which it uses.

Comments, docstrings and layout mean nothing. In our own code, neither do messages, annotations of
functions, or the names of our modules.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

from fuzzsweep.sweeps.code.hashes import short_hash
from fuzzsweep.sweeps.code.source_code import (
    Module,
    is_ours,
    origin_of,
    our_module,
    package_of,
    syntax_tree,
)

Chain: TypeAlias = tuple[str, ...]  # `a.b.c` is ("a", "b", "c")

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_IMPORTS = (ast.Import, ast.ImportFrom)
# In an algorithm any words are part of a message; in a reader a few may be a key of a header.
_WORDS = re.compile(r"^(?!.*->).*([a-z]{2}:? | [a-z]{2})")
_SENTENCE = re.compile(r"[A-Za-z]{2,} [a-z]+ [a-z]{2,}")
# Decorators that are known only to wrap. Any other may register what it decorates.
_WRAPPER = re.compile(r"(functools|dataclasses|contextlib|typing|numba)\.\w+|fuzzsweep\..*")


class Reference(NamedTuple):
    """A module, or something inside it."""

    module: str
    chain: Chain = ()

    def __str__(self) -> str:
        return ".".join([self.module, *self.chain])


def _chain(node: ast.AST) -> Chain:
    """The names in `a.b.c`; empty if the node is no name and no attribute of one."""
    if isinstance(node, ast.Attribute) and (owner := _chain(node.value)):
        return (*owner, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else ()


def _in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and those below them, without entering another scope."""
    for node in nodes:
        yield node
        if not isinstance(node, (*_FUNCTIONS, ast.ClassDef, *_COMPREHENSIONS)):
            yield from _in_scope(ast.iter_child_nodes(node))


def _bound(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that statements bind in their own scope, other than by importing."""
    names, declared_global = set(), set()
    for node in _in_scope(nodes):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, _DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.Global):
            declared_global.update(node.names)
    return names - declared_global


def _owner(target: ast.expr) -> str:
    """The `a` of `a.b[0] = 1`."""
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    return target.id if isinstance(target, ast.Name) else ""


def _targets(node: ast.stmt) -> list[ast.expr]:
    if isinstance(node, ast.AnnAssign | ast.AugAssign):
        return [node.target]
    return node.targets if isinstance(node, ast.Assign) else []


def may_name_a_file(text: object) -> bool:
    """Whether a value is a text that looks like the name of a data file."""
    return isinstance(text, str) and bool(re.fullmatch(r".{1,250}\.(?!py$|ipynb$)\w+", text))


def file_names(node: ast.AST) -> set[str]:
    """The texts within that may name a file, also those joined by `/` or by a call."""

    def parts(node: ast.AST) -> list[str]:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            return parts(node.left) + parts(node.right)
        if isinstance(node, ast.Call):
            return [part for argument in node.args for part in parts(argument)]
        return [node.value] if isinstance(node, ast.Constant) and type(node.value) is str else []

    return set(filter(may_name_a_file, ("/".join(parts(each)) for each in ast.walk(node))))


class Imports:
    """What some import statements bind."""

    def __init__(self, package: str) -> None:
        self._package = package
        self.names: dict[str, list[Reference]] = {}
        self.stars: list[str] = []
        self.modules: list[str] = []  # the dotted names that they run; some are not modules

    def add(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                module = alias.name if alias.asname else alias.name.partition(".")[0]
                self.names.setdefault(alias.asname or module, []).append(Reference(module))
                self.modules.append(alias.name)
                continue
            origin = origin_of(node, self._package)
            self.modules.append(f"{origin}.{alias.name}")
            if alias.name == "*":
                self.stars.append(origin)
            else:
                target = Reference(origin, (alias.name,))
                self.names.setdefault(alias.asname or alias.name, []).append(target)


class Statement:
    """A top-level statement. Computing its `hash` also fills in `uses` and `imports`."""

    def __init__(self, node: ast.stmt, module: "Definitions") -> None:
        self.node, self._module = node, module
        self.uses: set[Chain] = set()
        self.imports = Imports(module.package)
        self.sees_subclasses = False

    @cached_property
    def hash(self) -> str:
        return short_hash(repr(self._meaning(self.node, frozenset())).encode())

    def _meaning(self, node: Any, local: frozenset[str]) -> Any:
        """A syntax tree as nested lists, without the empty fields that vary between Pythons."""
        if isinstance(node, list):
            return [found for each in node if (found := self._meaning(each, local)) != []]
        if not isinstance(node, ast.AST):
            return node
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return []
        if chain := _chain(node):
            self.sees_subclasses |= "__subclasses__" in chain
            if chain[0] in local or (isinstance(node, ast.Name) and type(node.ctx) is ast.Store):
                return chain
            self.uses.add(chain)
            return self._without_our_modules(chain)
        if isinstance(node, ast.AugAssign) and (owner := _owner(node.target)) not in local:
            self.uses.add((owner,))
        if isinstance(node, _IMPORTS):
            self.imports.add(node)
            if is_ours(self.imports.modules[-1]):
                return [
                    (each.name.rpartition(".")[2], each.asname)
                    for each in node.names
                    if each.asname
                ]
        fields = dict(ast.iter_fields(node))
        if self._module.is_ours:
            if _is_message(node, self._module.prose):
                return "message"
            for name in _WITHOUT_EFFECT.get(type(node), ()):
                del fields[name]
        if isinstance(node, ast.ClassDef):
            self.sees_subclasses |= bool(node.keywords) or "__init_subclass__" in _bound(node.body)
        inside = local
        if isinstance(node, _FUNCTIONS):
            body = node.body if isinstance(node.body, list) else [node.body]
            arguments = (each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg))
            declared = (n for e in _in_scope(body) if isinstance(e, ast.Global) for n in e.names)
            inside = local.union(arguments, _bound(body)).difference(declared)
        return [type(node).__name__] + [
            (name, self._meaning(value, inside if name == "body" else local))
            for name, value in fields.items()
            if value not in (None, [])
        ]

    def _without_our_modules(self, chain: Chain) -> Chain:
        for target in self._module.imports.names.get(chain[0], ()):
            dotted = str(target)
            while len(chain) > 1 and is_ours(dotted) and our_module(dotted):
                chain = chain[1:]
                dotted = f"{dotted}.{chain[0]}"
        return chain


_WITHOUT_EFFECT: dict[type, tuple[str, ...]] = {
    ast.Raise: ("exc", "cause"),
    ast.Assert: ("msg",),
    ast.arg: ("annotation",),
    ast.FunctionDef: ("returns",),
}


def _is_message(node: ast.AST, prose: re.Pattern[str]) -> bool:
    if isinstance(node, ast.Call):
        return _chain(node.func)[-1:] == ("warn",)
    if isinstance(node, ast.JoinedStr):
        return any(_is_message(each, prose) for each in node.values)
    text = node.value if isinstance(node, ast.Constant) else None
    return isinstance(text, str) and bool(prose.search(text))


def _is_false_at_import(test: ast.expr) -> bool:
    return ast.unparse(test) == "__name__ == '__main__'" or "TYPE_CHECKING" in _chain(test)


def _as_imported(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that do something when the module is imported, rather than run."""
    for node in body:
        if isinstance(node, ast.If) and _is_false_at_import(node.test):
            yield from node.orelse
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield node


class Definitions:
    """A module's statements, grouped by when they count towards a key."""

    def __init__(self, name: str, module: Module) -> None:
        self.is_ours, self.package = is_ours(name), package_of(name, module)
        self.prose = _WORDS if name.startswith("fuzzsweep.algorithms.") else _SENTENCE
        self.imports = Imports(self.package)
        self.statements: list[Statement] = []
        self.binding: dict[str, list[Statement]] = defaultdict(list)  # count if the name is used
        self.top_level: list[Statement] = []  # count if anything in the module is used
        self.effects: list[Statement] = []  # count even if the module is only imported
        body = list(_as_imported(syntax_tree(module).body))
        for node in _in_scope(body):
            if isinstance(node, _IMPORTS):
                self.imports.add(node)
        self._defined = {node.name for node in body if isinstance(node, _DEFINITIONS)}
        for node in body:
            if not isinstance(node, _IMPORTS):
                self._add(Statement(node, self))

    def _add(self, statement: Statement) -> None:
        node = statement.node
        self.statements.append(statement)
        owners = {_owner(target) for target in _targets(node)} - {""}
        for name in _bound([node]) | owners:
            self.binding[name].append(statement)
        if isinstance(node, _DEFINITIONS):
            has_effect = not all(map(self._only_wraps, node.decorator_list))
        elif _targets(node):
            has_effect = any(name in self.imports.names for name in owners)
            describes_a_definition = owners and owners <= self._defined  # `f.needs = ...`
            if not (has_effect or describes_a_definition or self.is_ours):
                self.top_level.append(statement)
        else:
            has_effect = True
        if has_effect:
            self.top_level.append(statement)
            self.effects.append(statement)

    def _only_wraps(self, decorator: ast.expr) -> bool:
        chain = _chain(decorator.func if isinstance(decorator, ast.Call) else decorator)
        if not chain or chain[0] not in self.imports.names:
            return self.is_ours and len(chain) == 1
        targets = self.imports.names[chain[0]]
        return all(_WRAPPER.fullmatch(".".join([str(each), *chain[1:]])) for each in targets)


definitions_of = lru_cache(maxsize=1024)(Definitions)
