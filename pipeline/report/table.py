"""A table of the report, by columns. Every cell is one text or one number, in every format."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fuzzsweep.pipeline.report.wording import decimal

DASH = "–"  # what a reader sees of a missing number


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers if it has a `form`, and otherwise texts, which may be a user's."""

    name: str
    values: Sequence[Any] | NDArray[Any]
    form: Callable[[float], str] | None = None
    group: str = ""  # a heading over neighbouring columns
    unranked: str = ""  # what it is, if it is shown for comparison only
    deviations: NDArray[np.float64] | None = None
    best: frozenset[int] = frozenset()  # rows
    starred: frozenset[int] = frozenset()  # rows, as significant

    @property
    def is_numeric(self) -> bool:
        return self.form is not None

    @property
    def heading(self) -> str:
        """In one line."""
        return f"{self.group} {self.name}" if self.group else self.name

    @property
    def upper_heading(self) -> str:
        return self.group or (f"unranked {self.unranked}" if self.unranked else "")

    def _formatted(self, values: ArrayLike) -> list[str]:
        form = self.form or str
        return ["" if math.isnan(each) else form(each) for each in np.asarray(values).tolist()]

    @cached_property
    def texts(self) -> list[str]:
        """A missing number is empty."""
        return self._formatted(self.values) if self.is_numeric else list(self.values)

    @cached_property
    def spreads(self) -> list[str]:
        """The deviations as texts, or no texts if no cell has one."""
        if self.deviations is None or np.isnan(self.deviations).all():
            return []
        return self._formatted(self.deviations)

    def parts(self, row: int) -> tuple[str, str]:
        """What a reader sees: the value, and what follows its ± if anything does."""
        text = self.texts[row] or (DASH if self.is_numeric else "")
        return text, self.spreads[row] if self.spreads else ""


@dataclass(frozen=True, eq=False)
class Table:
    """Tables of one `name` share a CSV file, in which their `tags` tell them apart."""

    name: str
    title: str
    columns: Sequence[Column]
    names: int = 1  # the leading columns that name a row; they stay in view and can filter
    summaries: int = 0  # the last rows, which are means of the others
    legend: str = ""
    caution: str = ""  # what must go wherever the numbers go, even into a CSV file
    tags: Mapping[str, str] = field(default_factory=dict)
    is_for_papers: bool = False  # then it is also written as Markdown and LaTeX
    anchor: str = ""  # the column or group that every part repeats, if the table must be split
    scenes: Sequence[int] = ()  # for each row, the case whose picture it leads to

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def is_repeated(self, column: Column) -> bool:
        """Whether every part has this column, if the table must be split."""
        return column in self.columns[: self.names] or self.anchor == (column.group or column.name)

    @property
    def body(self) -> range:
        return range(len(self) - self.summaries)

    @property
    def footer(self) -> range:
        return range(len(self) - self.summaries, len(self))


def words(name: str, values: Iterable[Any], group: str = "") -> Column:
    return Column(name, [str(each) for each in values], group=group)


def numbers(
    name: str, values: Any, form: Callable[[float], str] = decimal, **options: Any
) -> Column:
    return Column(name, np.asarray(values, np.float64), form, **options)


def rows_where(mask: Any) -> frozenset[int]:
    return frozenset(np.flatnonzero(mask).tolist())


def best_of(values: ArrayLike, sign: int) -> NDArray[np.bool_]:
    """The best along the last axis, to the printed digits. Without a sign or a rival, none is."""
    scores = np.asarray(values, np.float64).round(4) * (sign or np.nan)
    is_known = ~np.isnan(scores)
    top = np.max(scores, axis=-1, keepdims=True, where=is_known, initial=-np.inf)
    return np.asarray((scores == top) & (is_known.sum(axis=-1, keepdims=True) > 1))


def name_columns(names: pd.DataFrame, summaries: Sequence[str] = ()) -> list[Column]:
    """The columns that name the rows, with the `summaries`' labels below the first."""
    columns: list[Column] = []
    for name, values in names.items():
        texts = values.map("{:g}".format, na_action="ignore") if name == "level" else values
        labels = [""] * len(summaries) if columns else summaries
        columns.append(words(str(name), [*texts.astype(object).where(values.notna(), ""), *labels]))
    return columns


def case_columns(index: pd.Index, scenes: pd.Index, summaries: Sequence[str] = ()) -> list[Column]:
    """`name_columns`, without a dataset or noise that tells none of the run's `scenes` apart."""
    idle = ["dataset"] if "case" in index.names and len(scenes.unique("dataset")) == 1 else []
    idle += ["noise", "level"] if list(scenes.unique("noise")) == ["none"] else []
    return name_columns(index.to_frame(index=False).drop(columns=idle), summaries)


def upper_headings(columns: Iterable[Column]) -> list[tuple[str, int]]:
    """Each with the number of columns that it spans, if any column has one."""
    texts = [column.upper_heading for column in columns]
    return [(text, len(list(alike))) for text, alike in groupby(texts)] if any(texts) else []
