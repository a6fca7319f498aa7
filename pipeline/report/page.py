"""The report as one HTML file that needs nothing else, and its opening for a notebook."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from fuzzsweep.pipeline.report.contents import Contents
from fuzzsweep.pipeline.report.document import Gallery, Plot, Section, blocks_of, data_url
from fuzzsweep.pipeline.report.formats import markdown_opening
from fuzzsweep.pipeline.report.latex import Style, layout
from fuzzsweep.pipeline.report.table import Column, Table, upper_headings
from fuzzsweep.pipeline.report.wording import counted

if TYPE_CHECKING:
    from fuzzsweep.pipeline.report.canvas import Rendered

_FIRST_ROWS = 15


def _first_rows(table: Table) -> range:
    """Those shown until the reader asks for more. It is not worth a click to hide a few."""
    most = 60 if table.is_for_papers and not table.scenes else 25
    return table.body[:_FIRST_ROWS] if len(table.body) > most else table.body


def _column_data(table: Table, column: Column, style: Style) -> dict[str, Any]:
    data = {
        "name": column.name,
        "heading": column.heading,
        "upper": column.upper_heading,
        "isRepeated": table.is_repeated(column),
        "unranked": bool(column.unranked),
        "best": sorted(column.best),
        "starred": sorted(column.starred),
    }
    if column.is_numeric:
        return data | {"numbers": " ".join(column.texts), "spreads": " ".join(column.spreads)}
    typeset = ((text, style.text(text)) for text in dict.fromkeys(column.texts))
    return data | {"texts": column.texts, "latex": [pair for pair in typeset if len(set(pair)) > 1]}


def _table_data(table: Table, stem: str) -> dict[str, Any]:
    """All that tables.js needs to filter, sort, print and export the table."""
    stem = "-".join([stem, *(tag for tag in table.tags.values() if tag.isidentifier())])
    style, bands, page_rows = layout(table, stem.encode("ascii", "ignore").decode())
    return {
        "stem": stem,
        "columns": [_column_data(table, column, style) for column in table.columns],
        "names": table.names,
        "count": len(table.body),
        "summaries": table.summaries,
        "limit": len(_first_rows(table)),
        "scenes": list(table.scenes),
        "note": table.caution,
        "markdown": markdown_opening(table),
        "bands": [band._asdict() for band in bands],
        "pageRows": page_rows,
        "isTight": style.is_tight,
    }


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_TEMPLATES.filters |= {
    "data_url": data_url,
    "first_rows": _first_rows,
    "table_data": _table_data,
    "upper_headings": upper_headings,
}
_TEMPLATES.tests |= {
    "table": lambda block: isinstance(block, Table),
    "gallery": lambda block: isinstance(block, Gallery),
    "plot": lambda block: isinstance(block, Plot),
}


def _extent(contents: Contents) -> list[str]:
    results, manifest = contents.results, contents.results.manifest
    fits, done = len(results.rows.ok), int((~results.rows.pending).sum())
    datasets = len({each.dataset for each in manifest.scenes})
    levels = len({(each.noise, each.level) for each in manifest.scenes})
    return [
        counted(len(results.algorithms), "algorithm"),
        *([counted(datasets, "dataset")] if datasets > 1 else []),
        counted(len({(each.dataset, each.case) for each in manifest.scenes}), "case"),
        *([counted(levels, "noise level")] if levels > 1 else []),
        *([counted(manifest.draws, "draw")] if manifest.draws > 1 else []),
        counted(manifest.trials, "trial"),
        f"{done:,} of {fits:,} fits" if done < fits else counted(fits, "fit"),
    ]


def page(
    contents: Contents,
    sections: Sequence[Section],
    stems: Mapping[Table, str],
    figures: Mapping[str, "Rendered"],
) -> bytes:
    """`stems` has the name of each table's files, and `figures` each plot by its name."""
    stream = _TEMPLATES.get_template("page.html").stream(
        manifest=contents.results.manifest,
        extent=_extent(contents),
        answer=contents.answer,
        sections=sections,
        stems=stems,
        figures=figures,
    )
    content = io.BytesIO()
    stream.dump(content, "utf-8")
    return content.getvalue()


def notebook_view(contents: Contents) -> str:
    return _TEMPLATES.get_template("notebook.html").render(
        manifest=contents.results.manifest,
        extent=_extent(contents),
        answer=contents.answer,
        tables=blocks_of(Table, contents.opening()),
    )
