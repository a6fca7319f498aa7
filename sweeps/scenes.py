"""Scenes: every case of a sweep at each of its noise levels, and the draws of that noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from fuzzsweep.datasets.case import Case, CaseInfo
from fuzzsweep.datasets.dataset import Dataset, NamedCase
from fuzzsweep.datasets.kinds import dataset_from
from fuzzsweep.datasets.noise import disturb
from fuzzsweep.datasets.seeds import derive_seed
from fuzzsweep.datasets.settings import SettingError, at
from fuzzsweep.sweeps.catalogue import Catalogue, Wanted
from fuzzsweep.sweeps.code.hashes import short_hash
from fuzzsweep.sweeps.code.naming import digest
from fuzzsweep.sweeps.noise_levels import Noise, noise_levels
from fuzzsweep.sweeps.sweep import Sweep
from fuzzsweep.sweeps.tools import BoundFunction, extractor
from fuzzsweep.sweeps.units import SceneInfo, SceneName


@dataclass(frozen=True, eq=False)
class Scene:
    dataset: str
    case: str
    group: str
    noise: Noise
    facts: CaseInfo
    features: BoundFunction | None  # the dataset's default; None for a table
    sweep_seed: int
    recipe: str  # its digest
    clusters_from_truth: bool
    group_is_named: bool
    draw: int = 0

    @property
    def _redrawn(self) -> list[int]:
        """What the draw adds to seeds and keys: for the first, nothing."""
        return [self.draw] if self.draw else []

    @property
    def name(self) -> SceneName:
        return SceneName(self.dataset, self.case, self.noise.name, self.noise.level, self.draw)

    @property
    def info(self) -> SceneInfo:
        noise, labelled = (self.noise.name, self.noise.level), bool(self.facts.classes)
        return SceneInfo(
            self.dataset, self.group, noise, labelled, self.group_is_named, self.facts.digest
        )

    @cached_property
    def seed(self) -> int:
        """Of trial 0; each later trial adds 1."""
        return derive_seed("start", self.sweep_seed, self.case, self.noise.setting, *self._redrawn)

    @cached_property
    def data_key(self) -> str:
        """Of the image or table that methods are given."""
        if not self.noise.steps:
            return self.facts.data_key
        steps = [step.digest for step in self.noise.steps]
        clean = self.facts.key if self.noise.uses_truth else self.facts.data_key
        return digest([clean, steps, disturb, self.sweep_seed, self.case, *self._redrawn])

    @cached_property
    def digest(self) -> str:
        """It covers what the case holds, and neither its files nor the code that read them."""
        return short_hash(f"{self.facts.key} {self.data_key}".encode())

    @property
    def noisy_entry(self) -> str:
        """The name of the noisy image in the store; empty without noise."""
        return f"noisy-{self.data_key}.zip" if self.noise.steps else ""

    def noisy(self, case: Case) -> Any:
        return self.noise.apply(case, "noise", self.sweep_seed, self.case, *self._redrawn)


class Scenes(NamedTuple):
    scenes: list[Scene]  # in the order of their draws
    noisy: bool  # whether the sweep itself has noise, besides that of its datasets


class _Listing(NamedTuple):
    """A dataset with its names resolved, and none of its cases read."""

    dataset: Dataset
    features: BoundFunction
    noise: list[Noise]
    cases: list[NamedCase]


def _levels(
    dataset: Dataset, case: NamedCase, facts: CaseInfo, usual: list[Noise], folder: Path
) -> list[Noise]:
    own = case.settings.noise
    with at(*case.where):
        levels = noise_levels(own, folder) if own and own is not dataset.noise else usual
        if facts.form == "table" and own and levels != [Noise()]:
            raise SettingError("Noise is for images, and this is a table.", "noise")
    if facts.form != "image":
        return [Noise()]
    with at(*case.where, about=f"Case {case.name!r}"):
        for noise in levels:
            noise.check(facts)
    return levels


def _listings(sweep: Sweep, folder: Path, common: list[Noise]) -> list[_Listing]:
    listings: dict[str, _Listing] = {}
    for position, written in enumerate(sweep.datasets):
        with at("datasets", position):
            dataset = dataset_from(written, folder)
            if dataset.name in listings:
                raise SettingError(f"Two datasets are named {dataset.name!r}.", "name")
            with at("features"):
                features = extractor(dataset.features or dataset.default_features, folder)
            noise = noise_levels(dataset.noise, folder) if dataset.noise else common
            cases = list(dataset.named_cases(sweep.seed))
            listings[dataset.name] = _Listing(dataset, features, noise, cases)
    return list(listings.values())


def _later_draws(
    sweep: Sweep, first: list[Scene], check_size: Callable[[int], None]
) -> list[Scene]:
    random = [scene for scene in first if scene.noise.is_random]
    if not random:
        if sweep.draws > 1 and not sweep.inherits("draws"):
            raise SettingError(
                "No case has random noise, so every draw would be the same. Add some, or remove "
                "`draws`. Noise of your own is random if it takes `rng` or `random_state`.",
                "draws",
            )
        return []
    with at("draws"):
        check_size(len(first) + len(random) * (sweep.draws - 1))
    return [replace(scene, draw=draw) for draw in range(1, sweep.draws) for scene in random]


def scenes_of(
    sweep: Sweep, folder: Path, catalogue: Catalogue, check_size: Callable[[int], None]
) -> Scenes:
    """Every case is read and checked, unless the catalogue knows it.

    `check_size` hears of each lower bound on the number of scenes, before the work that it implies.
    """
    common = noise_levels(sweep.noise, folder)
    listings = _listings(sweep, folder, common)
    wanted = [
        Wanted(each.dataset.name, case.recipe, ("datasets", i, *case.where), f"Case {case.name!r}")
        for i, each in enumerate(listings)
        for case in each.cases
    ]
    with at("datasets"):
        check_size(len(wanted))
    described = iter(catalogue.describe(wanted))
    scenes: list[Scene] = []
    noise_is_used = False
    for position, (dataset, features, usual, cases) in enumerate(listings):
        with at("datasets", position):
            for case in cases:
                name, facts = next(described)
                if facts.form == "table" and dataset.features:
                    raise SettingError("Features are for images, and this is a table.", "features")
                levels = _levels(dataset, case, facts, usual, folder)
                noise_is_used |= levels is common
                check_size(len(scenes) + len(levels))
                scenes += (
                    Scene(
                        dataset=dataset.name,
                        case=case.name,
                        group=case.group,
                        noise=noise,
                        facts=facts,
                        features=features if facts.form == "image" else None,
                        sweep_seed=sweep.seed,
                        recipe=name,
                        clusters_from_truth=case.settings.clusters is None,
                        group_is_named=dataset.group is not None,
                    )
                    for noise in levels
                )
    noisy = common != [Noise()]
    if noisy and not noise_is_used and not sweep.inherits("noise"):
        only_tables = all(scene.facts.form == "table" for scene in scenes)
        why = "has only tables" if only_tables else "has none without a noise of its own"
        raise SettingError(f"This noise is for images, and the sweep {why}.", "noise")
    return Scenes(scenes + _later_draws(sweep, scenes, check_size), noisy)
