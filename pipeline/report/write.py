"""Keeps a run's report up to date, and does next to nothing if it already is."""

import gc
import hashlib
from pathlib import Path

import pyarrow

from fuzzsweep.datasets.locks import locked
from fuzzsweep.pipeline.report.generated_files import GeneratedFiles, replace_generated
from fuzzsweep.pipeline.results.folder import CASES
from fuzzsweep.pipeline.results.results import Results

PAGE = "report.html"
_RECORD = ".report.json"
_MANY_SCENES = 1000


def _stamp(results: Results) -> str:
    """Of all that a report depends on: the sweep, the outcomes, the pictures and our own code."""
    rows, folder, here = results.rows, results.folder, Path(__file__).parent
    stamp = hashlib.sha256(results.manifest.model_dump_json().encode())
    scored = [each.name for each in results.manifest.metrics if each.origin != "trials"]
    for values in (rows.clusters, rows.has_map, *map(rows.values, ["seconds", *scored])):
        stamp.update(values.tobytes())
    stored = [each.name for each in (folder / CASES).glob("*")]
    stamp.update(repr([results.selection, sorted(stored)]).encode())
    code = [*here.glob("*.py"), *here.glob("templates/*")]
    code += [file for name in ("results", "stats") for file in here.with_name(name).glob("*.py")]
    for file in sorted(code):
        stamp.update(file.read_bytes())
    return stamp.hexdigest()


def write_report(results: Results, *, force: bool = False) -> Path:
    """Write report.html, tables/ and figures/ into the run's folder, and return the page's path."""
    run, stamp = results.folder, _stamp(results)
    with locked(run / ".report.lock"):
        old = GeneratedFiles.read(run / _RECORD)
        if force or old.stamp != stamp or not all((run / name).is_file() for name in old.files):
            if len(results.manifest.scenes) > _MANY_SCENES:  # their plan is now much garbage
                gc.collect()
                pyarrow.default_memory_pool().release_unused()
            from fuzzsweep.pipeline.report.files import report_files  # imports matplotlib

            files = report_files(results, PAGE).items()
            replace_generated(run / _RECORD, files, ("tables/*", "figures/*"), stamp)
    return run / PAGE
