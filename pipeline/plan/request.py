"""A sweep and the folder that it is to run in, before anything is read or written."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple

from fuzzsweep.pipeline.results.folder import MANIFEST, VARIATIONS, check_usable
from fuzzsweep.pipeline.results.journal import segments
from fuzzsweep.pipeline.results.manifest import Manifest
from fuzzsweep.sweeps.file import Document
from fuzzsweep.sweeps.sweep import Sweep, SweepLike, open_sweep
from fuzzsweep.sweeps.variation import Variation


def _manifest_in(folder: Path) -> Manifest | None:
    check_usable(folder)
    return Manifest.read(folder) if (folder / MANIFEST).exists() else None


class Request(NamedTuple):
    sweep: Sweep
    document: Document
    out: Path
    is_named: bool  # the user chose the folder, which a default name may share by accident
    previous: Manifest | None  # of the run that is there
    relatives: list[Path]  # the full run and its other variations, as far as they have fits

    @classmethod
    def of(
        cls, written: SweepLike, out: str | PathLike[str] | None, variation: Variation | None = None
    ) -> "Request":
        """Open the sweep and find its folder, which is runs/NAME unless `out` is given.

        A variation runs in a folder within that, unless the user has named a folder for it alone.
        """
        sweep, document = open_sweep(written, variation)
        is_named = out is not None or (document.file is None and "name" in document.content)
        folder = home = sweep.usual_folder if out is None else Path(out).expanduser()
        previous = _manifest_in(home)
        if variation:
            is_free = previous.variation == str(variation) if previous else not segments(home)
            if out is None or not is_free:
                folder = home / VARIATIONS / variation.folder_name
                previous = _manifest_in(folder)
        family = [home, *sorted((home / VARIATIONS).glob("*"))]
        relatives = [each for each in family if each != folder and segments(each)]
        return cls(sweep, document, folder, is_named, previous, relatives)
