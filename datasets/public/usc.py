"""The USC-SIPI texture mosaics (Weber 2004)."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from fuzzsweep.datasets.case import Recipe, assemble
from fuzzsweep.datasets.images import read_case
from fuzzsweep.datasets.public.archive import Public, find

_TEXTURES = 8  # in every mosaic


def _recipe(image: Path, truths: tuple[Path, ...], settings: Any) -> Recipe:
    return partial(assemble, partial(read_case, image, truths), None if truths else _TEXTURES)


class USCMosaics(Public):
    summary = "The USC-SIPI mosaics of eight textures"
    default_features = "gabor"

    def available(self, seed: int) -> dict[str, Callable[[Any], Recipe]]:
        root = self.root("mosaics")
        cases: dict[str, Callable[[Any], Recipe]] = {}
        for image in find(root, "texmos*.p512.tif*"):
            name = image.name.partition(".")[0]
            truth = image.with_name(f"{name.removesuffix('b')}.s512{image.suffix}")
            if truth.is_file():
                cases[name] = partial(_recipe, image, (truth,))
            elif self.cases:  # texmos1 has no truth, so it runs only where it is asked for
                cases[name] = partial(_recipe, image, ())
        if not cases:
            raise self.missing("USC mosaics (texmos2.p512.tiff, texmos2.s512.tiff)", root, "usc")
        return cases
