"""A table as LaTeX that pdflatex compiles with booktabs alone, whatever the names in it."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, product

from fuzzsweep.pipeline.report.document import Cell, Table, sentences

_PAGE_ROWS = 40
_LINE_CHARACTERS = 75  # a wider table is scaled to the line
_LEGIBLE_CHARACTERS = 140
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_SYMBOLS = {
    **{c: f"\\{c}" for c in "&%$#_{}"},
    **{c: f"{{{c}}}" for c in "[]*`"},  # which would join the command or character before
    **{chr(0x3B1 + i): rf"$\{name}$" for i, name in enumerate(_GREEK.split()) if name != "o"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
    **{c: c for c in "ßøØæÆœŒłŁ"},
}
# Grave, acute, circumflex, tilde, macron, breve, dot, diaeresis, ring, double acute, caron, cedilla
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def _character(character: str) -> str:
    if character in _SYMBOLS or " " <= character <= "~":
        return _SYMBOLS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"(U+{ord(character):04X})"  # pdflatex has no glyph for it, and would stop


def escape(text: str) -> str:
    characters = unicodedata.normalize("NFC", " ".join(text.split()))
    return "-{}-".join("".join(map(_character, part)) for part in characters.split("--"))


def _cell(cell: Cell) -> str:
    text = escape(cell.text if cell.value is None else re.sub(r"-(?=\d)", "−", cell.text))
    return (rf"\textbf{{{text}}}" if cell.best else text) + "$^{*}$" * cell.marked


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _heading(table: Table) -> Iterator[str]:
    if any(column.group for column in table.columns):
        spans, rules, end = [], [], 0
        for group, members in groupby(column.group for column in table.columns):
            start, end = end + 1, end + len(list(members))
            spans.append(rf"\multicolumn{{{end - start + 1}}}{{c}}{{{escape(group)}}}")
            rules += [rf"\cmidrule(lr){{{start}-{end}}}"] if group else []
        yield from (_line(spans), " ".join(rules))
    yield _line(escape(column.name) for column in table.columns)


def _widths(table: Table) -> list[int]:
    """In characters."""
    return [
        2 + max(len(column.name), *(len(row[i].text) for row in (*table.rows, *table.footer)), 0)
        for i, column in enumerate(table.columns)
    ]


def _bands(table: Table) -> list[list[int]]:
    """The columns of each part of a table that would be illegible in one. Groups stay whole."""
    widths, names = _widths(table), list(range(table.names))
    rest = range(table.names, len(widths))
    groups = [list(group) for _, group in groupby(rest, lambda i: table.columns[i].group or i)]
    room = max(_LEGIBLE_CHARACTERS - sum(widths[: table.names]), _LINE_CHARACTERS)
    count = math.ceil(sum(widths[table.names :]) / room) if names else 1
    size = math.ceil(len(groups) / max(count, 1)) or 1
    return [names + list(chain(*groups[i : i + size])) for i in range(0, len(groups) or 1, size)]


def _parts(table: Table) -> Iterator[Table]:
    """Each fits a page."""
    starts = range(0, max(1, len(table.rows)), _PAGE_ROWS)
    for band, start in product(_bands(table), starts):
        rows = table.rows[start : start + _PAGE_ROWS]
        yield replace(
            table,
            columns=[table.columns[i] for i in band],
            rows=[[row[i] for i in band] for row in rows],
            footer=[[row[i] for i in band] for row in table.footer if start == starts[-1]],
        )


def _float(table: Table, caption: str) -> str:
    lines = [
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in table.numeric)}}}",
        r"\toprule",
        *_heading(table),
    ]
    for rows in filter(None, (table.rows, table.footer)):
        lines += [r"\midrule", *(_line(map(_cell, row)) for row in rows)]
    lines += [r"\bottomrule", r"\end{tabular}%"]
    if sum(_widths(table)) > _LINE_CHARACTERS:
        without_graphicx = r"\providecommand{\resizebox}[3]{#3}%"
        lines = [without_graphicx, r"\resizebox{\linewidth}{!}{%", *lines, "}"]
    opening = [r"\begin{table}", r"\centering\small", caption, r"\smallskip"]
    return "\n".join([*opening, *lines, r"\end{table}", ""])


def as_latex(table: Table, label: str) -> str:
    """A long or very wide table becomes several, of a page each."""
    full = escape(sentences(f"{table.title}.", table.legend, table.caution))
    continued = escape(sentences(f"{table.title}, continued.", table.caution))
    first, *others = _parts(table)
    floats = [
        _float(first, rf"\caption{{{full}}}\label{{tab:{label}}}"),
        *(_float(part, rf"\caption{{{continued}}}") for part in others),
    ]
    remark = "% Needs booktabs; with graphicx, a wide table fits the line.\n"
    # LaTeX can hold back only so many floats.
    return remark + ("\\clearpage\n" if len(table.rows) > _PAGE_ROWS else "").join(floats)
