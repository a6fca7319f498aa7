"""A table as LaTeX that pdflatex compiles with booktabs alone, whatever the names in it.

Nothing is scaled. A table that is too wide is set in 8 points, then with its words wrapped and
each deviation below its mean, then across a journal's page, and only then split, with the
reference repeated in every part. pandas' `to_latex` does none of this.
"""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from fuzzsweep.pipeline.report.table import Column, Table, upper_headings
from fuzzsweep.pipeline.report.wording import sentences

_LINE, _COLUMN = 345, 229  # points: the `article` class's text in one column, and in two
_PAGE = 468  # points: a page within margins of an inch
_GAP = 6  # points between columns
_PAGE_LINES = 36
_HEADING, _TEXT = 10, 24  # the characters of a wrapped line
_EMS = {  # of Computer Modern's characters, rounded up; any other counts as a wide capital
    **dict.fromkeys("0123456789abcdeghknopqrsuvxyz_/*–", 0.52),
    **dict.fromkeys(" .,:;'!-()[]fijltI", 0.36),
}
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
    "…": r"\dots{}",
    "“": "``",
    "”": "''",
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
    """`pandas` escapes only ten characters, and pdflatex stops at most of Unicode."""
    characters = unicodedata.normalize("NFC", " ".join(text.split()))
    pieces = re.split(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)", characters)  # TeX would join them
    return "{}".join("".join(map(_character, piece)) for piece in pieces)


def _ems(text: str) -> float:
    glyphs = re.sub(r"[^\0-\u024f–]", "(U+0000)", text)
    return sum(_EMS.get(glyph, 0.8) for glyph in glyphs)


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + " \\\\\n"


def _stack(lines: Sequence[str], anchor: str, side: str) -> str:
    """Several lines in one cell."""
    if len(lines) < 2:
        return "".join(lines)
    joined = r" \\ ".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{joined}\end{{tabular}}"


class Style(NamedTuple):
    size: int  # in points
    em: float  # of that size's letters, which are wider than the size suggests
    is_tight: bool = False  # words are wrapped, and a deviation stands below its mean

    def lines(self, text: str, most: int) -> list[str]:
        return textwrap.wrap(text, most) if self.is_tight else [text]

    def text(self, text: str) -> str:
        """A cell of words."""
        return _stack([escape(line) for line in self.lines(text, _TEXT)], "t", "l")

    def cell(self, column: Column, row: int) -> str:
        text, spread = column.parts(row)
        if not column.is_numeric:
            return self.text(text)
        text = text.replace("-", "$-$").replace("–", "--")
        text = rf"\textbf{{{text}}}" if row in column.best else text
        text += "$^{*}$" if row in column.starred else ""
        if spread and self.is_tight:
            return _stack([text, rf"$\pm${spread}"], "t", "r")
        return rf"{text} $\pm$ {spread}" if spread else text

    def width(self, column: Column) -> float:
        if column.is_numeric:
            value = _ems(max(column.texts, key=len, default="")) * (1.12 if column.best else 1)
            value += 0.5 if column.starred else 0
            spread = _ems("±" + max(column.spreads, key=len)) if column.spreads else 0
            body = max(value, spread) if self.is_tight else value + spread + 0.7 * bool(spread)
        else:
            longest = sorted(set(column.texts), key=len)[-50:]
            body = max((_ems(e) for text in longest for e in self.lines(text, _TEXT)), default=0)
        return _GAP + self.em * max(body, *map(_ems, self.lines(column.name, _HEADING)), 0)

    def upper_lines(self, text: str, span: int) -> list[str]:
        return self.lines(text, max(_HEADING, 7 * span))

    def span(self, columns: Sequence[Column]) -> float:
        """The width of these columns, under their upper headings."""
        total = 0.0
        for text, members in groupby(columns, lambda column: column.upper_heading):
            widths = [self.width(column) for column in members]
            above = max(map(_ems, self.upper_lines(text, len(widths))), default=0)
            total += max(sum(widths), _GAP + self.em * above)
        return total


_STYLES = Style(9, 9.25), Style(8, 8.5), Style(8, 8.5, is_tight=True)


def _bands(table: Table, style: Style) -> list[list[int]]:
    """The columns of each part. Those under one upper heading stay together if they can."""
    columns = table.columns
    if style.span(columns) <= _PAGE:
        return [list(range(len(columns)))]
    repeated = [i for i, column in enumerate(columns) if table.is_repeated(column)]
    others = [i for i in range(len(columns)) if i not in repeated]

    def fits(positions: list[int]) -> bool:
        return style.span([columns[i] for i in sorted(repeated + positions)]) <= _PAGE

    parts: list[list[int]] = [[]]
    for _, members in groupby(others, lambda i: columns[i].upper_heading or i):
        group = list(members)
        for some in [group] if fits(group) else [[i] for i in group]:
            if parts[-1] and not fits(parts[-1] + some):
                parts.append([])
            parts[-1] += some
    return [sorted(repeated + part) for part in parts]


class Band(NamedTuple):
    """Some columns of a table, and what comes before and after their rows."""

    columns: list[int]
    opening: str  # with the whole caption
    reopening: str  # on any later page
    closing: str


class Layout(NamedTuple):
    style: Style
    bands: list[Band]
    page_rows: int


def _heading(columns: Sequence[Column], style: Style) -> Iterator[str]:
    spans, rules, end = [], [], 0
    for text, span in upper_headings(columns):
        lines = [escape(line) for line in style.upper_lines(text, span)]
        spans.append(rf"\multicolumn{{{span}}}{{c}}{{{_stack(lines, 'b', 'c')}}}")
        rules += [rf"\cmidrule(lr){{{end + 1}-{end + span}}}"] if text else []
        end += span
    if spans:
        yield _line(spans) + " ".join(rules) + "\n"
    yield _line(
        _stack([escape(line) for line in style.lines(c.name, _HEADING)], "b", _side(c))
        for c in columns
    )


def _side(column: Column) -> str:
    return "r" if column.is_numeric else "l"


def _band(table: Table, positions: list[int], style: Style, label: str) -> Band:
    columns = [table.columns[i] for i in positions]
    kind = "table*" if style.span(columns) > _COLUMN else "table"
    top = (
        rf"\smallskip\fontsize{{{style.size}}}{{{style.size + 2}}}\selectfont"
        rf"\setlength{{\tabcolsep}}{{{_GAP // 2}pt}}" + "\n"
        "\\makebox[\\linewidth]{%\n"  # so that a table wider than the text is still centred
        rf"\begin{{tabular}}{{{''.join(map(_side, columns))}}}" + "\n\\toprule\n"
        f"{''.join(_heading(columns, style))}\\midrule\n"
    )

    def opening(caption: str, label: str = "") -> str:
        return f"\\begin{{{kind}}}\n\\centering\n\\caption{{{escape(caption)}}}{label}\n{top}"

    continued = opening(sentences(f"{table.title}, continued.", table.caution))
    whole = opening(sentences(f"{table.title}.", table.legend, table.caution), label)
    closing = f"\\bottomrule\n\\end{{tabular}}}}\n\\end{{{kind}}}\n"
    return Band(positions, whole if label else continued, continued, closing)


def layout(table: Table, stem: str) -> Layout:
    """How the table is set. The page follows this too, when it exports."""
    style = next((each for each in _STYLES if each.span(table.columns) <= _LINE), _STYLES[-1])
    label = rf"\label{{tab:{stem}}}"
    parts = _bands(table, style)
    bands = [_band(table, part, style, "" if i else label) for i, part in enumerate(parts)]
    texts = (max(c.texts, key=len, default="") for c in table.columns)
    lines = max(len(style.lines(text, _TEXT)) for text in texts)
    is_stacked = style.is_tight and any(column.spreads for column in table.columns)
    return Layout(style, bands, max(1, _PAGE_LINES // max(lines, 2 if is_stacked else 1)))


def as_latex(table: Table, stem: str) -> str:
    """One float, or one for each page and part."""
    style, bands, page_rows = layout(table, stem)
    floats = []
    for band in bands:
        for start in range(0, len(table) or 1, page_rows):
            rows = (
                ("\\midrule\n" if row == len(table.body) else "")
                + _line(style.cell(table.columns[i], row) for i in band.columns)
                for row in range(start, min(start + page_rows, len(table)))
            )
            floats.append("".join([band.reopening if start else band.opening, *rows, band.closing]))
    # LaTeX can hold back only so many floats.
    return "% Needs booktabs.\n" + ("\\clearpage\n" if len(floats) > 8 else "").join(floats)
