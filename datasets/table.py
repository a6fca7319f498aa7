"""The user's own tables, from files, arrays or DataFrames.

pandas and the modules that use it are imported where they are needed, which spares every worker of
a sweep of images a fifth of a second.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field

from fuzzsweep.algorithms.scoring.contingency import as_labels
from fuzzsweep.algorithms.transforms import Scale, scaled
from fuzzsweep.datasets.case import Case, Recipe, as_argument
from fuzzsweep.datasets.dataset import CaseSettings, Dataset, SourceSettings, none_or_more
from fuzzsweep.datasets.finding import Found
from fuzzsweep.datasets.identity import table_digest
from fuzzsweep.datasets.labels import check_ignored, ignoring, read_labels, refuse_among_features
from fuzzsweep.datasets.settings import (
    COLUMN_NAMES,
    FILE_NAMES,
    FileOrArray,
    OneOrMore,
    SettingError,
    Settings,
    listed,
    reading,
)
from fuzzsweep.datasets.table_files import find_tables, tables_with_labels

if TYPE_CHECKING:
    from fuzzsweep.datasets.samples import Samples

Truths: TypeAlias = tuple[Path | NDArray[Any], ...]  # each has the labels of one or more
Read: TypeAlias = Callable[[], "Samples"]


def from_file(path: Path, label: Any, drop: tuple[str | int, ...], **format: Any) -> "Samples":
    from fuzzsweep.datasets.frames import read_frame
    from fuzzsweep.datasets.samples import samples_of

    if any(isinstance(column, str) for column in (label, *drop)):
        format.setdefault("header", True)
    column = None if isinstance(label, np.ndarray) else label
    return samples_of(read_frame(path, label=column, **format), label, drop, path)


def from_columns(
    columns: tuple[NDArray[Any], ...], names: list[Any], label: Any, drop: tuple[str | int, ...]
) -> "Samples":
    import pandas as pd

    from fuzzsweep.datasets.samples import samples_of

    frame = pd.DataFrame({i: _restored(column) for i, column in enumerate(columns)})
    frame = frame.set_axis(names, axis=1).set_axis(frame.index + 1)
    return samples_of(frame, _restored(label), drop, "`data`")


def _plain(values: Any) -> NDArray[Any]:
    """As an array of numbers or of text, with "" where missing. Objects could not be hashed."""
    import pandas as pd

    column: NDArray[Any] = as_argument(values if np.ma.isMA(values) else as_labels(values))
    if column.dtype.kind in "biufU":
        return column
    missing = pd.isna(column)
    known = pd.Series(column[~missing]).infer_objects()
    if known.dtype.kind in "iu" and not missing.any():
        return np.asarray(known).reshape(column.shape)
    if known.dtype.kind in "biuf" and not (known.astype(float).abs() >= 2**53).any():
        return np.where(missing, np.nan, column).astype(np.float64)
    return np.where(missing, "", column.astype(str))


def _restored(column: Any) -> Any:
    if isinstance(column, np.ndarray) and column.dtype.kind == "U":
        return np.where(column == "", np.nan, column.astype(object))
    return column


def _labelled(
    read: Read, truth: Truths, ignore: tuple[str, ...], *, alone: bool = False
) -> "Samples":
    """Unless a table is `alone`, `ignore` may be meant for others."""
    samples = read()
    truths, numbered = list(samples.truths), samples.names[:2] == ["0", "1"]
    for labels in truth:
        truths += read_labels(_restored(labels), len(samples.values), numbered=numbered)
    if alone and ignore:
        check_ignored(truths, ignore)
    for each in truths:
        refuse_among_features(each, samples.values, samples.names)
    return samples._replace(truths=tuple(ignoring(t, ignore) if ignore else t for t in truths))


def table_case(
    read: Read,
    scale: Scale,
    truth: Truths = (),
    ignore: tuple[str, ...] = (),
    *,
    alone: bool = False,
) -> Case:
    values, _, truths = _labelled(read, truth, ignore, alone=alone)
    return Case("table", scaled(values, scale, values), truths, digest=table_digest(values))


def source_case(
    read: Read, read_target: Read, scale: Scale, truth: Truths, ignore: tuple[str, ...]
) -> Case:
    """A source in its target's space: with the target's order of columns, and scaled as that is."""
    from fuzzsweep.datasets.samples import position_of

    (values, names, truths), target = _labelled(read, truth, ignore), read_target()
    if len(names) != len(target.names):
        raise ValueError(f"The source has the features {names}, but its target {target.names}.")
    if all(isinstance(name, str) for name in names + target.names):
        with reading("the source", "a table with its target's columns"):
            values = values[:, [position_of(name, names) for name in target.names]]
    return Case("table", scaled(values, scale, target.values), truths, digest=table_digest(values))


def _as_truth(labels: Any) -> Path | NDArray[Any]:
    return labels if isinstance(labels, Path) else _plain(labels)


def _ignored(label: Any) -> str:
    if isinstance(label, bool) or not isinstance(label, str | Real):
        raise ValueError(f"Expected a label, as a number or as text, not {label!r:.80}.")
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)


def _column(column: Any) -> str | int:
    if isinstance(column, bool) or not isinstance(column, str | Integral):
        raise ValueError(f"Expected the name or the number of a column, not {column!r:.80}.")
    return column if isinstance(column, str) else int(column)


def _label(label: Any) -> Any:
    if label is None:
        return None
    if isinstance(label, Mapping):
        raise ValueError(
            "`label` is one column for all tables. Give each table's labels as a dict in `truth`, "
            "or its own column under `cases`."
        )
    return _plain(label) if np.ndim(label) else _column(label)


class Format(Settings):
    """The keywords of `read_frame`."""

    header: bool | None = None
    skip: Annotated[int, Field(ge=0)] = 0
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    variable: str | None = None


def _format_keys(given: Any) -> set[str]:
    """The keys of `Format` that have a meaning for a file or an array."""
    from fuzzsweep.datasets.frames import options_of

    return options_of(given) if isinstance(given, Path) else set()


class Reading(Format):
    """How a table's file is read. Cases inherit these from their dataset."""

    label: Annotated[Any, AfterValidator(_label), replace(COLUMN_NAMES, in_lists=False)] = None
    drop: Annotated[
        list[Annotated[Any, AfterValidator(_column), COLUMN_NAMES]], BeforeValidator(listed)
    ] = []
    ignore: OneOrMore[Annotated[Any, AfterValidator(_ignored), COLUMN_NAMES]] = []

    def _format(self) -> dict[str, Any]:
        return self.model_dump(include=set(Format.model_fields), exclude_defaults=True)

    def reader(self, given: Any, shared: Collection[tuple[str, Any]] = ()) -> Read:
        """A function that reads a file, an array or a DataFrame.

        A setting that has no meaning for it is refused, unless it is `shared` with other tables.
        """
        format = {}
        for key, value in self._format().items():
            if key in _format_keys(given):
                format[key] = value
            elif (key, value) not in shared:
                what = given.name if isinstance(given, Path) else "an array or a DataFrame"
                raise SettingError(f"{key!r} has no meaning for {what}.", key)
        if isinstance(given, Path):
            return partial(from_file, given, self.label, tuple(self.drop), **format)
        from fuzzsweep.datasets.frames import as_frame

        with reading("`data`", "a table"):
            frame = given if hasattr(given, "iloc") and given.ndim == 2 else as_frame(given)
        columns = tuple(_plain(column) for _, column in frame.items())
        names = [name if isinstance(name, int) else str(name) for name in frame.columns.tolist()]
        return partial(from_columns, columns, names, self.label, tuple(self.drop))


def _either(path: Any, data: Any) -> Any:
    if (path is None) == (data is None):
        raise SettingError("A table needs either a `path` or, in Python, `data`.")
    return path if data is None else data


class TableSource(SourceSettings, Reading):
    data: FileOrArray = None


class TableCase(CaseSettings, Reading):
    source: Annotated[list[TableSource], none_or_more] = []  # type: ignore[assignment]


Files = Annotated[Any, AfterValidator(find_tables), replace(FILE_NAMES, in_lists=False)]


class Table(TableCase, Dataset):
    shorthand = None
    summary = "Your own tables: CSV, Excel, ARFF, MAT, NPY, Parquet, arrays or DataFrames"
    default_features = "none"

    path: Files = None
    data: Files = None
    truth: Files = None
    scale: Scale = "none"
    cases: OneOrMore[TableCase] | None = None  # type: ignore[assignment]

    @cached_property
    def _tables(self) -> dict[str, tuple[Found, list[Found]]]:
        """By the name of its case, each table and its labels."""
        return tables_with_labels(_either(self.path, self.data), self.truth or [], self.name)

    def _shared_format(self) -> list[tuple[str, Any]]:
        """The dataset's settings of the format that at least one of its tables can use."""
        return [
            (key, value)
            for key, value in self._format().items()
            if any(key in _format_keys(table.given) for table, _ in self._tables.values())
        ]

    def available(self, seed: int) -> dict[str, Callable[[Any], Recipe]]:
        shared = self._shared_format()
        return {name: partial(self._recipe, *found, shared) for name, found in self._tables.items()}

    def _recipe(
        self, table: Found, labels: list[Found], shared: list[tuple[str, Any]], case: TableCase
    ) -> Recipe:
        if case.label is None and not labels:
            if self.truth is not None:
                raise SettingError(f"The table {table} has no labels among `truth`.", "truth")
            if case.ignore and not case.source:
                message = "'ignore' is about labels, and there is no `label` or `truth`."
                raise SettingError(message, "ignore")
        truth = tuple(_as_truth(each.given) for each in labels)
        read = case.reader(table.given, shared)
        alone = len(self._tables) == 1 and table.outright and not case.source
        return partial(table_case, read, self.scale, truth, tuple(case.ignore), alone=alone)

    def sources_of(self, case: "Table", seed: int) -> tuple[Recipe, ...]:
        """A source inherits the settings of its case, which may differ from the dataset's."""
        return Dataset.sources_of(case, case, seed)

    def source_recipe(self, source: TableSource, seed: int) -> Recipe:
        inherited: dict[str, Any] = {"drop": self.drop, "ignore": self.ignore}
        if not isinstance(self.label, np.ndarray):
            inherited["label"] = self.label
        own = {key: getattr(source, key) for key in source.model_fields_set}
        source = TableSource.model_construct(**inherited | own)
        read = source.reader(_either(source.path, source.data))
        target = self.reader(self._tables[self.name][0].given, self._shared_format())
        truth = () if source.truth is None else (_as_truth(source.truth),)
        return partial(source_case, read, target, self.scale, truth, tuple(source.ignore))
