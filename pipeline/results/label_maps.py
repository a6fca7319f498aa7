"""The label maps that a run keeps, as one zarr array for each fit."""

import shutil
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from fuzzsweep.pipeline.results.folder import partial_name, put_in_place

_FORGONE = "cache/unrepeatable"
_GROUP = '{"zarr_format": 3, "node_type": "group"}'


def map_name(scene: str, candidate: str, seed: int) -> str:
    return f"{scene}-{candidate}-{seed}"


def kept_maps(run: Path) -> set[str]:
    return {each.name for each in (run / "labels.zarr").glob("*")}


def forgone_maps(run: Path) -> set[str]:
    """Those that fitting again did not bring back."""
    return {each.name for each in (run / _FORGONE).glob("*")}


def forgo_map(run: Path, name: str) -> None:
    (run / _FORGONE).mkdir(parents=True, exist_ok=True)
    (run / _FORGONE / name).touch()


def write_map(run: Path, name: str, labels: NDArray[Any]) -> None:
    """Built under another name, so that a map that exists is whole."""
    from fuzzsweep.datasets.store import write_array  # zarr is slow to import

    final = run / "labels.zarr" / name
    if not (group := final.with_name("zarr.json")).exists():
        group.parent.mkdir(exist_ok=True)
        group.write_text(_GROUP)
    partial = partial_name(final)
    write_array(str(partial), "", labels)
    shutil.rmtree(final, ignore_errors=True)
    put_in_place(partial, final)


def read_map(run: Path, name: str) -> NDArray[Any] | None:
    """None if it was not kept. A damaged map is removed, so that the next `run` makes it again."""
    from fuzzsweep.datasets.store import Unreadable, read_array

    try:
        return read_array(str(run / "labels.zarr" / name), "")
    except Unreadable:
        shutil.rmtree(run / "labels.zarr" / name, ignore_errors=True)
        return None
