"""A table as LaTeX that pdflatex compiles with booktabs alone, whatever the names in it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from fuzzsweep.pipeline.report.document import Cell, Row, Table, sentences

_PAGE_ROWS = 40
_LINE_CHARACTERS = 75  # a wider table is scaled to the line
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


def _float(table: Table, caption: str, rows: Sequence[Row], footer: Sequence[Row]) -> str:
    width = sum(
        2 + max(len(text) for text in (column.name, *(row[i].text for row in (*rows, *footer))))
        for i, column in enumerate(table.columns)
    )
    lines = [
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in table.numeric)}}}",
        r"\toprule",
        *_heading(table),
        *(
            line
            for part in (rows, footer)
            if part
            for line in (r"\midrule", *(_line(map(_cell, row)) for row in part))
        ),
        r"\bottomrule",
        r"\end{tabular}%",
    ]
    if width > _LINE_CHARACTERS:
        without_graphicx = r"\providecommand{\resizebox}[3]{#3}%"
        lines = [without_graphicx, r"\resizebox{\linewidth}{!}{%", *lines, "}"]
    return "\n".join([r"\begin{table}", r"\centering\small", caption, *lines, r"\end{table}", ""])


def as_latex(table: Table, label: str) -> str:
    """A long table becomes several, of a page each."""
    starts = range(0, max(1, len(table.rows)), _PAGE_ROWS)
    full = escape(sentences(f"{table.title}.", table.legend, table.caution))
    continued = escape(sentences(f"{table.title}, continued.", table.caution))
    floats = [
        _float(
            table,
            rf"\caption{{{continued}}}" if start else rf"\caption{{{full}}}\label{{tab:{label}}}",
            table.rows[start : start + _PAGE_ROWS],
            table.footer if start == starts[-1] else (),
        )
        for start in starts
    ]
    return "% Needs booktabs; with graphicx, a wide table fits the line.\n" + "\\clearpage\n".join(
        floats
    )
