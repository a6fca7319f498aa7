"""Every file of a report, by its path within the run."""

import re
from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from fuzzsweep.pipeline.report.canvas import Rendered, styled
from fuzzsweep.pipeline.report.contents import Contents
from fuzzsweep.pipeline.report.document import Plot, blocks_of
from fuzzsweep.pipeline.report.formats import BYTE_ORDER_MARK, as_csv, as_markdown, inert
from fuzzsweep.pipeline.report.latex import as_latex
from fuzzsweep.pipeline.report.page import page
from fuzzsweep.pipeline.report.table import Table
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.sweeps.file_names import UNSAFE

_ALL_SCORES = "all-scores"
_MOST_TYPESET_ROWS = 500


def _stems(names: Iterable[str]) -> Iterable[str]:
    """Safe and distinct on any file system, although a user's metric can have any name."""
    taken = {_ALL_SCORES}
    for name in names:
        stem = re.sub(r"[^a-z0-9_-]+", "_", name.lower())[-100:]
        while stem in taken or UNSAFE.match(stem):
            stem += "_"
        taken.add(stem)
        yield stem


def _all_scores(contents: Contents) -> str:
    """Long and unrounded, for programs."""
    parts = []
    for board in contents.boards:
        columns = {"mean": board.table.T.unstack(), "std": board.deviations.T.unstack()}
        part = pd.DataFrame(columns).dropna(subset="mean").reset_index()
        parts.append(part.assign(metric=board.measure.name, note=board.caution))
    texts = ["algorithm", "dataset", "case", "noise", "metric"]
    scores = pd.concat([part for part in parts if len(part)] or parts[:1])
    for name in texts:
        scores[name] = scores[name].map({text: inert(text) for text in scores[name].unique()})
    order = [*texts[:-1], "level", "metric", "mean", "std", "note"]
    return BYTE_ORDER_MARK + str(scores[order].to_csv(index=False))


def report_files(results: Results, page_name: str) -> dict[str, bytes]:
    contents = Contents(results)
    sections = contents.sections()
    texts = {f"tables/{_ALL_SCORES}.csv": _all_scores(contents)}
    sharing = defaultdict(list)
    for table in blocks_of(Table, sections):
        sharing[table.name if table.tags else table].append(table)
    stems: dict[Table, str] = {}
    names = (tables[0].name for tables in sharing.values())
    for stem, tables in zip(_stems(names), sharing.values(), strict=True):
        stems |= dict.fromkeys(tables, stem)
        texts[f"tables/{stem}.csv"] = as_csv(tables)
        if tables[0].is_for_papers and len(tables[0]) <= _MOST_TYPESET_ROWS:
            texts[f"tables/{stem}.md"] = as_markdown(tables[0])
            texts[f"tables/{stem}.tex"] = as_latex(tables[0], stem)
    figures: dict[str, Rendered] = {}
    with styled():
        for plot in blocks_of(Plot, sections):
            figures[plot.name] = plot.draw().rendered()
    files = {name: text.encode() for name, text in texts.items()}
    for name, figure in figures.items():
        files |= {f"figures/{name}.png": figure.png, f"figures/{name}.pdf": figure.pdf}
    return files | {page_name: page(contents, sections, stems, figures)}
