"""The kinds of dataset that a sweep can name."""

from pathlib import Path
from typing import Any

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.dataset import Dataset
from fuzzsweep.datasets.folders import Images
from fuzzsweep.datasets.mosaic import Mosaics
from fuzzsweep.datasets.phantoms import Phantoms
from fuzzsweep.datasets.public.brainweb import BrainWeb
from fuzzsweep.datasets.public.bsds import Berkeley
from fuzzsweep.datasets.public.flat import Flat
from fuzzsweep.datasets.public.hyperspectral import Hyperspectral
from fuzzsweep.datasets.public.suite import ClusteringSuite
from fuzzsweep.datasets.public.tables import PublicTables
from fuzzsweep.datasets.public.usc import USCMosaics
from fuzzsweep.datasets.public.weizmann import Weizmann
from fuzzsweep.datasets.settings import SettingError
from fuzzsweep.datasets.table import Table

KINDS: dict[str, type[Dataset]] = {
    "mosaic": Mosaics,
    "phantoms": Phantoms,
    "bsds": Berkeley,
    "weizmann": Weizmann,
    "usc": USCMosaics,
    "flat": Flat,
    "brainweb": BrainWeb,
    "hyperspectral": Hyperspectral,
    "public-tables": PublicTables,
    "clustering-suite": ClusteringSuite,
    "images": Images,
    "table": Table,
}


def dataset_from(written: Any, folder: Path) -> Dataset:
    """Check one entry of `datasets`. Its name defaults to its kind."""
    if not isinstance(written, dict) or "kind" not in written:
        raise ValueError(f"A dataset needs a kind: {', '.join(KINDS)}.")
    kind = str(written["kind"])
    if kind not in KINDS:
        raise SettingError(unknown("kind of dataset", kind, KINDS), "kind")
    return KINDS[kind].model_validate({"name": kind} | written, context={"folder": folder})
