"""The values that a parameter may take, written in its annotation and checked in one place."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from functools import cache
from numbers import Integral, Real
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import numpy as np

_SHORTEST_WORD = 6  # letters; a method's name may have one wrong for every so many


@dataclass(frozen=True)
class Allowed:
    """Completes the sentence "... must be", and tests it."""

    text: str
    test: Callable[[Any], bool]

    def or_none(self) -> "Allowed":
        return Allowed(self.text, lambda value: value is None or self.test(value))


def _is_a(kind: type, value: object) -> bool:
    """`isinstance` without booleans. Its test of an abstract type is slow beside a small fit."""
    return type(value) is int or (isinstance(value, kind) and not isinstance(value, bool))


def number(text: str, test: Callable[[Any], bool]) -> Allowed:
    """A finite number that passes `test`."""
    return Allowed(
        f"a number {text}",
        lambda v: (isinstance(v, float) or _is_a(Real, v)) and math.isfinite(v) and test(v),
    )


def whole(least: int) -> Allowed:
    return Allowed(
        f"a whole number of at least {least}", lambda v: _is_a(Integral, v) and v >= least
    )


def one_of(*choices: Any) -> Allowed:
    return Allowed(
        "one of " + ", ".join(map(repr, choices)),
        lambda value: (isinstance(value, str) or np.ndim(value) == 0) and value in choices,
    )


def named_start(*names: str) -> Allowed:
    named = one_of(*names)
    return Allowed(
        f"{named.text} or an array of centres", lambda v: named.test(v) or np.ndim(v) == 2
    )


_POSITIVE = number("above 0", lambda v: v > 0)
_NON_NEGATIVE = number("of at least 0", lambda v: v >= 0)
_ABOVE_ONE = number("above 1", lambda v: v > 1)

Count = Annotated[int, whole(1)]
OptionalCount = Annotated[int | None, whole(1).or_none()]
Positive = Annotated[float, _POSITIVE]
OptionalPositive = Annotated[float | None, _POSITIVE.or_none()]
NonNegative = Annotated[float, _NON_NEGATIVE]
OptionalNonNegative = Annotated[float | None, _NON_NEGATIVE.or_none()]
AboveOne = Annotated[float, _ABOVE_ONE]
OptionalAboveOne = Annotated[float | None, _ABOVE_ONE.or_none()]
Fraction = Annotated[float, number("from 0 to 1", lambda v: 0 <= v <= 1)]
Flag = Annotated[bool, one_of(True, False)]
RandomState = int | np.random.RandomState | None


@cache
def rules_of(owner: Any) -> dict[str, Allowed]:
    """What the annotations of a class or function allow, by parameter."""
    rules = {}
    for name, hint in get_type_hints(owner, include_extras=True).items():
        if get_origin(hint) is Literal:
            rules[name] = one_of(*get_args(hint))
        elif get_origin(hint) is Annotated and isinstance(get_args(hint)[1], Allowed):
            rules[name] = get_args(hint)[1]
    return rules


def check_parameters(owner: Any, values: Mapping[str, Any]) -> None:
    """Refuse any of `values` that the annotations of a class or function rule out."""
    for name, rule in rules_of(owner).items():
        if name in values and not rule.test(values[name]):
            raise ValueError(f"{name} must be {rule.text}, not {values[name]!r}.")


def is_slip(written: str, known: str) -> bool:
    """Whether `written` is `known` mistyped. In an acronym, one letter makes another method."""
    written, known = (re.sub(r"[\W_]", "", each.lower()) for each in (written, known))
    swaps = (known[:i] + known[i + 1] + known[i] + known[i + 2 :] for i in range(len(known) - 1))
    if written == known or written in swaps:
        return True
    if len(known) < _SHORTEST_WORD or written[:1] != known[:1]:
        return False
    edits = SequenceMatcher(None, written, known).get_opcodes()
    wrong = sum(max(j - i, n - m) for how, i, j, m, n in edits if how != "equal")
    return wrong <= len(known) // _SHORTEST_WORD


def _unknown_algorithm(name: object, known: Iterable[str]) -> str:
    """Offers no other method in the place of one that we lack."""
    names = list(known)
    if close := [each for each in names if is_slip(str(name), each)]:
        return f"Unknown algorithm {name!r}. Did you mean {' or '.join(map(repr, close))}?"
    return f"Unknown algorithm {name!r}. Use one of: {', '.join(names)}."


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that is not among `known`, with the nearest that is."""
    if what == "algorithm":
        return _unknown_algorithm(name, known)
    names = {each.lower(): each for each in known}
    close = [each for each in names if sorted(each) == sorted(str(name).lower())]  # swapped letters
    close += get_close_matches(str(name).lower(), names, n=1, cutoff=0.65)
    if close:
        return f"Unknown {what} {name!r}. Did you mean {names[close[0]]!r}?"
    some = [*names.values()] if len(names) <= 40 else [*names.values()][:10] + ["..."]  # noqa: RUF005
    return f"Unknown {what} {name!r}. " + (
        f"Use one of: {', '.join(some)}." if some else "There are none."
    )
