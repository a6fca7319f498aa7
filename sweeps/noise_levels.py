"""Expands the `noise` list of a sweep into single noise levels."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.case import GRID_INPUTS, Case, CaseInfo, Form
from fuzzsweep.datasets.noise import BRIGHTEST, NOISES, disturb, is_scale_free
from fuzzsweep.datasets.perturbations import PERTURBATIONS, irrelevant_features, perturb
from fuzzsweep.datasets.seeds import derive_seed
from fuzzsweep.datasets.settings import SettingError, at, listed
from fuzzsweep.sweeps.code.naming import by_value, canonical, display_name
from fuzzsweep.sweeps.code.plugins import find
from fuzzsweep.sweeps.tools import BoundFunction, arguments_of, departures, normalised, refuse_needs

MAX_LEVELS = 10_000
STEPS: dict[str, Any] = NOISES | PERTURBATIONS
_PROBE = np.linspace(0.1, 0.9, 64, dtype=np.float32).reshape(8, 8)  # an image, or a table
_RANDOMNESS = ("rng", "random_state")
_SUPPLIED = (*_RANDOMNESS, "class_signal", *GRID_INPUTS)


@dataclass(frozen=True)
class Noise:
    name: str = "none"
    level: float = 0.0
    steps: tuple[BoundFunction, ...] = ()
    from_clean: bool = False  # at level 0 it would leave the case as it is
    is_random: bool = False  # another draw of it would differ
    form: Form | None = None  # of the cases that its built-in steps are for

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
        """Refuse noise that is for another kind of case, or whose strength nothing states."""
        if self.form not in (None, case.form):
            fitting = PERTURBATIONS if case.form == "table" else NOISES
            raise SettingError(
                f"The noise {self.name} is for {self.form}s. {case.form.title()}s take "
                f"{', '.join(fitting)}.",
                "noise",
            )
        if case.sources and self.seen_as(case).bands != case.bands:
            raise SettingError("Irrelevant features would part a table from its source.", "noise")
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

    def seen_as(self, case: CaseInfo) -> CaseInfo:
        """What a case is like with this noise, as far as methods set conditions."""
        if case.form != "table":
            return case
        for step in self.steps:
            if step.is_ours and step.plugin.load() is irrelevant_features:
                case = replace(case, bands=case.bands + step.params["count"])
            else:
                case = replace(case, non_negative=False)
        return case

    def _seeded(self, *names: Any) -> list[Callable[..., Any]]:
        """The steps as functions, each with its own randomness.

        A step's randomness follows from `names` and the steps so far, not from later ones.
        """
        seeds = [derive_seed(*names, self.setting[: i + 1]) for i in range(len(self.steps))]
        return [
            partial(step, rng=np.random.default_rng(seed), random_state=seed)
            for step, seed in zip(self.steps, seeds, strict=True)
        ]

    def apply(self, case: Case, *names: Any) -> NDArray[Any]:
        """The noisy image."""
        return disturb(case, self._seeded(*names)) if self.steps else case.data

    def arrays(self, case: Case, *names: Any) -> dict[str, NDArray[Any]]:
        """The noisy image or table as `data`, and for a table the rows that are `unscored`."""
        if case.form == "image":
            return {"data": self.apply(case, *names)}
        data, unscored = perturb(case, self._seeded(*names))
        return {"data": data, "unscored": unscored}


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
    try:
        at_zero = BoundFunction.of(function.plugin, function.params | {parameter: 0}, _SUPPLIED)
        result = at_zero(_PROBE.copy(), rng=np.random.default_rng(0))
        return bool(np.allclose(result[0] if isinstance(result, tuple) else result, _PROBE))
    except ValueError:  # there is no such level, as for JPEG's quality
        return False


def _draws_at_random(function: BoundFunction) -> bool:
    """Whether a step uses the randomness that it is offered. Ours also check their values here."""
    if not function.is_ours:
        return not arguments_of(function.plugin).defaults.keys().isdisjoint(_RANDOMNESS)
    rng = np.random.default_rng(0)
    before = rng.bit_generator.state
    function(_PROBE.copy(), rng=rng)
    return rng.bit_generator.state != before


def _step(written: Any, folder: Path) -> tuple[str, list[_Variant]]:
    """A step's name, and its variant for each combination of the listed values."""
    params = dict(written) if isinstance(written, dict) else {"kind": written}
    if "kind" not in params:
        raise ValueError(f"Noise needs a kind: {', '.join(STEPS)}.")
    kind, _ = params.pop("kind"), params.pop("label", None)
    with at("kind"):
        plugin = find(kind, "noise", STEPS, folder)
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


def _form_of(steps: Iterable[BoundFunction]) -> Form | None:
    ours = {step.plugin.load() in PERTURBATIONS.values() for step in steps if step.is_ours}
    if len(ours) > 1:
        raise ValueError("Some of these steps are for images, and some for tables.")
    return ("table" if ours.pop() else "image") if ours else None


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
            _form_of(step.function for step in steps),
        )
        for steps in _combinations(variants)
    ]


def noise_levels(written: list[Any], folder: Path) -> list[Noise]:
    """Expand a `noise` list into single levels.

    An item is `none`, a step like `{kind: gaussian, std: [0.1, 0.2]}`, or a list of steps.
    """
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
