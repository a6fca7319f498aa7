"""Splits delimited text and ARFF into cells of text, with a row for each row of the file."""

import csv
import io
import re
from itertools import islice, zip_longest
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fuzzsweep.datasets.files.limits import check_cells
from fuzzsweep.datasets.files.numbers import looks_numeric

Cells: TypeAlias = list[Any]  # columns of equal length, as Arrow arrays of strings

SAMPLE = 100  # rows, from which a table's form is judged
_SEPARATORS = "\t;|, "  # the later ones also occur within numbers and names
_RAGGED = 1 << 14  # characters, within which titles may make rows of other lengths


def _reader(lines: Any, separator: str, **dialect: Any) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)


def _has_number(row: list[str]) -> bool:
    """Also one that a paper has printed with its spread, a mark or LaTeX, as in 68.4 ± 7.1."""
    return looks_numeric(row[0]) or any(re.match(r"\W*\d|\\", cell) for cell in row[1:])


def find_separator(text: str) -> str:
    """The first that splits about as many rows as any other does into cells with a number.

    The sniffers of CleverCSV, DuckDB and `csv` cut decimal commas and printed numbers apart: see
    benchmarks/text_forms.py.
    """
    lines = list(islice(filter(str.strip, text[: 1 << 20].split("\n", 10 * SAMPLE)), SAMPLE))
    first, *rest = lines or [""]
    if any("," in row for row in rest) and all(map(looks_numeric, rest)) and "," not in first:
        raise ValueError("it may be two columns, or one with decimal commas; set `separator`")
    if not set(_SEPARATORS) & set("".join(line.strip() for line in lines[len(lines) // 2 :])):
        return "\t"  # one column, whose name or title may have spaces
    starts = [line[:1000] for line in lines]
    split = {s: [row for row in _reader(starts, s) if len(row) > 1] for s in _SEPARATORS}
    rows = {s: sum(map(_has_number, split[s])) for s in split}
    if not any(rows.values()) or 2 * max(rows.values()) < len(lines) // 2:
        rows = {s: len(split[s]) for s in _SEPARATORS}
    return next(s for s in _SEPARATORS if 2 * rows[s] >= max(rows.values()))


def has_phrases(text: str) -> bool:
    """Whether rows have unquoted words, as "Iris setosa" has, and no row name before them."""
    lines = list(filter(str.strip, text[: 1 << 20].split("\n")[1:SAMPLE]))
    rows = [line.split() for line in lines if '"' not in line]
    has_words = not all(looks_numeric(cell) for row in rows for cell in row)
    return has_words and len({row[0] for row in rows}) < len(rows)


def with_corner(text: str, separator: str, skip: int) -> str:
    """The text with a blank cell above the row names, if R's `write.table` has left that out."""
    lines = text[: 1 << 20].split("\n", skip + SAMPLE)[:-1]
    names, *rows = list(_reader(lines[skip:], separator)) or [[]]
    rows = [row for row in rows if any(row)]
    if not (rows and names and all(names) and all(len(row) == len(names) + 1 for row in rows)):
        return text
    labels = [row[0] for row in rows]
    quoted = all(line.startswith('"') for line in lines[skip : skip + 2])
    counting = labels == [str(i + 1) for i in range(len(rows))]
    named = quoted or (len(names) > 1 and (counting or not any(map(looks_numeric, labels))))
    is_header = quoted or not any(map(looks_numeric, names))
    has_data = any(map(looks_numeric, rows[0][1:]))  # or else that is the header, under a title
    if not (named and is_header and has_data and len(set(labels)) == len(labels)):
        return text
    start = sum(len(line) + 1 for line in lines[:skip])
    return f'{text[:start]}""{separator}{text[start:]}'


def as_columns(rows: list[list[str]]) -> Cells:
    check_cells(len(rows) * max(map(len, rows), default=0))
    return [pa.array(column, pa.string()) for column in zip_longest(*rows, fillvalue="")]


def _by_csv(text: str, separator: str, quote: str, escape: str | None) -> Cells:
    rows: list[list[str]] = []
    lines = io.StringIO(re.sub(rf"{quote} +(?={re.escape(separator)}|\n)", quote, text))
    try:
        rows.extend(_reader(lines, separator, quotechar=quote, escapechar=escape, strict=True))
    except csv.Error as error:
        message = f"a quotation mark in row {len(rows) + 1} is unmatched ({error})"
        raise ValueError(message) from error
    return as_columns(rows)


def _by_arrow(text: str, separator: str, quote: str, width: int) -> Cells | None:
    """Ten times as fast as `csv`; but None unless every line is one plain row of this width."""
    if quote in text and (f"{separator} {quote}" in text or text.count(quote) % 2):
        return None
    content = text.encode()
    count = int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
    if separator == " " and quote not in text:
        content = b"\n".join(b" ".join(line.split()) for line in content.split(b"\n"))
    check_cells(count * width)
    types = dict.fromkeys(map(str, range(width)), pa.string())
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=quote, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return list(table.columns) if len(table) == count else None


def split(text: str, separator: str, quote: str = '"', escape: str | None = None) -> Cells:
    """Rows may differ in length. Beyond the first few, they mostly do not, and go to Arrow."""
    text = text if text.endswith("\n") else text + "\n"
    cut = text.find("\n", _RAGGED) + 1
    if cut and text.count(quote, 0, cut) % 2 == 0 and not (escape and escape in text):
        head = _by_csv(text[:cut], separator, quote, escape)
        if rest := _by_arrow(text[cut:], separator, quote, len(head)):
            return [pa.concat_arrays([a, *b.chunks]) for a, b in zip(head, rest, strict=True)]
    return _by_csv(text, separator, quote, escape)


def split_arff(text: str) -> tuple[list[str], Cells]:
    """The attributes' names, and cells in which all but the data is left empty."""
    if not (data := re.search(r"(?im)^[ \t]*@data\b", text)):
        raise ValueError("it has no line @data")
    head, body = text[: data.start()], text[data.end() :]
    if "%" in body:  # a comment, unless it is quoted or ends a value
        body = re.sub(r"""('(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*")|(?<!\S)%.*""", r"\1", body)
    if re.match(r"\s*{", body):
        raise ValueError("it is sparse ARFF; save it in full")
    names = re.findall(r"""(?im)^[ \t]*@attribute\s+(?:'(.+?)'|"(.+?)"|([^\s{]+))""", head)
    quote = "'" if "'" in body and re.search(r"[,\s]'", body) else '"'
    body = "\n" * head.count("\n") + body
    return ["".join(name) for name in names], split(body, "," if "," in body else " ", quote, "\\")
