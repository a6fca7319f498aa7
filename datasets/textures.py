"""Textures for mosaics: Brodatz's, the three that scikit-image ships, or any image."""

import math
import re
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import skimage.data
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from fuzzsweep.algorithms.imaging.gabor import grey
from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.images import read_image
from fuzzsweep.datasets.settings import Settings, data_folder, from_folder

BUNDLED = ("brick", "grass", "gravel")  # CC0


class Texture(NamedTuple):
    picture: Path | str  # a file, or one of BUNDLED
    turn: float  # degrees anticlockwise
    zoom: float

    def read(self) -> NDArray[np.float32]:
        """Grey values on 0-1. A turned texture is cut to the square that has no empty corner."""
        return self._made_from(self.picture.read_bytes() if isinstance(self.picture, Path) else b"")

    @lru_cache(maxsize=64)  # noqa: B019
    def _made_from(self, content: bytes) -> NDArray[np.float32]:
        """Mosaics share their textures. The file's bytes are in the key, so edits are seen."""
        if isinstance(self.picture, Path):
            values = grey(read_image(self.picture))
        else:
            values = getattr(skimage.data, self.picture)() / 255
        image = Image.fromarray(values.astype(np.float32))
        if self.turn % 360:
            angle = math.radians(self.turn)
            side = int(min(image.size) / (abs(math.cos(angle)) + abs(math.sin(angle)))) - 2
            left, top = (image.width - side) // 2, (image.height - side) // 2
            image = image.rotate(self.turn, Image.Resampling.BICUBIC)
            image = image.crop((left, top, left + side, top + side))
        size = (max(2, round(image.width * self.zoom)), max(2, round(image.height * self.zoom)))
        return np.asarray(image.resize(size, Image.Resampling.LANCZOS), np.float32).clip(0, 1)


Zoom = Annotated[float, Field(gt=0, le=8)]


class TextureSettings(Settings):
    shorthand = "name"

    name: str
    turn: Annotated[float, Field(allow_inf_nan=False)] = 0
    zoom: Zoom = 1
    _picture: Path | str = PrivateAttr()

    @model_validator(mode="before")
    @classmethod
    def _path_as_name(cls, written: Any) -> Any:
        return str(written) if isinstance(written, Path) else written

    @model_validator(mode="after")
    def _find(self, info: ValidationInfo) -> "TextureSettings":
        own = from_folder(Path(self.name), info)
        if self.name.lower() in BUNDLED:
            self._picture = self.name.lower()
        elif re.fullmatch(r"[Dd]\d+", self.name):
            self._picture = data_folder() / "brodatz" / f"D{int(self.name[1:])}.gif"
            if not self._picture.is_file():
                raise ValueError(
                    f"The Brodatz texture {self.name} is missing: there is no {self._picture}. "
                    "Run `fuzzsweep fetch brodatz`, or point FUZZSWEEP_DATA at your copy."
                )
        elif own.is_file():
            self._picture = own
        else:
            known = [*BUNDLED, "D1 to D112", "the path of an image"]
            raise ValueError(f"{unknown('texture', self.name, known)} There is no file {own}.")
        return self

    def texture(self, zoom: float) -> Texture:
        return Texture(self._picture, self.turn, self.zoom * zoom)
