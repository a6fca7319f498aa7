"""Small pictures, and ways to save them: each is a function of the path and the values."""

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

RGB = np.random.default_rng(0).integers(0, 256, (18, 24, 3), np.uint8)
GREY = RGB[..., 0]
DEEP = np.random.default_rng(1).integers(0, 65536, (18, 24, 3), np.uint16)
TINT = np.outer([1, 0, 0], np.arange(256) * 257).astype(np.uint16)


def pillow(mode=None, **options):
    return lambda path, values: Image.fromarray(values).convert(mode).save(path, **options)


def png16(path, values):
    path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(values)))


def tiff(**options):
    return lambda path, values: tifffile.imwrite(path, values, **options)


def with_palette(palette):
    def write(path, labels):
        image = Image.fromarray(labels)
        image.putpalette(palette.tobytes())
        image.save(path, bits=8)

    return write
