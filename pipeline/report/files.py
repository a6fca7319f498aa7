"""Every file of a report, by its path within the run."""

import csv
import gc
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from fuzzsweep.pipeline.report.canvas import styled
from fuzzsweep.pipeline.report.contents import Contents
from fuzzsweep.pipeline.report.document import Plot, blocks_of
from fuzzsweep.pipeline.report.formats import as_csv, as_markdown, inert
from fuzzsweep.pipeline.report.latex import as_latex
from fuzzsweep.pipeline.report.page import page
from fuzzsweep.pipeline.report.table import Table
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.rows import SCENE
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


def _all_scores(contents: Contents) -> bytes:
    """Long and unrounded, for programs."""
    results, content = contents.results, io.BytesIO()
    text = io.TextIOWrapper(content, "utf-8-sig", newline="", write_through=True)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["algorithm", *SCENE, "metric", "mean", "std", "note"])
    scenes = [(*map(inert, names), level) for *names, level in results.scenes]
    labels = [inert(label) for label in results.algorithms]
    for board in contents.boards:
        metric, note = inert(board.measure.name), inert(board.caution)
        means, deviations = board.table.to_numpy(), board.deviations.to_numpy()
        for row, column in zip(*np.nonzero(~np.isnan(means)), strict=True):
            mean, std = float(means[row, column]), float(deviations[row, column])
            spread = "" if math.isnan(std) else std
            writer.writerow([labels[column], *scenes[row], metric, mean, spread, note])
    return content.getvalue()


def report_files(results: Results, page_name: str) -> dict[str, bytes]:
    contents = Contents(results)
    sections = contents.sections()
    with styled():
        figures = {plot.name: plot.draw().rendered() for plot in blocks_of(Plot, sections)}
    gc.collect(0)  # a figure refers to itself, and would keep its pixels while the page is made
    files = {f"tables/{_ALL_SCORES}.csv": _all_scores(contents)}
    sharing = defaultdict(list)
    for table in blocks_of(Table, sections):
        sharing[table.name if table.tags else table].append(table)
    stems: dict[Table, str] = {}
    names = (tables[0].name for tables in sharing.values())
    for stem, tables in zip(_stems(names), sharing.values(), strict=True):
        stems |= dict.fromkeys(tables, stem)
        files[f"tables/{stem}.csv"] = as_csv(tables).encode()
        if tables[0].is_for_papers and len(tables[0]) <= _MOST_TYPESET_ROWS:
            files[f"tables/{stem}.md"] = as_markdown(tables[0]).encode()
            files[f"tables/{stem}.tex"] = as_latex(tables[0], stem).encode()
    for name, figure in figures.items():
        files |= {f"figures/{name}.png": figure.png, f"figures/{name}.pdf": figure.pdf}
    return files | {page_name: page(contents, sections, stems, figures)}
