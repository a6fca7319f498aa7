"""The figures and the picture of docs/auto.md, on images that were not used in the design.

    python benchmarks/auto.py [families] [parts] [picture]

The first two need the public datasets. Times are CPU time on one thread. FAMILIES=pages,usc
measures some families only.
"""

import os
import time
from functools import partial
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pixel_classes
import yaml
from matplotlib import colormaps
from PIL import Image
from pixel_classes import Picture
from skimage import data
from threadpoolctl import threadpool_limits
from timing import run_sections

import fuzzsweep
from fuzzsweep.algorithms import FRFCM, Auto, FuzzyMRF, FuzzyRegionMerging
from fuzzsweep.algorithms.auto import estimator
from fuzzsweep.algorithms.auto.levels import Levels
from fuzzsweep.algorithms.auto.marks import Marks
from fuzzsweep.algorithms.auto.picture import Picture as Seen
from fuzzsweep.datasets import noise
from fuzzsweep.datasets.kinds import dataset_from

ROOT = Path(__file__).parents[1]
*MOSAICS, WEIZMANN = yaml.safe_load((ROOT / "sweeps/beyond.yaml").read_text())["datasets"]
METHODS = {"frfcm": FRFCM, "fuzzy-mrf": FuzzyMRF, "region-merging": FuzzyRegionMerging}
TESTS = {
    "no flat": (Levels, "are_flat", False),
    "no interwoven": (Levels, "are_interwoven", lambda *_: False),
    "no scan": (Seen, "is_masked_scan", False),
    "no marks": (Marks, "are_found", False),
    "no trial": (Levels, "may_be_flat", False),
}


def cases(written, variances=(0,), step=1):
    """Each `step`-th case, with Gaussian noise of each variance in turn, and its annotators."""
    written = {key: value for key, value in written.items() if key not in ("noise", "features")}
    for index, named in enumerate(list(dataset_from(written, ROOT).named_cases(0))[::step]):
        case, rng = named.recipe(), np.random.default_rng(index)
        image = noise.gaussian(case.data, rng, var=variances[index % len(variances)]).clip(0, 1)
        truths = [truth.codes for truth in case.truths]
        yield Picture.of(named.name, np.rint(image * 255), truths[0]), truths


def mosaics(*variances):
    for written in MOSAICS:
        yield from cases(written, variances)


def recurring():
    for written, layout in zip(MOSAICS, ["patchwork", "shards"] * 3, strict=True):
        yield from cases(written | {"layout": layout, "clusters": [6], "size": 320, "zoom": 1})


def classes(family, step=1):
    for picture in islice(family("test"), 0, None, step):
        yield picture, None


FAMILIES = {
    "phantoms": partial(classes, pixel_classes.phantoms, 3),
    "colour phantoms": partial(classes, pixel_classes.colour_phantoms, 2),
    "shaded phantoms": partial(classes, pixel_classes.shaded_phantoms),
    "other flat": partial(classes, pixel_classes.other_flat, 2),
    "slices": partial(classes, pixel_classes.slices, 3),
    "ibsr slices": partial(classes, pixel_classes.ibsr_slices),
    "pages": partial(classes, pixel_classes.pages),
    "nuclei": partial(classes, pixel_classes.nuclei),
    "scenes": partial(classes, pixel_classes.scenes),
    "usc": partial(cases, {"kind": "usc"}),
    "recurring": recurring,
    "mosaics": partial(mosaics, 0.01, 0.04, 0.04),
    "clean mosaics": partial(mosaics, 0),
    "weizmann": partial(cases, WEIZMANN, (0, 0.04)),
    "berkeley": partial(cases, {"kind": "bsds", "split": "val"}, (0, 0.04), 4),
}


def measured(family, method, picture, truths):
    """The score, which is F on pages, covering on Berkeley and else the accuracy; and the time."""
    grid, start = picture.grid, time.process_time()
    model = method(5 if family == "berkeley" else picture.k, random_state=0)
    labels = model.fit(picture.X, image_shape=grid.shape, roi=grid.roi).labels_
    seconds, known = time.process_time() - start, picture.truth >= 0
    if family == "berkeley":
        return fuzzsweep.score(grid.scatter(labels), truths, ["covering"])["covering"], seconds
    if family == "pages":
        return fuzzsweep.score(labels, picture.truth, ["dice_per_class"])["dice_per_class"][
            1
        ], seconds
    return fuzzsweep.score(labels[known], picture.truth[known], ["ca"])["ca"], seconds


def choice(family, picture):
    if picture.grid.ndim == 3:
        return estimator.CLASSES
    k = 5 if family == "berkeley" else picture.k
    return estimator.choose(picture.X, picture.grid.cropped, k).method


def families():
    """Mean scores, with those of auto without each of its tests, and the time that choosing adds"""
    for family in os.environ.get("FAMILIES", ",".join(FAMILIES)).split(","):
        rows = []
        for picture, truths in FAMILIES[family]():
            able = list(METHODS)[: 2 if picture.grid.ndim == 3 else 3]
            fits = {name: measured(family, METHODS[name], picture, truths) for name in able}
            row = {name: score for name, (score, _) in fits.items()}
            start = time.process_time()
            chosen = choice(family, picture)
            row["choosing s"], row["fit s"] = time.process_time() - start, fits[chosen][1]
            row["auto"], row["to mrf"] = row[chosen], chosen == estimator.CLASSES
            for name, replacement in TESTS.items():
                with patch.object(*replacement):  # without a test, fewer images are classes
                    row[name] = row[choice(family, picture) if row["to mrf"] else chosen]
            rows.append(row)
        print(family, len(rows), pd.DataFrame(rows).mean().round(4).to_dict(), flush=True)


def parts():
    """Region merging with its smoothness found, and fixed"""
    for family in ("usc", "recurring"):
        for smoothness in (None, 5, 1):
            method = partial(FuzzyRegionMerging, smoothness=smoothness)
            scores = [measured(family, method, *each)[0] for each in FAMILIES[family]()]
            print(family, smoothness, round(np.mean(scores), 3), flush=True)


def picture():
    """docs/auto.png, from generated images and scikit-image's samples"""
    rng = np.random.default_rng(0)
    flat = {"kind": "phantoms", "clusters": 4, "layout": "shapes", "size": 192}
    textures = ["brick", "grass", "gravel", {"name": "brick", "turn": 90}]
    mosaic = {"kind": "mosaic", "textures": textures, "layout": "patchwork", "size": 384}
    flat, mosaic = (next(cases(each))[0] for each in (flat, mosaic))
    flat = noise.salt_pepper(noise.gaussian(flat.X / 255, rng, var=0.01), rng, 0.1).clip(0, 1)
    head = np.digitize(data.shepp_logan_phantom(), [0.05, 0.25, 0.7]) / np.float32(4)
    images = [
        (data.horse(), 2),
        (flat.reshape(192, 192), 4),
        (noise.rician(noise.bias_field(head, rng, 0.4), rng, std=0.05), 4),
        (data.page()[:, :250], 2),
        (data.hubble_deep_field()[:400, :400], 2),
        (mosaic.X.reshape(384, 384), 4),
        (data.coffee(), 4),
    ]
    columns = []
    for image, k in images:
        model = Auto(k, random_state=0).fit(image=image)
        print(model.note_)
        shown = np.atleast_3d(image / image.max()) * np.ones(3)
        labels = colormaps["tab10"](model.labels_.reshape(image.shape[:2]))[..., :3]
        pair = (Image.fromarray((each * 255).astype("u1")) for each in (shown, labels))
        tiles = [np.asarray(each.resize((128, 128))) for each in pair]
        columns.append(
            np.vstack(np.pad(tiles, [(0, 0), (2, 2), (2, 2), (0, 0)], constant_values=255))
        )
    Image.fromarray(np.hstack(columns)).quantize(128).save(ROOT / "docs/auto.png", optimize=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        run_sections(families, parts, picture)
