"""Writes a run's inputs and selected label maps as files, laid out as `masks:` reads them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.algorithms.imaging.numbering import darkest_first, intensities, numbered
from fuzzsweep.algorithms.scoring.contingency import renumbered
from fuzzsweep.datasets.case import Case
from fuzzsweep.datasets.io.output import Output
from fuzzsweep.datasets.io.writers import suffix_like, write_output
from fuzzsweep.datasets.noise import is_eight_bit
from fuzzsweep.datasets.store import Unreadable
from fuzzsweep.pipeline.report.generated_files import replace_generated
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.sweeps.file_names import folded, portable, scene_path

PATTERN = "{dataset}/{case}_{noise}_{level}"


class Exported(NamedTuple):
    inputs: int
    labels: int
    missing: int  # label maps of finished fits that the run has not kept
    memberships: int = 0


def _check_distinct(paths: Sequence[str]) -> None:
    seen = set()
    for path in paths:
        if folded(path) in seen:
            raise ValueError(f"Two names of this run would both be exported as {path}: change one.")
        seen.add(folded(path))


def _output(name: str, values: NDArray[Any], case: Case) -> Output:
    return Output(name, values, case.axes, case.spacing, case.placement or {}, case.roi)


def _input(case: Case) -> tuple[str, Output]:
    """With the extension of a format that holds it exactly."""
    if case.form != "image":
        return ".npy", Output("table", case.data)
    suffix = suffix_like(case.placement, case.shape)
    if suffix != ".png":
        return suffix, _output("image", case.data, case)
    if case.data.shape[2:] in ((), (3,)) and case.units is None and is_eight_bit(case.data):
        return suffix, _output("image", np.rint(case.data * 255).astype(np.uint8), case)
    return ".tif", _output("image", case.data, case)


def _labels(case: Case, labels: NDArray[Any]) -> tuple[str, Output]:
    """A whole picture's are the run's own. Other images' are numbered as `segment` does it."""
    if case.form != "image":
        return ".npy", Output("labels", labels, axes="y")
    suffix = suffix_like(case.placement, case.shape)
    if suffix != ".png" or case.units is not None or case.roi is not None:
        codes = renumbered(case.gather(labels))
        brightness = intensities(case.grid.rows(case.data))
        order = darkest_first([(codes, brightness)], int(codes.max()) + 1)
        labels = case.grid.scatter(numbered(codes, order, int(case.roi is not None)))
    too_many = suffix == ".png" and labels.dtype.itemsize > 2
    return ".npy" if too_many else suffix, _output("labels", labels, case)


def _with_every_count(results: Results, row: int, labels: Output) -> Output:
    """A table that was clustered into several numbers of clusters has a column for each."""
    counts = results.rows.case_of(row).cluster_counts
    if len(counts) == 1:
        return labels
    return Output("labels", np.column_stack([results.label_map(row, count) for count in counts]))


def _memberships(results: Results, row: int, case: Case, labels: Output) -> Output | None:
    """From repeating the fit, if that gives these labels again. The channels are in their order."""
    from fuzzsweep.pipeline.results.refit import refit  # slow to import

    fitted = refit(results.rows, row, case)
    if fitted is None or (degrees := fitted.attribute("membership_")) is None:
        return None
    shown = case.gather(labels.values).astype(np.intp) - (case.roi is not None)
    columns = np.full(max(degrees.shape[1], shown.max() + 1), -1)
    columns[shown] = fitted.labels
    found = columns[columns >= 0]
    if len(set(found)) < len(found) or not np.array_equal(columns[shown], fitted.labels):
        return None
    columns[columns < 0] = np.setdiff1d(np.arange(len(columns)), found)  # the empty clusters
    degrees = degrees.take(columns, axis=1).astype(np.float32)
    values = case.grid.scatter(degrees) if case.form == "image" else degrees
    return replace(labels, name="memberships", values=values)


def _encoded(stem: str, suffix: str, output: Output) -> Iterator[tuple[str, bytes]]:
    """The name and content of the file; or of each file of a zarr folder, its root's last."""
    with TemporaryDirectory() as name:
        write_output(Path(name, f"array{suffix}"), output)
        for file in sorted(filter(Path.is_file, Path(name).rglob("*"))):
            yield stem + file.relative_to(name).as_posix().removeprefix("array"), file.read_bytes()


def _files(
    results: Results, stems: Sequence[str], folders: Sequence[str], memberships: bool
) -> Iterator[tuple[str, str, Output]]:
    for scene, stem in enumerate(stems):
        try:
            case = results.prepared(scene).case
        except Unreadable as error:
            raise ValueError(
                f"The case {stem} is not in the run's store. Finish or repeat `fuzzsweep run`."
            ) from error
        yield f"inputs/{stem}", *_input(case)
        for algorithm, folder in enumerate(folders):
            row = results.choices.medians.get((scene, algorithm))
            if row is None or (kept := results.rows.kept_map(row)) is None:
                continue
            suffix, labels = _labels(case, kept)
            yield f"labels/{folder}/{stem}", suffix, _with_every_count(results, row, labels)
            if memberships and (degrees := _memberships(results, row, case, labels)):
                yield f"memberships/{folder}/{stem}", suffix.replace(".png", ".npy"), degrees


def export(results: Results, out: Path, *, memberships: bool = False) -> Exported:
    """Into `out/inputs` and `out/labels/ALGORITHM`; the labels are those of the median trial.

    With `memberships`, built-in methods are fitted again, for `out/memberships/ALGORITHM`.
    """
    if out.is_file():
        raise ValueError(f"{out} is a file. The export needs a folder: choose another with --out.")
    pattern = PATTERN + "_{draw}" if results.manifest.draws > 1 else PATTERN
    stems = [scene_path(pattern, scene.name) for scene in results.manifest.scenes]
    folders = [portable(label) for label in results.algorithms]
    for paths in (stems, folders):
        _check_distinct(paths)
    written = []

    def contents() -> Iterator[tuple[str, bytes]]:
        for stem, suffix, output in _files(results, stems, folders, memberships):
            yield from _encoded(stem, suffix, output)
            written.append(output.name)

    patterns = ("inputs/*/**/*", "labels/*/*/**/*", "memberships/*/*/**/*")
    replace_generated(out / ".export.json", contents(), patterns)
    labels = written.count("labels")
    missing = len(results.choices.medians) - labels
    return Exported(len(stems), labels, missing, written.count("memberships"))
