"""Expands the `noise` list of a sweep into single noise levels."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.case import GRID_INPUTS, Case, CaseInfo
from fuzzsweep.datasets.noise import BRIGHTEST, NOISES, disturb, is_scale_free
from fuzzsweep.datasets.seeds import derive_seed
from fuzzsweep.datasets.settings import SettingError, at, listed
from fuzzsweep.sweeps.code.naming import by_value, canonical, display_name
from fuzzsweep.sweeps.code.plugins import find
from fuzzsweep.sweeps.tools import BoundFunction, arguments_of, departures, normalised, refuse_needs

MAX_LEVELS = 10_000
_RANDOMNESS = ("rng", "random_state")
_SUPPLIED = (*_RANDOMNESS, "class_signal", *GRID_INPUTS)


@dataclass(frozen=True)
class Noise:
    name: str = "none"
    level: float = 0.0
    steps: tuple[BoundFunction, ...] = ()
    from_clean: bool = False  # at level 0 it would leave the case as it is
    is_random: bool = False  # another draw of it would differ

    @property
    def setting(self) -> list[Any]:
        """What seeds derive from: the steps' names and values, but not their code or types."""
        setting = []
        for step in self.steps:
            defaults = arguments_of(step.plugin).defaults
            params = departures(normalised(step.params, defaults), defaults)
            setting.append([step.plugin.attribute, by_value(canonical(params))])
        return setting

    @property
    def uses_truth(self) -> bool:
        """Whether a step may measure its strength against a class of the case's truth."""
        return any(
            "reference" in step.params
            if step.is_ours
            else "class_signal" in arguments_of(step.plugin).defaults
            for step in self.steps
        )

    def check(self, case: CaseInfo) -> None:
        """Refuse noise whose strength on this case nothing states."""
        for step in self.steps:
            is_free = step.is_ours and is_scale_free(step.plugin.load(), step.params)
            if not (case.stated_scale or is_free):
                raise ValueError(
                    f"The noise {self.name} is on a 0-1 scale, but these are measurements in their "
                    "own units. Set the dataset's `range` to the values that count as 0 and 1; "
                    "or give gaussian or rician noise a `reference` class."
                )
            if step.is_ours and (reference := step.params.get("reference")) is not None:
                if len(case.classes) != 1:
                    raise ValueError("Noise with a `reference` needs a case with a single truth.")
                if str(reference) not in (choices := [BRIGHTEST, *case.class_names]):
                    raise ValueError(unknown("reference", str(reference), choices))

    def apply(self, case: Case, *names: Any) -> NDArray[Any]:
        """A step's randomness follows from `names` and the steps so far, not from later ones."""
        seeds = [derive_seed(*names, self.setting[: i + 1]) for i in range(len(self.steps))]
        steps = [
            partial(step, rng=np.random.default_rng(seed), random_state=seed)
            for step, seed in zip(self.steps, seeds, strict=True)
        ]
        return disturb(case, steps) if steps else case.data


class _Variant(NamedTuple):
    function: BoundFunction
    level: float | None
    from_clean: bool
    is_random: bool
    varied: dict[str, Any]  # its value of each parameter that lists several
    leading: str  # the parameter that gives its level, if any does


def _combinations(lists: Iterable[Collection[Any]]) -> Iterator[tuple[Any, ...]]:
    lists = list(lists)
    if math.prod(map(len, lists)) > MAX_LEVELS:
        raise ValueError(f"This is past the limit of {MAX_LEVELS:,} noise levels.")
    return itertools.product(*lists)


def _vanishes(function: BoundFunction, parameter: str) -> bool:
    """Whether a step changes nothing when this parameter is 0. A user's code is not tried."""
    if not function.is_ours or not parameter:
        return False
    image = np.linspace(0.1, 0.9, 64, dtype=np.float32).reshape(8, 8)
    try:
        at_zero = BoundFunction.of(function.plugin, function.params | {parameter: 0}, _SUPPLIED)
        return bool(np.allclose(at_zero(image.copy(), rng=np.random.default_rng(0)), image))
    except ValueError:  # there is no such level, as for JPEG's quality
        return False


def _draws_at_random(function: BoundFunction) -> bool:
    """Whether a step uses the randomness that it is offered. Ours also check their values here."""
    if not function.is_ours:
        return not arguments_of(function.plugin).defaults.keys().isdisjoint(_RANDOMNESS)
    rng = np.random.default_rng(0)
    before = rng.bit_generator.state
    function(np.ones((1, 1), np.float32), rng=rng)
    return rng.bit_generator.state != before


def _step(written: Any, folder: Path) -> tuple[str, list[_Variant]]:
    """A step's name, and its variant for each combination of the listed values."""
    params = dict(written) if isinstance(written, dict) else {"kind": written}
    if "kind" not in params:
        raise ValueError(f"Noise needs a kind: {', '.join(NOISES)}.")
    kind, _ = params.pop("kind"), params.pop("label", None)
    with at("kind"):
        plugin = find(kind, "noise", NOISES, folder)
        refuse_needs(plugin, "noise")
    axes = {name: listed(values) for name, values in params.items()}
    for name, values in axes.items():
        if not values:
            raise SettingError(f"{name!r} is empty.", name)
    leading = max(axes, key=lambda name: (len(axes[name]), name != "reference"), default="")
    variants = []
    for values in _combinations(axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        tool = BoundFunction.of(plugin, chosen, _SUPPLIED)
        value = chosen.get(leading)
        level = float(value) if isinstance(value, Real) else None
        varied = {name: each for name, each in chosen.items() if len(axes[name]) > 1}
        gives_level = "" if level is None else leading
        from_clean = _vanishes(tool, leading)
        is_random = _draws_at_random(tool) and not (from_clean and level == 0)
        variants.append(_Variant(tool, level, from_clean, is_random, varied, gives_level))
    return display_name(kind).rpartition(":")[2], variants


def _name(label: str, steps: tuple[_Variant, ...], leading: int) -> str:
    """The label, followed by each value that varies but is not the level."""
    settings = [
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for position, step in enumerate(steps)
        for name, value in step.varied.items()
        if (position, name) != (leading, step.leading)
    ]
    return " ".join([label, *settings])


def _levels_of(written: Any, folder: Path) -> list[Noise]:
    if written in (None, "none", {"kind": "none"}):
        return [Noise()]
    if isinstance(written, dict) and "steps" in written and set(written) <= {"steps", "label"}:
        label, written = written.get("label"), listed(written["steps"])
    else:
        label, written = None, listed(written)
    if not written:
        raise ValueError("The list of steps is empty.")
    label = label or next(
        (s["label"] for s in written if isinstance(s, dict) and "label" in s), None
    )
    names, variants = zip(*(_step(each, folder) for each in written), strict=True)
    leading = max(
        range(len(names)), key=lambda i: (len(variants[i]), variants[i][0].level is not None)
    )
    return [
        Noise(
            _name(str(label or "+".join(names)), steps, leading),
            steps[leading].level or 0.0,
            tuple(step.function for step in steps),
            len(steps) == 1 and steps[0].from_clean,
            any(step.is_random for step in steps),
        )
        for steps in _combinations(variants)
    ]


def noise_levels(written: list[Any], folder: Path) -> list[Noise]:
    """An item is `none`, a step like `{kind: gaussian, std: [0.1, 0.2]}`, or a list of steps."""
    levels: dict[tuple[str, float], Noise] = {}
    for position, item in enumerate(written):
        with at("noise", position):
            for noise in _levels_of(item, folder):
                if levels.setdefault((noise.name, noise.level), noise) != noise:
                    raise ValueError(
                        f"Two different noises would both appear as {noise.name} "
                        f"{noise.level:g}. Give one of them a label."
                    )
    return list(levels.values())
