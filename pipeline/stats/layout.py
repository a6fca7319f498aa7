"""Finds the alternatives and criteria in a table that was made elsewhere, wide or long."""

import math
import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.files.numbers import convert, find_decimal, plainly
from fuzzsweep.pipeline.stats.printed import bare, is_gap, is_spread, marked_direction, read_cell

# The names that the manual gives a meaning. Any other column is told by what it holds.
_ALTERNATIVES = ("algorithm", "method", "alternative", "model")
_VALUES = ("value", "score", "mean", "result")
_KEYS = "criterion metric dataset case image noise level fold draw trial seed run".split()  # noqa: SIM905
_SPREAD = re.compile(r"(?i)(.*[\W_])?(std|sd)([\W_]*dev\w*)?\W*|±")
_P_VALUE = re.compile(r"(?i)(?<![a-z])p[\W_]{0,3}val(ues?)?(?![a-z]|\s*[<=≤])")  # but no remark
_TALLY = re.compile(r"\d+(\s*[/|:–-]\s*\d+){1,2}")


class Layout(NamedTuple):
    numbers: pd.DataFrame  # (criteria, alternatives)
    names: list[str]  # of rows and columns, in the order of the file
    remarks: list[str]


def _text(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    return " ".join(str(cell).split()).removesuffix(".0" if isinstance(cell, float) else "")


def _called(columns: Collection[str], names: Collection[str]) -> list[str]:
    return [column for column in columns if column.lower() in names]


def _has_numbers(column: pd.Series) -> bool:
    """Or what was meant as one, such as $5 or 3 kg: that is refused, and not passed over."""
    return any(
        not isinstance(cell, str) or re.match(r"\W*\d", cell) or read_cell(cell)
        for cell in column.dropna().unique()
    )


def _is_numbering(column: pd.Series) -> bool:
    """Whether its distinct values are 0, 1, 2... or 1, 2, 3..."""
    if column.dtype.kind not in "iuf":
        return False
    distinct = np.unique(column)
    return bool(len(distinct) > 1 and distinct[0] in (0, 1) and (np.diff(distinct) == 1).all())


def _numbers(cells: pd.DataFrame, decimal: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The number and the unit in each cell. "91%" is 0.91, and a dash is a gap."""
    numbers, units = np.full(cells.shape, np.nan), np.full(cells.shape, None)
    written = {}

    def not_a_number(i: int, j: int) -> ValueError:
        return ValueError(
            f"Row {cells.index[i]} has {str(cells.iat[i, j])!r} under {cells.columns[j]!r}, not a "
            "finite number. Correct it, or leave out its row or column with --drop."
        )

    for (i, j), cell in np.ndenumerate(cells.to_numpy(object)):
        if isinstance(cell, str) and (printed := read_cell(cell)):
            written[i, j] = printed
        elif isinstance(cell, int | float) and math.isfinite(cell):
            numbers[i, j], units[i, j] = cell, ""
        elif not (pd.isna(cell) or is_gap(str(cell))):
            raise not_a_number(i, j)
    if written:
        texts = pa.array([each.number for each in written.values()])
        rows = cells.index[[i for i, _ in written]].to_numpy()
        values = convert(texts, decimal or find_decimal([texts], rows, semicolons=False))
        for (place, (_, unit)), value in zip(written.items(), values, strict=True):
            if isinstance(value, str) or not math.isfinite(value):
                raise not_a_number(*place)
            numbers[place], units[place] = (value / 100, "") if unit == "%" else (value, unit)
    return (
        pd.DataFrame(numbers, cells.index, cells.columns),
        pd.DataFrame(units, cells.index, cells.columns, object),
    )


def _alternatives(frame: pd.DataFrame, by: str | None) -> str:
    """The name of the column that names them."""
    if by is not None:
        if by not in frame.columns:
            raise ValueError(unknown("column", by, frame.columns))
        return by
    by = next(iter(_called(frame.columns, _ALTERNATIVES)), str(frame.columns[0]))
    if frame[by].dtype.kind == "f" and (frame[by] % 1 > 0).any():
        raise ValueError(
            f"The column {by!r} should name the alternatives, but holds fractions. "
            "Add their names, or choose their column with --by."
        )
    texts = [name for name in frame.columns if not _has_numbers(frame[name])]
    texts = [name for name in texts if frame[name].nunique() > 1]
    if by.lower() in _ALTERNATIVES or not (texts and _is_numbering(frame[by])):
        return by
    if len(texts) > 1:
        raise ValueError(
            f"The column {by!r} only numbers rows or repeats. Choose the column of the "
            f"alternatives with --by: {', '.join(texts)}."
        )
    return str(texts[0])


def _is_tally(cells: list[str], most: int) -> bool:
    """Whether cells such as 3/1/0 or 3/4 all count the same cases: wins, ties and losses."""
    if not all(_TALLY.fullmatch(cell) for cell in cells):
        return False
    counts = [[int(n) for n in re.findall(r"\d+", cell)] for cell in cells]
    totals = {sum(each) for each in counts}, {each[-1] for each in counts if len(each) == 2}
    return any(len(total) == 1 and max(total) <= most for total in totals)


def _without_notes(
    frame: pd.DataFrame, by: str, keep: Collection[str]
) -> tuple[pd.DataFrame, list[str], dict[str, str]]:
    """Takes out the rows and columns that hold only tallies, spreads or marks of direction.

    Also returns their names, and the mark for the name of each row or column that has one.
    """
    cells = frame.drop(columns=by).select_dtypes(exclude="number")
    marks: dict[str, str] = {}

    def is_note(line: pd.Series, across: Any) -> bool:
        texts = {name: _text(cell) for name, cell in zip(across, line, strict=True)}
        texts = {name: text for name, text in texts.items() if text and not is_gap(text)}
        if texts and all(marked_direction(text) and not bare(text) for text in texts.values()):
            marks.update(texts)
            return True
        filled = list(texts.values())
        return bool(filled) and (all(map(is_spread, filled)) or _is_tally(filled, max(frame.shape)))

    rows = []
    if not frame[by][frame[by] != ""].duplicated().any():  # in a long table, a mark is a name
        lines = frame.drop(columns=by).iterrows() if cells.shape[1] else ()
        rows = [row for row, line in lines if is_note(line, line.index)]
        columns = [name for name in cells if is_note(cells[name], frame[by])]
    else:
        columns = [name for name in cells if cells[name].dropna().map(str).map(is_spread).all()]
    columns += [name for name in frame.columns[1:] if name != by and _SPREAD.fullmatch(name)]
    columns = [name for name in dict.fromkeys(columns) if name not in keep]
    names = [frame.at[row, by] or f"row {row}" for row in rows] + columns
    return frame.drop(index=rows, columns=columns), list(map(str, names)), marks


def _is_crossed(frame: pd.DataFrame, by: str, name: str) -> bool:
    """Whether the alternatives share a column's values, as they share folds but not scores."""
    return bool(1 < frame[name].nunique() == frame.groupby(by)[name].nunique().max())


def _roles(frame: pd.DataFrame, by: str, repeats: str | None) -> tuple[list[str], ...]:
    """The columns that name a criterion, those that hold values, and those left out."""
    others = [name for name in frame.columns if name != by]
    texts = [name for name in others if not _has_numbers(frame[name])]
    value = [name for name in _called(others, _VALUES) if name not in texts][:1]
    if not (frame[by].duplicated().any() or (value and _called(texts, _KEYS))):
        before = others[: list(frame.columns).index(by)]
        spare = texts + [name for name in before if _is_numbering(frame[name])]
        return [], [name for name in others if name not in spare], spare
    notes = _called(others, ["note"]) if value else []
    keys = [n for n in others if n in [*texts, repeats] or n.lower() in _KEYS]
    keys = [name for name in keys if name not in notes]
    numeric = [name for name in others if name not in keys + value + notes]
    crossed = [name for name in numeric if _is_crossed(frame, by, name)]
    for name in sorted(crossed, key=lambda name: not _is_numbering(frame[name])):
        tells_apart = (
            frame.duplicated([by, *keys, name]).sum() < frame.duplicated([by, *keys]).sum()
        )
        if tells_apart and (value or len(set(numeric) - set(keys)) > 1):
            keys.append(name)
    values = value or [name for name in numeric if name not in keys]
    keys = [name for name in others if name in keys]
    return keys, values, [name for name in others if name not in keys + values]


def _check_spelling(names: pd.DataFrame) -> None:
    """In a long table, "Iris" beside "iris" would silently be two criteria, with gaps in both."""
    for _, column in names.items():
        first = column.drop_duplicates()
        plain = first.map(plainly)
        if plain.duplicated().any():
            row = plain.duplicated().idxmax()
            other = (plain == plain[row]).idxmax()
            raise ValueError(
                f"Row {other} has {first[other]!r} and row {row} has {first[row]!r}: "
                "spell them alike, or tell them apart."
            )


def _names(frame: pd.DataFrame, by: str, keys: list[str], repeats: str | None) -> pd.DataFrame:
    """The alternative and the criterion of each row."""
    keys = sorted(keys, key=lambda name: name.lower() not in ("criterion", "metric"))
    names = frame[[by, *keys]].map(_text)
    if names.duplicated().any():  # papers print a dataset's name once, beside its first row
        names = names.mask(names == "").ffill().fillna("")
    if repeats:
        within = [name for name in names.columns if name != repeats]
        names[repeats] = (names.groupby(within).cumcount() + 1).astype(str)
    if names.duplicated().any():
        row = names.duplicated().idxmax()
        raise ValueError(
            f"Row {row} repeats {' / '.join(names.loc[row])!r}. Give each alternative one row, or "
            "in a long table one for each criterion, or name the column that tells repeats apart "
            "with --repeats."
        )
    return names


def _pivoted(cells: pd.DataFrame, names: pd.DataFrame, transpose: bool) -> pd.DataFrame:
    """(criteria, alternatives)."""
    by, *keys = names.columns
    if keys:
        columns = cells.set_axis(pd.MultiIndex.from_frame(names)).items()
        table = pd.concat({name: each.unstack(by)[names[by].unique()] for name, each in columns})
        table = table.droplevel(0) if _called(cells.columns, _VALUES) else table
    else:
        table = cells.set_axis(names[by]).T
    table = table.T if transpose else table
    if table.columns.nlevels > 1:
        table.columns = table.columns.map(" / ".join)
    return table


def _check_units(units: pd.DataFrame) -> None:
    for criterion, line in units.iterrows():
        if len(found := line.dropna().unique()) > 1:
            raise ValueError(
                f"The numbers of {criterion!r} end in {found[0]!r} and in {found[1]!r}, which may "
                "be different units. Write them all in one unit."
            )


def _without(frame: pd.DataFrame, drop: Collection[str]) -> pd.DataFrame:
    """Without the columns of these names, and the rows that have one of them in a cell."""
    for name in drop:
        if columns := [each for each in frame.columns if name in (each, bare(each))]:
            frame = frame.drop(columns=columns)
            continue
        texts = frame.map(_text)
        naming = texts.loc[:, (frame.dtypes != "float64").to_numpy()]
        if not (rows := (naming == name).any(axis="columns")).any():
            raise ValueError(unknown("row or column", name, [*frame.columns, *texts.iloc[:, 0]]))
        frame = frame[~rows]
    if frame.empty:
        raise ValueError("--drop leaves nothing to rank.")
    return frame.infer_objects()


def _p_values(frame: pd.DataFrame, by: str) -> list[str]:
    """The names of the rows and columns that say that they hold p-values."""
    naming = frame if frame[by].duplicated().any() else frame[[by]]  # long, or wide
    cells = pd.unique(naming.select_dtypes(exclude="number").to_numpy().ravel())
    names = map(_text, [*frame.columns.drop(by), *cells])
    return [name for name in names if _P_VALUE.search(name)]


def read_layout(
    frame: pd.DataFrame,
    *,
    by: str | None,
    transpose: bool,
    repeats: str | None,
    drop: Collection[str],
    keep: Collection[str],
    decimal: str | None,
) -> Layout:
    """Arrange a table from `read_frame` as criteria and alternatives.

    The arguments are the options of `fuzzsweep rank`. A table is long if it names an alternative
    in several rows. Its values are then under "value" or the like, or else in all columns of
    numbers that are not needed to tell its rows apart. The other columns name the criterion.
    """
    frame = frame.set_axis([_text(name) for name in frame.columns], axis="columns")
    if "" in frame.columns[1:] or frame.columns.has_duplicates:
        raise ValueError("Each column after the first needs a name of its own.")
    frame = _without(frame, drop)
    by = _alternatives(frame, by)
    if by and "" in frame.columns and _has_numbers(frame[""]):  # a saved index
        frame = frame.drop(columns="")
    frame[by] = frame[by].map(_text)
    tests = [name for name in _p_values(frame, by) if name not in keep]
    frame, notes, marks = _without_notes(_without(frame, tests), by, keep)
    notes += tests
    if (is_nameless := frame[by] == "").any():
        row = is_nameless.idxmax()
        raise ValueError(f"Row {row} names no alternative under {by!r} (NA and null are gaps).")
    if repeats is not None and repeats not in frame.columns.drop(by):
        raise ValueError(unknown("column", repeats, frame.columns.drop(by)))
    keys, values, spare = _roles(frame, by, repeats)
    if repeats is not None and not keys:
        raise ValueError("--repeats is for long tables, but no alternative has several rows.")
    if repeats is None and frame.duplicated([by, *keys]).any():
        counters = [n for n in values + spare if frame[n].is_unique and _is_numbering(frame[n])]
        if counters and len(values + spare) > 1:  # the repeats are numbered straight through
            keys, values, spare = _roles(frame, by, repeats := counters[0])
    if not values:
        raise ValueError(f"No column beside {by!r} holds numbers to rank by.")
    names = _names(frame, by, keys, repeats)
    numbers, units = _numbers(frame[values], decimal)
    table = _pivoted(numbers, names, transpose)
    if keys and table.isna().any(axis=None):
        _check_spelling(names)
    if (units.fillna("") != "").any(axis=None):
        _check_units(_pivoted(units, names, transpose))
    spreads = [n for n in dict.fromkeys(names.to_numpy().ravel()) if _SPREAD.fullmatch(n)]
    for name in (name for name in spreads if name not in keep):
        if (rows := (table.index.to_frame() == name).any(axis="columns").to_numpy()).any():
            table = table[~rows]
            notes.append(name)
    marked = {name: f"{name} {mark}" for name, mark in marks.items()}
    order = [marked.get(name, name) for name in [*values, *pd.unique(names.to_numpy().ravel("F"))]]
    remarks = [f"Columns left out: {', '.join(spare)}."] if spare else []
    remarks += [f"Left out, as they hold no scores: {', '.join(notes)}."] if notes else []
    return Layout(table.rename(index=marked), order, remarks)
