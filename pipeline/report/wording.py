"""Numbers, names and lists as the report writes them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def decimal(value: float) -> str:
    """Four decimals, as the papers print scores; indices can be of any size."""
    return f"{value:z.4f}" if abs(value) < 1000 else f"{value:.5g}"


def signed(value: float) -> str:
    text = decimal(value)
    return text if text.startswith("-") else f"+{text}"


def whole(value: float) -> str:
    return f"{value:.0f}"


def probability(p: float) -> str:
    return f"{p:.4f}" if p >= 0.0001 else f"{p:.1e}"


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_words(names: Iterable[str], most: int = 8) -> str:
    """As in "a, b and c"."""
    listed = list(names)
    if len(listed) > most:
        listed[most - 1 :] = [f"{len(listed) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))


def evenly(items: Sequence[T], most: int) -> list[T]:
    """All items, or `most` of them at even steps."""
    return [items[round(i)] for i in np.linspace(0, len(items) - 1, min(most, len(items)))]


def clipped(name: str, most: int = 40) -> str:
    """On one line, and without its middle if it is long."""
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-(most // 2) :]}"


def short_names(names: Iterable[str], most: int) -> dict[str, str]:
    """For each name, a text of about `most` characters that no other name gets.

    Names that would be clipped alike show the place where they differ. If even that leaves two
    alike, all are numbered.
    """
    short = {name: clipped(name, most) for name in names}
    alike = defaultdict(list)
    for name, text in short.items():
        alike[text].append(name)
    kept = most // 3
    room = most - kept - 2
    for group in (group for group in alike.values() if len(group) > 1):
        places = enumerate(zip(*group, strict=False))
        same = next((i for i, letters in places if len(set(letters)) > 1), min(map(len, group)))
        start = max(kept, same - room // 2)
        start = group[0].find(" ", start - 1, same) + 1 or start  # at a word, if one begins there
        for name in group:
            end = "…" if name[start + room :] else ""
            short[name] = " ".join(f"{name[:kept]}…{name[start : start + room]}{end}".split())
    if len(set(short.values())) < len(short):
        return {name: f"{i}. {text}" for i, (name, text) in enumerate(short.items(), 1)}
    return short
