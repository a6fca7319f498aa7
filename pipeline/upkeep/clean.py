"""`fuzzsweep.clean`. Each of its steps leaves a whole run, so it may be stopped at any moment."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from fuzzsweep.datasets.files.writing import PARTIAL, replace_file
from fuzzsweep.pipeline.results.folder import CASES, sole_driver
from fuzzsweep.pipeline.results.journal import Key, Record, read_journal, read_segment, segments
from fuzzsweep.pipeline.results.label_maps import LABELS
from fuzzsweep.pipeline.results.manifest import FORMAT, Manifest

_FORMAT_1_ENTRY = "[0-9a-f]{16}[-0-9a-f]*"  # a folder; later entries are files


@dataclass(frozen=True)
class Cleaning:
    """What `clean` has removed, or would remove.

    Attributes
    ----------
    fits : int
        The number of fits that the sweep no longer names.
    freed : dict of str to int
        The bytes that are freed, by what held them.
    features : int
        The bytes of stored features that are kept.
    """

    fits: int
    freed: dict[str, int]
    features: int


def _naming(manifest: Manifest) -> Callable[[Key], bool]:
    """A test of whether the sweep names a fit, or may come to."""
    keys = manifest.fit_keys()
    # A search that has not ended may have asked for fits since the manifest was written.
    is_searching = any(study.best is None for study in manifest.studies)
    scenes = {scene.digest for scene in manifest.scenes if is_searching}
    return lambda key: key in keys or key[0] in scenes


class _Journal:
    """The journal without the fits that are not named, or that later ones have replaced."""

    def __init__(self, run: Path, manifest: Manifest) -> None:
        self._run, self._is_named = run, _naming(manifest)
        self._latest: dict[Key, int] = {}  # the number of the record that has the present fit
        for number, record in enumerate(read_journal(run)):
            if record.clusters:
                self._latest |= dict.fromkeys(record.keys, number)
        self.unnamed = sum(not self._is_named(key) for key in self._latest)
        self.packs: set[str] = set()  # that the records point to, as far as they have been read

    def _kept(self, number: int, record: Record) -> list[int]:
        return [
            position
            for position, key in enumerate(record.keys)
            if self._is_named(key) and number >= self._latest.get(key, 0)
        ]

    def shortened(self) -> Iterator[tuple[Path, bytes]]:
        """The segments that lose something, each with its new content.

        The oldest comes first, so that removing a fit never brings back the one that it replaced.
        """
        number = 0
        for segment in segments(self._run):
            lines, is_shorter = [], False
            for record in read_segment(segment):
                positions = self._kept(number, record)
                number += 1
                is_shorter |= len(positions) < len(record.seed)
                if positions:
                    kept = record.subset(positions)
                    lines.append(kept.to_line())
                    self.packs.add(kept.labels)
            if is_shorter:
                yield segment, b"".join(lines)


def _entries(store: Path, pattern: str) -> list[Path]:
    """Those with a name that we give. A store that is a link may serve other runs too."""
    if store.is_symlink():
        return []
    return [each for each in store.glob("*") if re.fullmatch(pattern, each.name)]


def _bytes_of(paths: Iterable[Path]) -> int:
    """A file that is linked from another run frees nothing."""
    stats = (file.lstat() for path in paths for file in (path, *path.rglob("*")) if file.is_file())
    return sum(stat.st_size for stat in stats if stat.st_nlink == 1)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _clean(run: Path, *, dry_run: bool, features: bool) -> Cleaning:
    manifest, freed, unnamed = Manifest.read(run), {"fits": 0}, 0
    stored = _entries(run / CASES, r"features-\w+\.zip")
    unused: dict[str, list[Path]] = {}
    if manifest.format == FORMAT:  # the stores of format 1 have other names, and are left whole
        journal = _Journal(run, manifest)
        for segment, content in journal.shortened():
            freed["fits"] += segment.stat().st_size - len(content)
            if dry_run:
                continue
            if content:
                replace_file(segment, content)
            else:
                segment.unlink()
        unnamed, named = journal.unnamed, manifest.case_entries()
        packs = _entries(run / LABELS, rf"labels-\w+\.zip|{_FORMAT_1_ENTRY}")
        cases = _entries(run / CASES, rf"(case|noisy)-\w+\.zip|input-\w+|{_FORMAT_1_ENTRY}")
        unused["label maps"] = [each for each in packs if each.name not in journal.packs]
        unused["cases"] = [each for each in cases if each.name not in named]
    unused["features"] = stored if features else []
    unused["caches and unfinished files"] = _entries(run / "cache", r"\d+-\w+\.parquet")
    for folder in (run, run / "journal", run / "cache", run / CASES, run / LABELS):
        unused["caches and unfinished files"] += _entries(folder, rf"\.\w+{re.escape(PARTIAL)}")
    for kind, paths in unused.items():
        freed[kind] = _bytes_of(paths)
        if not dry_run:
            for path in paths:
                _remove(path)
    return Cleaning(unnamed, freed, 0 if features else _bytes_of(stored))


def clean(run: str | PathLike[str], *, dry_run: bool = False, features: bool = False) -> Cleaning:
    """Remove from a run what its sweep no longer names, and its caches.

    The sweep counts as it was last run. Every row, table and label map stays as it is, and so do
    the report, the variations and any file of your own. If it is interrupted, nothing is lost.

    Parameters
    ----------
    run : str or path
        The run's folder.
    dry_run : bool, default False
        Whether only to say what it would free.
    features : bool, default False
        Whether to remove the stored features too. A new fit then has them extracted again.

    Returns
    -------
    Cleaning
        A dataclass. `fits` counts the fits removed, `freed` has the bytes by what held them, and
        `features` the bytes of stored features that are kept.

    Raises
    ------
    ValueError
        If the folder is not a run, or the run is going.

    Examples
    --------
    >>> import fuzzsweep
    >>> sweep = {"name": "study", "datasets": [{"kind": "phantoms", "size": 32}], "trials": 1}
    >>> for algorithms in (["fcm", "kmeans"], ["fcm"]):
    ...     _ = fuzzsweep.run(sweep | {"algorithms": algorithms}, workers=0, report=False)
    >>> fuzzsweep.clean("runs/study").fits  # those of kmeans, on 15 cases
    15
    """
    folder = Path(run).expanduser()
    Manifest.read(folder)  # so that no lock is left in a folder that is not a run
    with nullcontext() if dry_run else sole_driver(folder):
        return _clean(folder, dry_run=dry_run, features=features)
