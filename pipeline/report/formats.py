"""A table as CSV and as Markdown. A user's text stays text in both."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import replace

from fuzzsweep.pipeline.report.document import Cell, Table, sentences

BYTE_ORDER_MARK = "\ufeff"  # without which Excel garbles ± and accents


def shortened(table: Table, most: int) -> Table:
    if len(table.rows) <= most:
        return table
    remark = f"These are the first {most:,} of {len(table.rows):,} rows; the CSV file has all."
    return replace(table, rows=table.rows[:most], legend=sentences(table.legend, remark))


def _headings(table: Table) -> list[str]:
    return [sentences(column.group, column.name) for column in table.columns]


def inert(text: str) -> str:
    """With an apostrophe before what a spreadsheet would take for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_csv(table: Table) -> str:
    """The caution is a column, so that it survives sorting and filtering."""
    text = io.StringIO()
    text.write(BYTE_ORDER_MARK)
    writer, note = csv.writer(text), [inert(table.caution)] if table.caution else []
    writer.writerow([*map(inert, _headings(table)), *["note"] * len(note)])
    writer.writerows(
        [inert(cell.text) if cell.value is None else cell.text for cell in row] + note
        for row in (*table.rows, *table.footer)
    )
    return text.getvalue()


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))


def _markdown_cell(cell: Cell) -> str:
    text = _plain(cell.text) if cell.value is None else cell.text
    return (f"**{text}**" if cell.best else text) + r"\*" * cell.marked


def as_markdown(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    lines = [
        sentences(f"**{_plain(table.title)}.**", _plain(table.legend), _plain(table.caution)),
        "",
        line(map(_plain, _headings(table))),
        line("--:" if numeric else ":--" for numeric in table.numeric),
        *(line(map(_markdown_cell, row)) for row in (*table.rows, *table.footer)),
    ]
    return "\n".join(lines) + "\n"
