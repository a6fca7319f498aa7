"""Keeps a run's report up to date, and does next to nothing if it already is."""

import hashlib
import zlib
from collections import defaultdict
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from fuzzsweep.pipeline.results.folder import CASES, replace_file
from fuzzsweep.pipeline.results.label_maps import kept_maps
from fuzzsweep.pipeline.results.results import Results

PAGE = "report.html"
_RECORD = ".report.json"


class _Record(BaseModel):
    """What the last report was made from, and the checksums of the files that are its own."""

    stamp: str = ""
    files: dict[str, set[int]] = {}

    @classmethod
    def read(cls, run: Path) -> "_Record":
        try:
            return cls.model_validate_json((run / _RECORD).read_bytes())
        except (FileNotFoundError, ValidationError):
            return cls()

    def write(self, run: Path) -> None:
        replace_file(run / _RECORD, self.model_dump_json().encode())


def _stamp(results: Results) -> str:
    """Of all that a report depends on: the sweep, the outcomes, the pictures and our own code."""
    rows, folder, here = results.rows, results.folder, Path(__file__).parent
    stamp = hashlib.sha256(results.manifest.model_dump_json().encode())
    scored = [each.name for each in results.manifest.metrics if each.origin != "trials"]
    for values in (rows.clusters, *map(rows.values, ["seconds", *scored])):
        stamp.update(values.tobytes())
    stored = [each.name for each in (folder / CASES).glob("*")]
    maps = [sorted(kept_maps(folder)), results.unrepeatable]
    stamp.update(repr([results.selection, maps, sorted(stored)]).encode())
    code = [*here.glob("*.py"), *here.glob("templates/*"), *here.parent.glob("results/*.py")]
    for file in sorted(code):
        stamp.update(file.read_bytes())
    return stamp.hexdigest()


def _replace(run: Path, old: _Record, files: dict[str, bytes], stamp: str) -> None:
    new = _Record(stamp=stamp, files={name: {zlib.crc32(files[name])} for name in files})
    ours = defaultdict(set, old.files)
    for name, checksums in new.files.items():
        ours[name] = ours[name] | checksums
    _Record(files=ours).write(run)  # so that an interrupted report leaves no orphans
    for name, content in files.items():
        replace_file(run / name, content)
    for file in (*run.glob("tables/*"), *run.glob("figures/*")):
        name = file.relative_to(run).as_posix()
        # A file that the user has edited since is theirs.
        if name in ours and name not in files and zlib.crc32(file.read_bytes()) in ours[name]:
            file.unlink()
    new.write(run)


def write_report(results: Results, *, force: bool = False) -> Path:
    """Write report.html, tables/ and figures/ into the run's folder, and return the page's path."""
    run, stamp = results.folder, _stamp(results)
    with FileLock(run / ".report.lock"):
        old = _Record.read(run)
        if force or old.stamp != stamp or not all((run / name).is_file() for name in old.files):
            from fuzzsweep.pipeline.report.files import report_files  # imports matplotlib

            _replace(run, old, report_files(results, PAGE), stamp)
    return run / PAGE
