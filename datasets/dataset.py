"""A dataset: a named list of cases. Each kind of dataset is a subclass in a file of its own."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, field_validator, model_validator

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.case import Case, Recipe, as_argument, assemble, read_npy
from fuzzsweep.datasets.settings import (
    FileOrArray,
    NoiseEntries,
    OneOrMore,
    SettingError,
    Settings,
    Whole,
    at,
    listed,
    reading,
)


def _as_list(value: Any) -> Any:
    if value is None or value is False or (isinstance(value, str) and value == "none"):
        return []
    return listed(value)


none_or_more = BeforeValidator(_as_list)


class SourceSettings(Settings):
    shorthand = "path"

    path: FileOrArray = None
    truth: FileOrArray = None
    clusters: Whole | None = None
    prototypes: FileOrArray = None

    @model_validator(mode="after")
    def _prototypes_stand_alone(self) -> Self:
        if self.prototypes is not None and (others := self.model_fields_set - {"prototypes"}):
            raise SettingError(f"Saved prototypes take no {min(others)!r}.", min(others))
        return self


def read_prototypes(saved: Path | NDArray[Any]) -> Case:
    """(K, D) centres in the space of the target's features."""
    if isinstance(saved, Path):
        with reading(saved, "prototypes"):
            return read_prototypes(read_npy(saved))
    if saved.ndim != 2 or saved.dtype.kind not in "iuf" or not np.isfinite(saved).all():
        found = f"{saved.dtype} of the shape {saved.shape}"
        raise ValueError(f"Prototypes must be finite numbers, one row each; these are {found}.")
    return Case("prototypes", np.array(saved, np.float64), n_clusters=len(saved))


class CaseSettings(Settings):
    """What a single case may set for itself. Where it does not, its dataset's value holds."""

    shorthand: ClassVar[str | None] = "name"

    name: str
    clusters: Whole | None = None
    noise: NoiseEntries | None = None
    source: Annotated[list[SourceSettings], none_or_more] = []


class NamedCase(NamedTuple):
    name: str
    group: str
    recipe: Recipe
    settings: CaseSettings
    where: tuple[str | int, ...]  # within the dataset's settings


class Dataset(CaseSettings):
    shorthand = None
    null_is_default = True
    summary: ClassVar[str] = ""  # for `fuzzsweep list`
    default_features: ClassVar[str] = "pixels"

    kind: str
    features: Any = None
    group: str | None = None  # a pattern on case names; equal matches are related cases
    cases: OneOrMore[CaseSettings] | None = None

    @abstractmethod
    def available(self, seed: int) -> dict[str, Callable[[Any], Recipe]]:
        """Every case on offer, by name: a function from the case's settings to its recipe."""

    def source_recipe(self, source: Any, seed: int) -> Recipe:
        """The recipe of one entry of `source`."""
        raise SettingError(f"A source of {self.kind} can only be `prototypes`.", "source")

    @field_validator("group")
    @classmethod
    def _is_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}.") from error
        return pattern

    def group_of(self, case: Any) -> str:
        name: str = case.name
        if self.group is None:
            return name
        match = re.search(self.group, name)
        if match is None:
            raise SettingError(f"The group pattern does not match the case {name!r}.", "group")
        return "/".join(filter(None, match.groups())) or match.group()

    def _source(self, source: SourceSettings, seed: int) -> Recipe:
        if source.prototypes is not None:
            return partial(assemble, partial(read_prototypes, as_argument(source.prototypes)), None)
        return partial(assemble, self.source_recipe(source, seed), source.clusters)

    def sources_of(self, case: Any, seed: int) -> tuple[Recipe, ...]:
        """The recipes of a case's sources, from its settings as `settings_of` gives them."""
        return tuple(self._source(each, seed) for each in case.source)

    def settings_of(self, case: CaseSettings | str) -> Any:
        """A case's own settings, with the dataset's for the rest."""
        if isinstance(case, str):
            return self.model_copy(update={"name": case})
        return self.model_copy(update={key: getattr(case, key) for key in case.model_fields_set})

    def named_cases(self, seed: int) -> Iterator[NamedCase]:
        """The cases that `cases` asks for, or else all. No file is decoded yet."""
        available = self.available(seed)
        if not available:
            raise ValueError("No cases were found.")
        chosen: list[Any] = self.cases or list(available)
        seen = set()
        for position, case in enumerate(chosen):
            settings, where = self.settings_of(case), ("cases", position) if self.cases else ()
            with at(*where):
                if settings.name not in available:
                    raise ValueError(unknown("case", settings.name, list(available)))
                if settings.name in seen:
                    raise ValueError(f"The case {settings.name!r} is listed twice.")
                seen.add(settings.name)
                sources = self.sources_of(settings, seed)
                read = available[settings.name](settings)
            recipe = partial(assemble, read, settings.clusters, sources)
            yield NamedCase(settings.name, self.group_of(settings), recipe, settings, where)
