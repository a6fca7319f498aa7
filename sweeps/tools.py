"""Feature extractors, noise steps and metrics: a function together with its parameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.adapter import seed_global_generators
from fuzzsweep.algorithms.arguments import REQUIRED, Arguments
from fuzzsweep.algorithms.imaging.features import FEATURES
from fuzzsweep.algorithms.imaging.grid import Grid
from fuzzsweep.algorithms.needs import Needs, Resources
from fuzzsweep.algorithms.parameters import check_parameters
from fuzzsweep.algorithms.sharing import read_only
from fuzzsweep.datasets.case import GRID_INPUTS
from fuzzsweep.sweeps.code.naming import by_value, digest
from fuzzsweep.sweeps.code.plugins import Plugin, find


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


def _after_the_first(function: Any) -> Arguments:
    return Arguments(function, skip=1)


def arguments_of(plugin: Plugin) -> Arguments:
    """Those after the first."""
    return plugin.derived(_after_the_first)


@dataclass(frozen=True, eq=False)
class BoundFunction:
    plugin: Plugin
    params: dict[str, Any]
    resources: Resources = Resources()  # noqa: RUF009  (of an extractor; no part of its digest)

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
    def is_stored(self) -> bool:
        """Whether a run stores its features. Ours are made about as fast as they would be read."""
        return not self.is_ours or self.resources != Resources()

    @cached_property
    def digest(self) -> str:
        return digest([self.plugin.digest, by_value(self.params) if self.is_ours else self.params])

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
        with self.plugin.running(params):
            return function(first, **named | params)


def refuse_needs(plugin: Plugin, what: str) -> None:
    """Noise and metrics run beside the fits, with whatever those have."""
    if isinstance(getattr(plugin.load(), "needs", None), Needs):
        raise ValueError(
            f"{plugin.attribute} sets `needs`, which has no effect on {what}. "
            "Only methods and extractors take it."
        )


def extractor(written: Any, folder: Path) -> BoundFunction:
    """From `gabor`, `{gabor: {smoothing: 3}}`, or the same with a plug-in for a name.

    Beside the name, `threads` and `gpus` replace what the function's `needs` say.
    """
    name, params, asked = written, None, {}
    if isinstance(written, dict):
        asked = {key: value for key, value in written.items() if key in Resources._fields}
        written = {key: value for key, value in written.items() if key not in asked}
        if len(written) != 1 or not isinstance(params := [*written.values()][0], dict | None):  # noqa: RUF015
            raise ValueError("Write features as a name, or as {name: {parameter: value}}.")
        (name,) = written
    plugin = find(name, "features", FEATURES, folder)
    declared = getattr(plugin.load(), "needs", None)
    needs = replace(declared if isinstance(declared, Needs) else Needs(), **asked)
    return replace(BoundFunction.of(plugin, params or {}, GRID_INPUTS), resources=needs.resources)


def extract(tool: BoundFunction, image: NDArray[Any], **grid_inputs: Any) -> NDArray[Any]:
    """Features (*shape, D) of an image, on the grid that `Case.grid_inputs` describes.

    A user's extractor may leave out the last axis, and may return a row for each sample of the
    grid or of the region. What it gives outside the region is not looked at.
    """
    grid = Grid.of_image(image, **grid_inputs)
    offered = {"image_shape": grid.shape, "roi": grid.roi, "spacing": grid_inputs.get("spacing")}
    features = np.asarray(tool(image if tool.is_ours else image.copy(), **offered))
    is_flat = features.ndim in (1, 2) and len(features) in (grid.n_samples, math.prod(grid.shape))
    if not is_flat and grid.shape not in (features.shape, features.shape[:-1]):
        wanted = ", ".join(map(str, grid.shape))
        raise ValueError(f"Features must have the shape ({wanted}, D), not {features.shape}.")
    if is_flat and len(features) == grid.n_samples:
        features = grid.scatter(features)
    features = features.reshape(*grid.shape, -1)
    if not np.isfinite(grid.gather(features)).all():
        raise ValueError("The features contain NaN or infinity.")
    dtype = np.float64 if features.dtype == np.float64 else np.float32
    return read_only(np.ascontiguousarray(features, dtype))
