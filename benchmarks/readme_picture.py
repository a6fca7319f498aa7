"""Draws docs/segments.jpg: `fuzzsweep.segment`, given K, a brain's mask and a photograph's method.

    pip install ".[deep]" nilearn    # nilearn for its copy of the ICBM 2009a template
    python benchmarks/readme_picture.py

docs/licence.md has the images' credits and terms.
"""

from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from nilearn.datasets import load_mni152_brain_mask, load_mni152_template
from skimage import data

import fuzzsweep
from fuzzsweep.datasets import layouts, noise

FILE = Path(__file__).parents[1] / "docs/segments.jpg"
COLOURS = ["black", "#0072b2", "#009e73", "#f0e442", "#d55e00", "#cc79a7"]  # Okabe and Ito's


def brain():
    """One slice of a volume that is segmented whole, under a bias field and Rician noise."""
    rng = np.random.default_rng(0)
    roi = load_mni152_brain_mask(resolution=1).get_fdata() > 0
    scan = load_mni152_template(resolution=1).get_fdata(dtype=np.float32)
    scan = roi * noise.rician(noise.bias_field(scan[..., None], rng, 0.3), rng, std=0.04)[..., 0]
    labels = fuzzsweep.segment(scan, 3, roi=roi, axes="xyz")
    return [np.rot90(each[:, 18:215, 85]) for each in (scan, labels)]


def photograph():
    image = data.coffee()[:, 90:490]
    return image, fuzzsweep.segment(image, 4, algorithm="deep-regions") + 1


def textures():
    rng = np.random.default_rng(0)
    samples = np.array([data.brick(), data.grass(), data.gravel(), data.brick().T])[:, ::2, ::2]
    mosaic = np.choose(layouts.voronoi((256, 256), 4, rng), samples) / 255
    image = noise.gaussian(mosaic, rng, std=0.05).clip(0, 1)
    return image, fuzzsweep.segment(image, 4) + 1


if __name__ == "__main__":
    examples = {
        "A noisy, shaded brain": brain,
        "A photograph, by deep-regions": photograph,
        "Textures": textures,
    }
    figure = Figure(figsize=(9, 1.75), dpi=160, layout="constrained")
    figure.get_layout_engine().set(w_pad=0.01, h_pad=0.02, wspace=0)
    parts = figure.subfigures(1, 3, wspace=0.02)
    for part, (title, make) in zip(parts, examples.items(), strict=True):
        image, labels = make()
        part.suptitle(title, fontsize=10)
        left, right = part.subplots(
            1, 2, subplot_kw={"xticks": [], "yticks": [], "frame_on": False}
        )
        left.imshow(image, cmap="gray")
        right.imshow(labels, ListedColormap(COLOURS), vmin=0, vmax=5, interpolation_stage="rgba")
    figure.savefig(FILE, pil_kwargs={"quality": 88, "subsampling": 0})
