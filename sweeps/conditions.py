"""The conditions of an Optuna space: parameters that are drawn only beside certain choices."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeAlias

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.settings import SettingError
from fuzzsweep.sweeps.code.naming import as_text, by_value
from fuzzsweep.sweeps.sweep import Range

Space: TypeAlias = Mapping[str, Range]


def _is_among(value: Any, listed: Iterable[Any]) -> bool:
    return as_text(by_value(value)) in {as_text(by_value(each)) for each in listed}


def in_drawing_order(space: Space) -> list[str]:
    """As they were written, but each parameter after those that its condition names."""
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(space, ()))
    for name, each in space.items():
        sorter.add(name, *each.when)
    return list(sorter.static_order())


def applies(each: Range, point: Mapping[str, Any]) -> bool:
    """Whether a parameter is drawn, beside the values in `point`."""
    return all(name in point and _is_among(point[name], among) for name, among in each.when.items())


def requirements(space: Space) -> dict[str, dict[str, list[Any]]]:
    """For each parameter, the choices under which it is drawn, through any chain of conditions."""
    found: dict[str, dict[str, list[Any]]] = {}
    for name in in_drawing_order(space):
        when = space[name].when
        allowed = found.setdefault(name, {})
        for conditions in (when, *(found[parent] for parent in when)):
            for parent, among in conditions.items():
                choices = allowed.get(parent, space[parent].examples)
                allowed[parent] = [choice for choice in choices if _is_among(choice, among)]
    return found


def _mistake(parent: str, values: list[Any], space: Space) -> str:
    if parent not in space:
        return unknown("searched parameter", parent, space)
    if (choices := space[parent].choices) is None:
        return f"{parent!r} is a range, but a condition needs a parameter with choices."
    if strays := [value for value in values if not _is_among(value, choices)]:
        return f"{as_text(strays[0])} is none of the choices of {parent!r}: {as_text(choices)}."
    return ""


def check_conditions(space: Space) -> None:
    """Refuse a condition that can never hold."""
    for name, each in space.items():
        for parent, values in each.when.items():
            if message := _mistake(parent, values, space):
                raise SettingError(message, "space", name, "when", parent)
    try:
        required = requirements(space)
    except CycleError as error:
        circle = error.args[1]
        message = f"The conditions go round in a circle: {', '.join(circle)}."
        raise SettingError(message, "space", circle[0], "when") from error
    for name, allowed in required.items():
        if clashing := [parent for parent, choices in allowed.items() if not choices]:
            message = f"{name!r} is never drawn: no choice of {clashing[0]!r} meets its conditions."
            raise SettingError(message, "space", name, "when")
