"""Synthetic texture mosaics, each with a clean source mosaic to transfer from."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from fuzzsweep.datasets.case import Case, Recipe, Truth
from fuzzsweep.datasets.dataset import CaseSettings, Dataset, SourceSettings, none_or_more
from fuzzsweep.datasets.images import image_source
from fuzzsweep.datasets.layouts import LAYOUTS, Shape, even_blocks
from fuzzsweep.datasets.seeds import derive_seed
from fuzzsweep.datasets.settings import OneOrMore, SettingError, Whole
from fuzzsweep.datasets.textures import Texture, TextureSettings, Zoom

Side = Annotated[int, Field(ge=2, le=8192)]
Size = Annotated[tuple[Side, Side], BeforeValidator(lambda s: s if np.ndim(s) else (s, s))]


def _crop(texture: NDArray[Any], shape: Shape, rng: np.random.Generator) -> NDArray[Any]:
    """A random window; a texture too small for it is continued by mirroring."""
    lacking = [(0, max(0, wanted - has)) for wanted, has in zip(shape, texture.shape, strict=True)]
    texture = np.pad(texture, lacking, mode="symmetric")
    top, left = rng.integers(np.subtract(texture.shape, shape) + 1)
    return texture[top : top + shape[0], left : left + shape[1]]


def mosaic(textures: list[Texture], k: int, shape: Shape, layout: str | None, seed: int) -> Case:
    """An 8-bit grey mosaic of K of the textures, chosen and placed at random.

    A source (no `layout`) is cut from the left half of each texture and a target from the right,
    so that they share no pixel.
    """
    rng = np.random.default_rng(seed)
    regions = (LAYOUTS[layout] if layout else even_blocks)(shape, k, rng)
    chosen = rng.permutation(len(textures))[:k]
    image = np.empty(shape, np.float32)
    for region, index in enumerate(chosen):
        half = np.array_split(textures[index].read(), 2, axis=1)[1 if layout else 0]
        np.copyto(image, _crop(half, shape, rng), where=regions == region)
    return Case("image", np.rint(image * 255) / 255, (Truth.of(chosen[regions]),))


class MosaicSource(SourceSettings):
    textures: OneOrMore[TextureSettings] | None = None  # by default all of the dataset's
    size: Size | None = None


class MosaicCase(CaseSettings):
    textures: OneOrMore[TextureSettings] = []
    size: Size = (100, 100)
    layout: Literal["voronoi", "blocks", "bands", "patchwork", "shards"] = "voronoi"
    draw: str | None = None  # cases with the same draw are the same picture; by default the name
    source: Annotated[list[MosaicSource], none_or_more] = [MosaicSource()]  # type: ignore[assignment]


class Mosaics(MosaicCase, Dataset):
    shorthand = None
    summary = "Generated mosaics of any textures, with a source to transfer from"
    default_features = "gabor"

    textures: OneOrMore[TextureSettings]
    zoom: Zoom = 0.5
    clusters: OneOrMore[Whole] | None = None  # type: ignore[assignment]
    cases: OneOrMore[MosaicCase] | None = None  # type: ignore[assignment]

    def _numbered(self) -> dict[str, int | None]:
        return {f"target-{i}": k for i, k in enumerate(self.clusters or [None], start=1)}

    def settings_of(self, case: CaseSettings | str) -> Any:
        settings = super().settings_of(case)
        foreign = any(each not in self.textures for each in settings.textures)
        # The dataset's source would share no texture with such a case.
        if foreign and "source" not in settings.model_fields_set:
            source = [MosaicSource.model_construct(textures=settings.textures)]
            settings = settings.model_copy(update={"source": source})
        if isinstance(settings.clusters, list):
            if len(settings.clusters) > 1 and settings.name not in self._numbered():
                raise SettingError(f"The case {settings.name!r} needs its own clusters.", "cases")
            k = self._numbered().get(settings.name, settings.clusters[0])
            return settings.model_copy(update={"clusters": k})
        return settings

    def group_of(self, case: Any) -> str:
        """Two cases of one picture must not choose parameters for each other."""
        return super().group_of(case) if self.group else case.draw or case.name

    def available(self, seed: int) -> dict[str, Callable[[Any], Recipe]]:
        names = [case.name for case in self.cases] if self.cases else self._numbered()
        return dict.fromkeys(names, partial(self._target, seed))

    def _target(self, seed: int, case: MosaicCase) -> Recipe:
        k = case.clusters or len(case.textures)
        if k > len(case.textures):
            message = f"{k} clusters need {k} textures, but there are {len(case.textures)}."
            raise SettingError(message, "clusters")
        return self._recipe(
            case.textures, k, case.size, case.layout, [seed, case.draw or case.name]
        )

    def source_recipe(self, source: MosaicSource, seed: int) -> Recipe:
        if source.path is not None:
            if unused := source.model_fields_set & {"textures", "size"}:
                raise SettingError(
                    f"A source read from a `path` takes no {min(unused)!r}.", "source"
                )
            return image_source(source)
        if source.truth is not None:
            raise SettingError("A generated source has its own truth; give a `path`.", "source")
        textures = source.textures or self.textures
        return self._recipe(textures, len(textures), source.size or self.size, None, [seed])

    def _recipe(
        self,
        textures: list[TextureSettings],
        k: int,
        size: Shape,
        layout: str | None,
        draw: list[Any],
    ) -> Recipe:
        seed = derive_seed("mosaic", *draw, [Path(each.name).stem.lower() for each in textures])
        return partial(
            mosaic, [each.texture(self.zoom) for each in textures], k, size, layout, seed
        )
