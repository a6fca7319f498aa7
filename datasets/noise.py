"""Noise for images on a 0-1 scale. Every pixel and band is disturbed independently."""

import io
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from fuzzsweep.algorithms.parameters import Allowed, Positive, number, whole

Pixels = NDArray[Any]
_UNIT = number("from 0 to 1, as images are on a 0-1 scale", lambda v: 0 <= v <= 1)
Spread = Annotated[float | None, _UNIT.or_none()]


def _normal(image: Pixels, rng: Generator, std: float | None, var: float | None) -> Pixels:
    if (std is None) == (var is None):
        raise ValueError("Give either std or var.")
    scale = std if std is not None else np.sqrt(var or 0)
    return rng.standard_normal(image.shape, np.float32) * np.float32(scale)


def gaussian(image: Pixels, rng: Generator, std: Spread = None, var: Spread = None) -> Pixels:
    """Adds a normal deviate."""
    return np.asarray(image + _normal(image, rng, std, var))


def speckle(image: Pixels, rng: Generator, std: Spread = None, var: Spread = None) -> Pixels:
    """Multiplies by 1 plus a normal deviate."""
    return np.asarray(image * (1 + _normal(image, rng, std, var)))


def rician(image: Pixels, rng: Generator, std: Spread = None, var: Spread = None) -> Pixels:
    """The magnitude after complex normal noise, as in MRI."""
    return np.asarray(np.hypot(gaussian(image, rng, std, var), _normal(image, rng, std, var)))


def salt_pepper(image: Pixels, rng: Generator, amount: Annotated[float, _UNIT]) -> Pixels:
    """Sets a share `amount` of the values to 0 or 1, half each."""
    draw = rng.random(image.shape, np.float32)
    return np.where(draw < amount, draw < amount / 2, image)


def poisson(image: Pixels, rng: Generator, peak: Positive = 255) -> Pixels:
    """Photon counts, where white has a mean of `peak`."""
    return np.asarray(rng.poisson(image * peak) / peak)


_QUALITY = Allowed("a whole number from 1 to 100", lambda v: whole(1).test(v) and v <= 100)


def jpeg(image: Pixels, rng: Generator, quality: Annotated[int, _QUALITY] = 75) -> Pixels:
    """Saves as JPEG, with 4:2:0 chroma, and reads back."""
    if image.shape[2:] not in ((), (3,)):
        raise ValueError(f"JPEG needs a grey or RGB image, not {image.shape[2]} bands.")
    file = io.BytesIO()
    eight_bit = Image.fromarray(np.rint(image * 255).astype(np.uint8))
    eight_bit.save(file, "JPEG", quality=quality, subsampling="4:2:0")
    return np.asarray(Image.open(file), np.float32) / 255


NOISES: dict[str, Callable[..., Pixels]] = {
    "gaussian": gaussian,
    "salt-pepper": salt_pepper,
    "speckle": speckle,
    "poisson": poisson,
    "rician": rician,
    "jpeg": jpeg,
}


def is_eight_bit(image: Pixels) -> bool:
    """Whether every value is one of the 256 levels, whatever kind of file it came from."""
    return bool(np.abs(image * 255 - np.rint(image * 255)).max() < 1e-4)


def disturb(image: Pixels, steps: Iterable[Callable[[Pixels], Pixels]]) -> NDArray[np.float32]:
    """Apply steps in order; each is clipped to 0-1, and rounded if the picture is 8-bit."""
    eight_bit = is_eight_bit(image)
    for step in steps:
        noisy = np.asarray(step(image.copy()), np.float32)
        if noisy.shape != image.shape or np.isnan(noisy).any():
            raise ValueError(f"Noise must return an image of the shape {image.shape} without NaN.")
        noisy = np.clip(noisy, 0, 1)
        image = np.rint(noisy * 255) / 255 if eight_bit else noisy
    return image
