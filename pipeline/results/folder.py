"""A run's folder: what it may hold, and who may write to it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fuzzsweep.datasets.files.writing import PARTIAL
from fuzzsweep.datasets.locks import RUN_LOCK, Locked, is_locked, locked
from fuzzsweep.pipeline.results.journal import segments
from fuzzsweep.pipeline.results.label_maps import LABELS

MANIFEST = "manifest.json"
CASES = "cases.zarr"
VARIATIONS = "variations"
_LITTER = {".DS_Store", "desktop.ini", "Thumbs.db"}


def location_of(store: str | None, run: Path) -> str:
    """Where cases are kept: in a store if one is named, and otherwise in the run."""
    return store or str((run / CASES).absolute())


def variations_in(run: Path) -> list[Path]:
    return sorted(file.parent for file in (run / VARIATIONS).glob(f"*/{MANIFEST}"))


def check_usable(run: Path) -> None:
    """Refuse a place that holds anything but a run, or the remains of one."""
    if not run.exists():
        return
    if not run.is_dir():
        raise ValueError(f"{run} is a file. A run needs a folder: choose another with --out.")
    names = {entry.name for entry in run.iterdir()}
    names = {name for name in names if not (name.startswith(RUN_LOCK) or name.endswith(PARTIAL))}
    foreign = names - _LITTER - {CASES, LABELS, VARIATIONS, "journal"}
    if foreign and MANIFEST not in names and not segments(run):
        raise ValueError(f"{run} holds other files and is not a run. Choose another with --out.")


@contextmanager
def sole_driver(run: Path) -> Iterator[None]:
    """Hold the run's lock, which is free again however this process ends.

    A new run that ends before it has a manifest, as on bad input, leaves nothing behind.
    """
    new = [folder for folder in (run / CASES, run, *run.parents) if not folder.exists()]
    run.mkdir(parents=True, exist_ok=True)
    is_ours = False
    try:
        with locked(run / RUN_LOCK, wait=False):
            is_ours = True
            yield
    except Locked:
        raise ValueError(f"Another fuzzsweep is already running in {run}.") from None
    finally:
        if is_ours and new and not (run / MANIFEST).exists():
            shutil.rmtree(run / CASES, ignore_errors=True)
            with suppress(OSError):
                for file in run.glob(f"{RUN_LOCK}*"):
                    file.unlink()
                for folder in new[1:]:
                    folder.rmdir()


def is_running(run: Path) -> bool:
    return is_locked(run / RUN_LOCK)
