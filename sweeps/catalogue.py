"""The cases that a sweep names, known by their descriptions. Decoding them is left to others."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from fuzzsweep.datasets.case import CaseInfo, Recipe
from fuzzsweep.datasets.settings import at
from fuzzsweep.sweeps.code.naming import digest


class Wanted(NamedTuple):
    dataset: str
    recipe: Recipe
    where: tuple[str | int, ...]  # in the sweep, for the message if it cannot be read
    about: str = ""


# By recipe's digest, what each case is like or why it cannot be read. It may stop at a bad one.
ReadCases: TypeAlias = Callable[[Mapping[str, Wanted]], Mapping[str, CaseInfo | str]]


class ReaderFailed(Exception):
    """Carries an error of the cluster or the store past the code that would blame the sweep."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class Catalogue:
    """Describes cases, and has each one read at most once.

    `known` has the descriptions from an earlier run, whose cases need not be read again.
    """

    def __init__(self, known: Mapping[str, CaseInfo], read: ReadCases) -> None:
        self._known, self._read = known, read
        self.recipes: dict[str, Recipe] = {}  # by their digests
        self.infos: dict[str, CaseInfo] = {}

    def describe(self, cases: Sequence[Wanted]) -> list[tuple[str, CaseInfo]]:
        """The digest of each case's recipe, and what the case is like."""
        keys = []
        for case in cases:
            with at(*case.where, about=case.about):
                keys.append(digest(case.recipe))
            self.recipes[keys[-1]] = case.recipe
        self.infos |= {key: self._known[key] for key in keys if key in self._known}
        unknown = {k: case for k, case in zip(keys, cases, strict=True) if k not in self.infos}
        try:
            found = self._read(unknown) if unknown else {}
        except (ValueError, OSError) as error:
            raise ReaderFailed(error) from error
        for key, case in unknown.items():
            if isinstance(info := found.get(key), str):
                with at(*case.where, about=case.about):
                    raise ValueError(info)
            if info:
                self.infos[key] = info
        return [(key, self.infos[key]) for key in keys]
