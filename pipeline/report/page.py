"""The report as one HTML file that needs nothing else, and its opening for a notebook."""

import base64
import math
import struct
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2

from fuzzsweep.pipeline.report.contents import Contents
from fuzzsweep.pipeline.report.document import Plot, Section, Table, blocks_of, counted
from fuzzsweep.pipeline.report.formats import shortened

_MOST_CELLS = 4000  # of one table


def _groups(table: Table) -> list[tuple[str, int]]:
    """The upper headings and their widths, if there are any."""
    names = [column.group for column in table.columns]
    return [(name, len(list(alike))) for name, alike in groupby(names)] if any(names) else []


def _image(png: bytes) -> dict[str, Any]:
    width, height = struct.unpack(">II", png[16:24])
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return {"src": source, "width": round(0.6 * width), "height": round(0.6 * height)}


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "groups": _groups,
    "image": _image,
    "shortened": lambda table: shortened(table, max(10, _MOST_CELLS // len(table.columns))),
}
_TEMPLATES.tests |= {
    "table": lambda block: isinstance(block, Table),
    "plot": lambda block: isinstance(block, Plot),
    "sortable": lambda value: value is not None and math.isfinite(value),
}


def _extent(contents: Contents) -> list[str]:
    results = contents.results
    fits, done = len(results.rows.ok), int((~results.rows.pending).sum())
    levels = len({(each.noise, each.level) for each in results.manifest.scenes})
    return [
        counted(len(results.algorithms), "algorithm"),
        counted(len({(each.dataset, each.case) for each in results.manifest.scenes}), "case"),
        *([counted(levels, "noise level")] if levels > 1 else []),
        counted(results.manifest.trials, "trial"),
        f"{done:,} of {fits:,} fits" if done < fits else counted(fits, "fit"),
    ]


def page(
    contents: Contents,
    sections: Sequence[Section],
    stems: Mapping[int, str],
    files: Mapping[str, bytes],
) -> str:
    """`stems` has, by the `id` of each table and plot, its path in `files` without the suffix."""
    return _TEMPLATES.get_template("page.html").render(
        manifest=contents.results.manifest,
        extent=_extent(contents),
        answer=contents.answer,
        sections=sections,
        stem_of=lambda block: stems[id(block)],
        files=files,
    )


def notebook_view(contents: Contents) -> str:
    blocks = [*contents.without_truth(), *contents.rankings(contents.results.manifest.measure())]
    return _TEMPLATES.get_template("notebook.html").render(
        manifest=contents.results.manifest,
        extent=_extent(contents),
        answer=contents.answer,
        tables=blocks_of(Table, blocks),
    )
