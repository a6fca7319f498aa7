"""Feature extractors, noise steps and metrics: a function together with its parameters."""

import math
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.adapter import seed_global_generators
from fuzzsweep.algorithms.arguments import REQUIRED, Arguments
from fuzzsweep.algorithms.deep.features import dinov2
from fuzzsweep.algorithms.deep.weights import DEFAULT_MODEL, LIBRARIES, model_files
from fuzzsweep.algorithms.imaging.features import FEATURES
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.needs import Needs, Resources
from fuzzsweep.algorithms.parameters import check_parameters
from fuzzsweep.algorithms.sharing import read_only
from fuzzsweep.algorithms.transforms import TRANSFORMS, unchanged
from fuzzsweep.datasets.case import GRID_INPUTS, Form
from fuzzsweep.sweeps.code.hashes import file_hash
from fuzzsweep.sweeps.code.naming import by_value, digest
from fuzzsweep.sweeps.code.plugins import Plugin, find

_MODEL = "the pretrained model"  # among the hashes of an extractor's code


def departures(params: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that a function could tell from its defaults, as they were written."""

    def is_default(value: Any, default: Any) -> bool:
        plain = value is None or isinstance(value, str | int | float)
        return plain and type(value) is type(default) and repr(value) == repr(default)

    return {k: v for k, v in params.items() if not is_default(v, defaults.get(k, REQUIRED))}


def normalised(params: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Equal numbers in one form: a float where the default is one, and else an int if whole.

    This is for our own code, which reads 1 and 1.0 alike, so that both name the same fit.
    """
    same = dict(params)
    for name, value in params.items():
        if isinstance(value, int | float | np.number) and not isinstance(value, bool):
            number = by_value(value)
            same[name] = float(number) if isinstance(defaults.get(name), float) else number
    return same


def _is_transformer(function: Any) -> bool:
    """Whether it is a class in scikit-learn's manner, whose `fit_transform` takes the samples."""
    return isinstance(function, type) and hasattr(function, "fit_transform")


def _after_the_first(function: Any) -> Arguments:
    return Arguments(function, skip=0 if _is_transformer(function) else 1)


def arguments_of(plugin: Plugin) -> Arguments:
    """A function's arguments after the first, which takes the data."""
    return plugin.derived(_after_the_first)


def _model_hash(model: str | Path) -> str:
    return digest([file_hash(file) for file in model_files(model)])


@dataclass(frozen=True, eq=False)
class BoundFunction:
    plugin: Plugin
    params: dict[str, Any]
    resources: Resources = Resources()  # noqa: RUF009  (of an extractor; no part of its digest)
    form: Form | None = None  # of the cases that an extractor is for; None for a user's function

    @classmethod
    def of(
        cls, plugin: Plugin, params: Mapping[str, Any], supplied: tuple[str, ...] = ()
    ) -> "BoundFunction":
        """Check `params`. The function's first argument, and those in `supplied`, come from us."""
        arguments = arguments_of(plugin)
        arguments.check_names(params, dict.fromkeys(supplied))
        defaults = {k: v for k, v in arguments.defaults.items() if k not in supplied}
        tool = cls(*plugin.given(departures(params, defaults)))
        if tool.is_ours:
            tool = cls(plugin, departures(normalised(params, defaults), defaults))
            check_parameters(plugin.load(), tool.params)
        return tool

    @property
    def is_ours(self) -> bool:
        return self.plugin.is_ours

    @property
    def is_pretrained(self) -> bool:
        return self.is_ours and self.plugin.load() is dinov2

    @property
    def by_patch(self) -> bool:
        """Whether it is an extractor that gives features for patches, and not for pixels."""
        return bool(getattr(self.plugin.load(), "by_patch", False))

    @property
    def is_stored(self) -> bool:
        """Whether a run stores its features. Our filters are about as fast as reading would be."""
        return not self.is_ours or self.is_pretrained or self.resources != Resources()

    def with_model(self, folder: Path) -> "BoundFunction":
        """With its model's files in its key, if it has any. This may download them.

        A model's folder is relative to `folder`.
        """
        if not self.is_pretrained:
            return self
        model = self.params.get("model", DEFAULT_MODEL)
        if (place := folder / Path(model).expanduser()).is_dir():
            model = str(place.absolute())
        code = self.plugin.code | {_MODEL: _model_hash(model)}
        plugin = replace(self.plugin, code=code, packages=LIBRARIES)
        return replace(self, plugin=plugin, params=self.params | {"model": model})

    @cached_property
    def digest(self) -> str:
        params = self.params
        if _MODEL in self.plugin.code:  # it counts by its content, whatever it is called
            params = {name: value for name, value in params.items() if name != "model"}
        return digest([self.plugin.digest, by_value(params) if self.is_ours else params])

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BoundFunction) and self.digest == other.digest

    def __call__(self, first: Any, **offered: Any) -> Any:
        """Call the function, with those of `offered` that it names.

        Where a case has no region or no spacing, the function's own default stands.
        """
        function = self.plugin.load()
        defaults = arguments_of(self.plugin).defaults
        named = {
            name: value
            for name, value in offered.items()
            if name in defaults
            and not (name in GRID_INPUTS and value is None and defaults[name] is not REQUIRED)
        }
        if not self.is_ours:
            seed_global_generators(offered.get("random_state", 0))
        params = self.plugin.completed(self.params)
        if _MODEL in self.plugin.code and _model_hash(params["model"]) != self.plugin.code[_MODEL]:
            raise ValueError(
                f"The model {params['model']} has other files here than where the run was planned."
            )
        with self.plugin.running(params):
            if _is_transformer(function):
                return function(**named | deepcopy(params)).fit_transform(first)
            return function(first, **named | params)


def refuse_needs(plugin: Plugin, what: str) -> None:
    """Refuse `needs` on noise or a metric, which run with the resources of the fits."""
    if isinstance(getattr(plugin.load(), "needs", None), Needs):
        raise ValueError(
            f"{plugin.attribute} sets `needs`, which has no effect on {what}. "
            "Only methods and extractors take it."
        )


def extractor(written: Any, folder: Path) -> BoundFunction:
    """Resolve `gabor`, `{gabor: {smoothing: 3}}`, or the same with a plug-in for the name.

    Beside the name, `threads` and `gpus` replace what the function's `needs` say.
    """
    name, params, asked = written, None, {}
    if isinstance(written, dict):
        asked = {key: value for key, value in written.items() if key in Resources._fields}
        written = {key: value for key, value in written.items() if key not in asked}
        if len(written) != 1 or not isinstance(params := [*written.values()][0], dict | None):  # noqa: RUF015
            raise ValueError("Write features as a name, or as {name: {parameter: value}}.")
        (name,) = written
    if hasattr(name, "get_params") and not isinstance(name, type):  # such as PCA(2), or a Pipeline
        name, params = type(name), name.get_params(deep=False) | (params or {})
    plugin = find(name, "features", FEATURES | TRANSFORMS, folder)
    declared = getattr(plugin.load(), "needs", None)
    needs = replace(declared if isinstance(declared, Needs) else Needs(), **asked)
    tool = BoundFunction.of(plugin, params or {}, GRID_INPUTS)
    form: Form | None = "image" if tool.is_ours else None
    if _is_transformer(plugin.load()) or plugin.load() in TRANSFORMS.values():
        form = "table"
    return replace(tool, resources=needs.resources, form=form)


def features_for(tool: BoundFunction, form: Form) -> BoundFunction | None:
    """The extractor for a case of this kind. A table's columns as they are need none."""
    if tool.form not in (None, form):
        fitting = ", ".join(TRANSFORMS if form == "table" else FEATURES)
        raise ValueError(f"These features are for {tool.form}s. {form.title()}s take {fitting}.")
    return None if tool.is_ours and tool.plugin.load() is unchanged else replace(tool, form=form)


def transform(tool: BoundFunction, X: NDArray[Any]) -> NDArray[Any]:
    """Features (N, D) of a table. A user's transform may give a vector or a sparse matrix."""
    made = tool(X if tool.is_ours else X.copy(), random_state=0, **dict.fromkeys(GRID_INPUTS))
    features = np.asarray(made.toarray() if hasattr(made, "toarray") else made, np.float64)
    if features.ndim not in (1, 2) or len(features) != len(X) or not features.size:
        raise ValueError(f"Features must have the shape ({len(X)}, D), not {features.shape}.")
    if not np.isfinite(features).all():
        raise ValueError("The features contain NaN or infinity.")
    return read_only(np.ascontiguousarray(features.reshape(len(X), -1)))


def extract(tool: BoundFunction, image: NDArray[Any], **grid_inputs: Any) -> NDArray[Any]:
    """Features (*shape, D) of an image, on the grid that `Case.grid_inputs` describes.

    A user's extractor may leave out the last axis, and may return a row for each sample of the
    grid or of the region. What it gives outside the region is not looked at. One that works
    `by_patch` gives (rows, columns, D).
    """
    features_for(tool, "image")  # refuses a table's
    grid = Grid.of_image(image, **grid_inputs)
    offered = {"image_shape": grid.shape, "roi": grid.roi, "spacing": grid_inputs.get("spacing")}
    features = np.asarray(tool(image if tool.is_ours else image.copy(), **offered))
    if not tool.by_patch:
        features = _on_grid(features, grid)
    elif features.ndim != 3 or not features.size or grid.cropped.ndim != 2:
        raise ValueError(
            f"Features by patch must be (rows, columns, D) of a 2-D image, not {features.shape} "
            f"of {grid.shape}."
        )
    if not np.isfinite(features if tool.by_patch else grid.gather(features)).all():
        raise ValueError("The features contain NaN or infinity.")
    dtype = np.float64 if features.dtype == np.float64 else np.float32
    return read_only(np.ascontiguousarray(features, dtype))


def _on_grid(features: NDArray[Any], grid: Grid) -> NDArray[Any]:
    is_flat = features.ndim in (1, 2) and len(features) in (grid.n_samples, math.prod(grid.shape))
    if not is_flat and grid.shape not in (features.shape, features.shape[:-1]):
        wanted = ", ".join(map(str, grid.shape))
        raise ValueError(f"Features must have the shape ({wanted}, D), not {features.shape}.")
    if is_flat and len(features) == grid.n_samples:
        features = grid.scatter(features)
    return features.reshape(*grid.shape, -1)
