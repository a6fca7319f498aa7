"""Tables as CSV and as Markdown. A user's text stays text in both."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from fuzzsweep.pipeline.report.table import Column, Table
from fuzzsweep.pipeline.report.wording import sentences

BYTE_ORDER_MARK = "\ufeff"  # without which Excel garbles accents
_KEYS = ["metric", "family", "dataset", "noise", "level"]


def inert(text: str) -> str:
    """With an apostrophe before what a spreadsheet would take for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _fields(table: Table) -> list[tuple[str, list[str]]]:
    """The headings and cells of a table's CSV columns."""
    count = len(table.body)
    fields = [(name, [inert(value)] * count) for name, value in table.tags.items()]
    for column in table.columns:
        texts = column.texts[:count]
        fields.append((column.heading, texts if column.is_numeric else list(map(inert, texts))))
        if column.spreads:
            fields.append((f"{column.heading} sd", column.spreads[:count]))
    if table.tags:  # what is a tag of one table may be a column of the next
        fields.sort(key=lambda field: _KEYS.index(field[0]) if field[0] in _KEYS else len(_KEYS))
    return fields


def as_csv(tables: Sequence[Table]) -> str:
    """Tables with the same columns, one below the other, for a spreadsheet to compute with.

    So a deviation has a column of its own, a missing number is empty, and rows of means are left
    out. The caution is a column, so that it survives sorting and filtering.
    """
    text = io.StringIO()
    text.write(BYTE_ORDER_MARK)
    writer, has_note = csv.writer(text), any(table.caution for table in tables)
    for table in tables:
        fields = _fields(table)
        if has_note:
            fields.append(("note", [inert(table.caution)] * len(table.body)))
        if table is tables[0]:
            writer.writerow(inert(heading) for heading, _ in fields)
        writer.writerows(zip(*(cells for _, cells in fields), strict=True))
    return text.getvalue()


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _cell(column: Column, row: int) -> str:
    text, spread = column.parts(row)
    text = f"**{text}**" if row in column.best else _plain(text)
    return text + (r"\*" if row in column.starred else "") + (f" ± {spread}" if spread else "")


def markdown_opening(table: Table) -> str:
    """All but the rows."""
    caption = sentences(f"**{_plain(table.title)}.**", _plain(table.legend), _plain(table.caution))
    headings = (c.heading + (" (unranked)" if c.unranked else "") for c in table.columns)
    rules = ("--:" if column.is_numeric else ":--" for column in table.columns)
    return f"{caption}\n\n{_line(map(_plain, headings))}{_line(rules)}"


def as_markdown(table: Table) -> str:
    rows = (_line(_cell(column, row) for column in table.columns) for row in range(len(table)))
    return markdown_opening(table) + "".join(rows)
