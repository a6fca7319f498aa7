"""Candidates: an algorithm with its parameters and features, named by their content."""

import itertools
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fuzzsweep.algorithms import ALGORITHMS
from fuzzsweep.algorithms.adapter import Fitted, Method
from fuzzsweep.algorithms.needs import Needs, Resources
from fuzzsweep.algorithms.nested import is_estimator
from fuzzsweep.datasets.case import CaseInfo, Form
from fuzzsweep.datasets.settings import SettingError, at
from fuzzsweep.sweeps.adaptive import corners
from fuzzsweep.sweeps.cluster_count import Doubt, with_count
from fuzzsweep.sweeps.code.naming import as_text, by_value, digest, display_name
from fuzzsweep.sweeps.code.plugins import Plugin, find
from fuzzsweep.sweeps.conditions import check_conditions
from fuzzsweep.sweeps.scenes import Scene
from fuzzsweep.sweeps.sweep import Entry
from fuzzsweep.sweeps.tools import (
    BoundFunction,
    arguments_of,
    departures,
    extractor,
    features_for,
    normalised,
)

_BUILT_IN = {name: f"fuzzsweep.algorithms.{a.estimator}" for name, a in ALGORITHMS.items()}
FEATURE = "features."
# Part of every fit's key. Raise it when the same method would be given other inputs than before;
# no other edit to the code that calls a method may cost users their fits.
_CALLING_CONVENTION = 1


class Candidate(NamedTuple):
    label: str
    text: str  # canonical JSON of the values that the sweep set
    digest: str
    plugin: Plugin
    params: dict[str, Any]  # as the method receives them, once the plug-in has completed them
    features: BoundFunction | None
    needs: Needs
    absent: str = ""  # why it has no result for its scene, if that is known beforehand
    follows: tuple[int, ...] = ()  # of an ablation: the reference's candidates that it varies
    doubt: Doubt | None = None
    is_built_in: bool = False  # and so sure to give the same labels when it is fitted again
    masks: tuple[str, CaseInfo] | None = None  # labels made elsewhere, as a recipe's key and case

    @property
    def _open_counts(self) -> list[Any]:
        """The defaults of the arguments that are left to the case's number of clusters."""
        if "n_clusters" in self.params:
            return []
        counts = method_of(self.plugin).counts(self.plugin.completed(self.params))
        return [default for name, default in counts.items() if name not in self.params]

    @property
    def follows_clusters(self) -> bool:
        """Whether it takes the number of clusters from the case."""
        return bool(self._open_counts)

    @property
    def needs_clusters(self) -> bool:
        """Whether the case must have one. A method whose default is None can find the number."""
        return any(default is not None for default in self._open_counts)

    @property
    def gets_source_labels(self) -> bool:
        return self.needs.source == "labels" or method_of(self.plugin).reads_source_labels

    def fit(self, inputs: Mapping[str, Any], random_state: int) -> Fitted:
        """Fit once in this process, on what `method_inputs` gives."""
        params = self.plugin.completed(self.params)
        with self.plugin.running(params):
            return method_of(self.plugin)(params, {**inputs, "random_state": random_state})


def is_feature(parameter: str) -> bool:
    """Whether a parameter chooses or sets the extractor, rather than going to the method."""
    return parameter == "features" or parameter.startswith(FEATURE)


def method_of(plugin: Plugin) -> Method:
    return plugin.derived(Method)


def _by_value(params: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: by_value(value) if name in names else value for name, value in params.items()}


def find_method(name: Any, folder: Path) -> tuple[Plugin, dict[str, Any]]:
    """The code behind a name or an object, and the parameters that the name or object implies."""
    implied = dict(ALGORITHMS[name].fixed) if isinstance(name, str) and name in ALGORITHMS else {}
    if isinstance(name, partial) and isinstance(name.func, type):
        by_position = dict(zip(Method(name.func).arguments.defaults, name.args, strict=False))
        name, implied = name.func, by_position | name.keywords
    elif isinstance(name, partial):  # or else the case's inputs would replace those that it holds
        implied = {k: v for k, v in name.keywords.items() if k in Method(name).arguments.inputs}
    elif is_estimator(name):
        defaults = Method(type(name)).arguments.defaults
        name, implied = type(name), departures(name.get_params(deep=False), defaults)
    return find(name, "algorithm", _BUILT_IN, folder), implied


class Algorithm:
    """Makes the candidates of one entry of `algorithms`."""

    def __init__(self, entry: Entry, folder: Path) -> None:
        self.entry, self._folder = entry, folder
        with at("name"):
            self.plugin, self._implied = find_method(entry.name, folder)
            self.method = method_of(self.plugin)
        with at("optuna"):
            check_conditions(entry.optuna.space if entry.optuna else {})
        self.name = display_name(entry.name)
        self.label = entry.label or self.name
        self._asked = entry.model_dump(include=set(Resources._fields), exclude_none=True)
        is_named = isinstance(entry.name, str) and entry.name in ALGORITHMS
        self.has_images = True  # whether the sweep has any; a plan sets it
        self._is_built_in = is_named or self.plugin.is_ours
        with at("features"):
            self._features = extractor(entry.features, folder) if entry.features else None

    def _points(self) -> Iterator[dict[str, Any]]:
        if self.entry.optuna:
            yield from corners(self.entry.optuna.space)
            return
        for grid in self.entry.grid:
            for values in itertools.product(*grid.values()):
                yield dict(zip(grid, values, strict=True))

    def _mistake(self, message: str, point: Mapping[str, Any]) -> SettingError:
        """An error that points to where the parameter that `message` is about was written."""
        searched = ("optuna", "space") if self.entry.optuna else ("grid",)
        for key in (*point, *self.entry.params):
            name = key.removeprefix(FEATURE)
            if message.startswith((f"{name} ", f"Unknown parameter {name!r}")):
                if self.entry.optuna and key in point and "whole number" in message:
                    message += " A range of whole numbers has `type: int`."
                return SettingError(message, *(searched if key in point else ["params"]), key)
        return SettingError(message)

    def check_early(self) -> None:
        """Find a misspelt or impossible parameter before any case is read, where that can be."""
        point = next(self._points())
        try:
            if not self.entry.params_for:
                self.candidate(point, None)
        except ValueError as error:
            raise self._mistake(str(error), point) from error

    def _checked(self, point: Mapping[str, Any], scene: Scene) -> Candidate:
        try:
            return self.candidate(point, scene.features, scene.dataset)
        except ValueError as error:
            raise self._mistake(str(error), point) from error

    def _grid(self, scene: Scene) -> list[tuple[dict[str, Any], Candidate]]:
        """The distinct candidates on a scene, each with its point."""
        pairs = ((point, self._checked(point, scene)) for point in self._points())
        return list({(each.text, each.digest): (point, each) for point, each in pairs}.values())

    def _kind(self, scene: Scene) -> Hashable:
        """A key that is equal for scenes which have the same candidates."""
        return scene.features, scene.dataset in self.entry.params_for and scene.dataset

    def candidates(self, scenes: Sequence[Scene]) -> Iterator[list[Candidate]]:
        """For each scene, the grid's distinct candidates, or the corners of a search's space."""
        made: dict[Hashable, list[Candidate]] = {}
        for scene in scenes:
            if (kind := self._kind(scene)) not in made:
                made[kind] = [candidate for _, candidate in self._grid(scene)]
            yield made[kind]

    def _written(self, point: Mapping[str, Any], dataset: str) -> dict[str, Any]:
        """What the sweep sets for one point on one dataset."""
        return self.entry.params | self.entry.params_for.get(dataset, {}) | dict(point)

    def form_of(self, features: Any, dataset: str = "") -> Form | None:
        """The kind of case that these features are for; None if for whichever `dataset` has.

        A user's function is for the images, unless the sweep has none or it is set for one dataset.
        """
        tool = (
            features if isinstance(features, BoundFunction) else extractor(features, self._folder)
        )
        if tool.form or "features" in self.entry.params_for.get(dataset, {}):
            return tool.form
        return "image" if self.has_images else "table"

    def _features_for(
        self, params: Mapping[str, Any], default: BoundFunction | None, dataset: str
    ) -> BoundFunction | None:
        """The extractor that a candidate uses on a dataset.

        Features for images pass over tables, with their parameters, and the other way round.
        """
        form: Form = (default.form or "image") if default else "table"
        wants_patches = "patch_features" in self.method.wants and form == "image"
        if wants_patches and default and not default.by_patch:  # those are for the other methods
            default = extractor("dinov2", self._folder)
        written = params.get("features")
        tool = self._features if written is None else extractor(written, self._folder)
        if tool and self.form_of(tool, dataset) not in (None, form):
            return default
        changes = {k.removeprefix(FEATURE): v for k, v in params.items() if k.startswith(FEATURE)}
        if tool is None:
            may_be_for_images = form == "table" and self.has_images
            if default is None or (
                may_be_for_images and changes.keys() - arguments_of(default.plugin).defaults.keys()
            ):
                return default
            tool = default
        if changes:
            changed = BoundFunction.of(tool.plugin, tool.params | changes)
            tool = replace(tool, plugin=changed.plugin, params=changed.params)
        if wants_patches and not tool.by_patch:
            raise ValueError(
                f"{self.name} needs features by patch, such as dinov2, "
                f"but {tool.plugin.attribute} gives them by pixel."
            )
        return features_for(tool, form)

    def candidate(
        self, point: Mapping[str, Any], default_features: BoundFunction | None, dataset: str = ""
    ) -> Candidate:
        """The candidate at one point of the grid. `default_features` is None for a table."""
        written = self._written(point, dataset)
        own = {k: v for k, v in written.items() if not is_feature(k)}
        # Inputs have no default to speak of: without a value of their own they follow the case.
        arguments = self.method.arguments
        defaults = {k: v for k, v in arguments.defaults.items() if k not in arguments.inputs}
        instance = self.entry.name if is_estimator(self.entry.name) else None
        with self.plugin.running():
            params, doubt = with_count(self.method, instance, self._implied, own)
            # A parameter with a rule is read by its value, so 1 and 1.0 share a fit and a row.
            ruled = {*self.method.rules, "random_state"} if self.method.rules else set()
            params |= normalised({k: v for k, v in params.items() if k in ruled}, defaults)
            params = departures(params, defaults)
            needs = self.method.check(params)
            seeded = [each.path for each in self.method.nested_receivers(params, "random_state")]
        needs = replace(needs, **self._asked) if self._asked else needs
        features = self._features_for(written, default_features, dataset)
        features = features and features.with_model(self._folder)
        plugin, params = self.plugin.given(params)
        key = [plugin.digest, _by_value(params, ruled), features and features.digest]
        name = digest([*key, _CALLING_CONVENTION, *seeded])
        if features is None or features.is_ours:
            ruled |= written.keys() - own.keys()
        text = as_text(_by_value(written, ruled))
        return Candidate(
            self.label,
            text,
            name,
            plugin,
            params,
            features,
            needs,
            doubt=doubt,
            is_built_in=self._is_built_in,
        )
