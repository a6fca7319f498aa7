"""Scenes: every case of a sweep at each of its noise levels, and the draws of that noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from fuzzsweep.datasets.case import Case, CaseInfo, Form
from fuzzsweep.datasets.dataset import Dataset, NamedCase
from fuzzsweep.datasets.kinds import dataset_from
from fuzzsweep.datasets.noise import disturb
from fuzzsweep.datasets.perturbations import PERTURBATIONS, perturb
from fuzzsweep.datasets.seeds import derive_seed
from fuzzsweep.datasets.settings import SettingError, at
from fuzzsweep.sweeps.catalogue import Catalogue, Wanted
from fuzzsweep.sweeps.code.hashes import short_hash
from fuzzsweep.sweeps.code.naming import digest
from fuzzsweep.sweeps.noise_levels import Noise, noise_levels
from fuzzsweep.sweeps.sweep import Sweep
from fuzzsweep.sweeps.tools import BoundFunction, extractor, features_for
from fuzzsweep.sweeps.units import SceneInfo, SceneName
from fuzzsweep.sweeps.variation import matching


@dataclass(frozen=True, eq=False)
class Scene:
    dataset: str
    case: str
    group: str
    noise: Noise
    facts: CaseInfo
    features: BoundFunction | None  # the dataset's default; None for a table's columns as they are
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
        """The seed of trial 0. Each later trial adds 1."""
        return derive_seed("start", self.sweep_seed, self.case, self.noise.setting, *self._redrawn)

    @cached_property
    def data_key(self) -> str:
        """The key of the image or table that methods are given."""
        if not self.noise.steps:
            return self.facts.data_key
        steps = [step.digest for step in self.noise.steps]
        clean = self.facts.key if self.noise.uses_truth else self.facts.data_key
        apply = disturb if self.facts.form == "image" else perturb
        return digest([clean, steps, apply, self.sweep_seed, self.case, *self._redrawn])

    @cached_property
    def digest(self) -> str:
        """The scene's key. It covers the case's content, not its files or their reader."""
        return short_hash(f"{self.facts.key} {self.data_key}".encode())

    @property
    def noisy_entry(self) -> str:
        """The name of the noisy image or table in the store; empty without noise."""
        return f"noisy-{self.data_key}.zip" if self.noise.steps else ""

    def noisy(self, case: Case) -> dict[str, Any]:
        """The arrays of its noisy entry."""
        return self.noise.arrays(case, "noise", self.sweep_seed, self.case, *self._redrawn)


class Scenes(NamedTuple):
    scenes: list[Scene]  # in the order of their draws
    noisy: set[Form]  # the kinds of case for which the sweep itself has noise
    # These two cover also the cases that a variation leaves out.
    all_cases: list[str]  # as DATASET/CASE
    has_images: bool


class _Listing(NamedTuple):
    """A dataset with its names resolved, and none of its cases read."""

    dataset: Dataset
    features: BoundFunction
    noise: list[Noise] | None  # its own
    cases: list[NamedCase]


def _sweeps_levels(common: list[Noise], form: Form, forms: set[Form]) -> list[Noise]:
    """Those of the sweep's noises that are for this kind of case; failing any, the clean case.

    Noise of the user's own is for the images, unless the sweep has none.
    """
    own = "image" if "image" in forms else "table"
    levels = [noise for noise in common if not noise.steps or (noise.form or own) == form]
    return levels or [Noise()]


def _levels(listing: _Listing, case: NamedCase, folder: Path) -> list[Noise] | None:
    """The case's own noise, or else its dataset's, if either has any."""
    own = case.settings.noise
    return noise_levels(own, folder) if own and own is not listing.dataset.noise else listing.noise


def _listings(sweep: Sweep, folder: Path) -> list[_Listing]:
    listings: dict[str, _Listing] = {}
    for position, written in enumerate(sweep.datasets):
        with at("datasets", position):
            dataset = dataset_from(written, sweep.data_folder)
            if dataset.name in listings:
                raise SettingError(f"Two datasets are named {dataset.name!r}.", "name")
            with at("features"):
                features = extractor(dataset.features or dataset.default_features, folder)
            noise = noise_levels(dataset.noise, folder) if dataset.noise else None
            cases = list(dataset.named_cases(sweep.seed))
            listings[dataset.name] = _Listing(dataset, features, noise, cases)
    return list(listings.values())


def _narrowed(listings: list[_Listing], patterns: tuple[str, ...]) -> list[_Listing]:
    """With the cases that a pattern names: as CASE, as DATASET/CASE, or by their DATASET."""
    pairs = ((each.dataset.name, case.name) for each in listings for case in each.cases)
    names = [(case, dataset, f"{dataset}/{case}") for dataset, case in pairs]
    is_wanted = iter(matching(patterns, names, "case"))
    return [each._replace(cases=[c for c in each.cases if next(is_wanted)]) for each in listings]


def _wanted(listings: list[_Listing]) -> list[Wanted]:
    return [
        Wanted(each.dataset.name, case.recipe, ("datasets", i, *case.where), f"Case {case.name!r}")
        for i, each in enumerate(listings)
        for case in each.cases
    ]


def _why_unused(noise: Noise, forms: set[Form]) -> str:
    if noise.form == "image" and "image" not in forms:
        takes = ", ".join(PERTURBATIONS)
        return f"This noise is for images, and the sweep has only tables. Those take {takes}."
    if noise.form == "table" and "table" not in forms:
        return f"The noise {noise.name} is for tables, and the sweep has only images."
    form = noise.form or min(forms)
    return f"This noise is for {form}s, and the sweep has none without a noise of its own."


def _later_draws(
    sweep: Sweep, first: list[Scene], check_size: Callable[[int], None]
) -> list[Scene]:
    random = [scene for scene in first if scene.noise.is_random]
    if not random:
        if sweep.draws > 1 and not sweep.may_idle("draws"):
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
    """List the sweep's scenes. Every case is read and checked, unless the catalogue knows it.

    `check_size` hears of each lower bound on the number of scenes, before the work that it implies.
    """
    common = noise_levels(sweep.noise, folder)
    whole = _listings(sweep, folder)
    listings = _narrowed(whole, sweep.variation.cases)
    wanted = _wanted(listings)
    with at("datasets"):
        check_size(len(wanted))
    # Whether the user's noise and features are for tables depends on all of the sweep's datasets.
    firsts = [
        each._replace(cases=[] if kept.cases else each.cases[:1])
        for each, kept in zip(whole, listings, strict=True)
    ]
    wanted += _wanted(firsts)
    found = catalogue.describe(wanted)
    described, forms = iter(found), {facts.form for _, facts in found}
    usual = {form: _sweeps_levels(common, form, forms) for form in forms}
    scenes: list[Scene] = []
    reached: set[Form] = set()  # by the sweep's noise
    for position, listing in enumerate(listings):
        dataset = listing.dataset
        with at("datasets", position):
            for case in listing.cases:
                name, facts = next(described)
                with at("features"):
                    features = features_for(listing.features, facts.form)
                with at(*case.where):
                    if (levels := _levels(listing, case, folder)) is None:
                        levels = usual[facts.form]
                        reached.add(facts.form)
                with at(*case.where, about=f"Case {case.name!r}"):
                    for noise in levels:
                        noise.check(facts)
                check_size(len(scenes) + len(levels))
                scenes += (
                    Scene(
                        dataset=dataset.name,
                        case=case.name,
                        group=case.group,
                        noise=noise,
                        facts=facts,
                        features=features,
                        sweep_seed=sweep.seed,
                        recipe=name,
                        clusters_from_truth=case.settings.clusters is None,
                        group_is_named=dataset.group is not None,
                    )
                    for noise in levels
                )
    used = {noise for form in reached for noise in usual[form]}
    unused = [noise for noise in common if noise.steps and noise not in used]
    if unused and not sweep.may_idle("noise"):
        raise SettingError(_why_unused(unused[0], forms), "noise")
    noisy = {noise.form or min(forms) for noise in common if noise.steps}
    names = [f"{each.dataset.name}/{case.name}" for each in whole for case in each.cases]
    return Scenes(scenes + _later_draws(sweep, scenes, check_size), noisy, names, "image" in forms)
