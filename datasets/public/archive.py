"""Finds a public dataset's files, however its archive was unpacked."""

from pathlib import Path
from typing import Any

from fuzzsweep.datasets.case import Recipe
from fuzzsweep.datasets.dataset import Dataset
from fuzzsweep.datasets.images import image_source
from fuzzsweep.datasets.settings import Location, SettingError, data_folder

_DEEPEST = 6


def find(root: Path, pattern: str) -> list[Path]:
    """The matches that lie least deep under `root`, without hidden files and `__MACOSX`."""
    for depth in range(_DEEPEST + 1):
        found = [
            path
            for path in root.glob("*/" * depth + pattern)
            if not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(root).parts)
        ]
        if found:
            return sorted(found)
    return []


def pick(annotators: list[Any], annotator: int, image: Path) -> Any:
    """`annotator` counts from 1."""
    if annotator > len(annotators):
        raise ValueError(f"{image} has {len(annotators)} annotators, so no annotator {annotator}.")
    return annotators[annotator - 1]


class Public(Dataset):
    path: Location | None = None

    def root(self, folder: str) -> Path:
        return self.path or data_folder() / folder

    def missing(self, what: str, root: Path, download: str) -> SettingError:
        if self.path:
            return SettingError(f"Found no {what} under {root}.", "path")
        return SettingError(
            f"Found no {what} under {root}. Run `fuzzsweep fetch {download}`, "
            "or name your own copy with `path` or FUZZSWEEP_DATA."
        )

    def source_recipe(self, source: Any, seed: int) -> Recipe:
        return image_source(source)
