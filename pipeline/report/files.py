"""Every file of a report, by its path within the run."""

import re
from collections.abc import Iterable

import pandas as pd

from fuzzsweep.pipeline.report.canvas import styled
from fuzzsweep.pipeline.report.cautions import caution
from fuzzsweep.pipeline.report.contents import Contents
from fuzzsweep.pipeline.report.document import Plot, Table, blocks_of
from fuzzsweep.pipeline.report.formats import BYTE_ORDER_MARK, as_csv, as_markdown, inert, shortened
from fuzzsweep.pipeline.report.latex import as_latex
from fuzzsweep.pipeline.report.page import page
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.sweeps.file_names import UNSAFE

_ALL_SCORES = "all-scores"
_MOST_TYPESET_ROWS = 2000


def _stems(names: Iterable[str]) -> Iterable[str]:
    """Safe and distinct on any file system, although a user's metric can have any name."""
    taken = {_ALL_SCORES}
    for name in names:
        stem = re.sub(r"[^a-z0-9_-]+", "_", name.lower())[-100:]
        while stem in taken or UNSAFE.match(stem):
            stem += "_"
        taken.add(stem)
        yield stem


def _all_scores(results: Results) -> str:
    """Long and unrounded, for programs."""
    parts = []
    for measure in results.manifest.metrics:
        columns = {s: results.table(measure.name, s).T.unstack() for s in ("mean", "std")}
        part = pd.DataFrame(columns).dropna(subset="mean").reset_index()
        parts.append(part.assign(metric=measure.name, note=caution(results, measure.name)))
    texts = ["algorithm", "dataset", "case", "noise", "metric"]
    scores = pd.concat(parts)
    scores[texts] = scores[texts].map(inert)
    order = [*texts[:-1], "level", "metric", "mean", "std", "note"]
    return BYTE_ORDER_MARK + str(scores[order].to_csv(index=False))


def report_files(results: Results, page_name: str) -> dict[str, bytes]:
    contents = Contents(results)
    sections = contents.sections()
    files, stems = {f"tables/{_ALL_SCORES}.csv": _all_scores(results).encode()}, {}
    tables = list(blocks_of(Table, sections))
    for table, stem in zip(tables, _stems(table.name for table in tables), strict=True):
        stems[id(table)], short = f"tables/{stem}", shortened(table, _MOST_TYPESET_ROWS)
        texts = {"csv": as_csv(table), "md": as_markdown(short), "tex": as_latex(short, stem)}
        files |= {f"tables/{stem}.{suffix}": text.encode() for suffix, text in texts.items()}
    for plot in blocks_of(Plot, sections):
        stems[id(plot)] = f"figures/{plot.name}"
        with styled():
            figure = plot.draw()
        files |= {f"figures/{plot.name}.{kind}": figure.encoded(kind) for kind in ("png", "pdf")}
    return files | {page_name: page(contents, sections, stems, files).encode()}
