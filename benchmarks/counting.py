"""How often `auto` finds the true number of clusters, on images that were not used in the design.

    python benchmarks/counting.py [classes] [textures] [photographs]

It needs the public datasets. Times are CPU time on one thread.
"""

import time
from collections import Counter
from itertools import islice

import numpy as np
import pixel_classes
from auto import FAMILIES, MOSAICS, cases
from threadpoolctl import threadpool_limits
from timing import run_sections

import fuzzsweep
from fuzzsweep.algorithms import Auto

SAMPLES = ["brick", "grass", "gravel", {"name": "brick", "turn": 90}]  # scikit-image's


def fitted(picture, k=None):
    grid = picture.grid
    return Auto(k, random_state=0).fit(picture.X, image_shape=grid.shape, roi=grid.roi)


def report(name, pictures):
    start = time.process_time()
    excess = np.array([fitted(picture).n_clusters_ - picture.k for picture in pictures])
    print(
        f"{name:28}{len(excess):4} right {np.mean(excess == 0):.0%}, within one "
        f"{np.mean(abs(excess) <= 1):.0%}, {(time.process_time() - start) / len(excess):.2f} s",
        dict(sorted(Counter(excess.tolist()).items())),
        flush=True,
    )


def classes():
    """Flat classes, brains and pages; the counts are of the number found less the true one"""
    steps = {"phantoms": 1, "colour_phantoms": 4, "other_flat": 2, "shaded_phantoms": 1}
    for name, step in (steps | {"slices": 3, "ibsr_slices": 2, "pages": 1}).items():
        report(name, islice(getattr(pixel_classes, name)("test"), 0, None, step))


def textures():
    """Mosaics of the Brodatz textures that were set aside, and of scikit-image's"""
    varied = {"clusters": [2, 3, 4, 5, 6, 7]}
    for size, variance in [(100, 0), (256, 0), (100, 0.01), (256, 0.01)]:
        pairs = (cases(each | varied | {"size": size}, (variance,)) for each in MOSAICS)
        report(f"brodatz {size} {variance}", (picture for each in pairs for picture, _ in each))
    samples = {"kind": "mosaic", "textures": SAMPLES, "clusters": [2, 3, 4] * 6, "size": 128}
    report("scikit-image's", (picture for picture, _ in cases(samples, (0, 0.0025))))
    for name in ("usc", "recurring"):
        report(name, (picture for picture, _ in FAMILIES[name]()))


def photographs():
    """Covering on a quarter of BSDS500 val, with the number found and with five regions"""
    rows = []
    for picture, truths in cases({"kind": "bsds", "split": "val"}, step=4):
        start = time.process_time()
        found = fitted(picture)
        seconds = time.process_time() - start
        maps = (picture.grid.scatter(each.labels_) for each in (found, fitted(picture, 5)))
        scores = [fuzzsweep.score(each, truths, ["covering"])["covering"] for each in maps]
        rows.append([*scores, seconds, found.n_clusters_])
    print(np.mean(rows, axis=0).round(3), "found:", sorted(row[-1] for row in rows))


if __name__ == "__main__":
    with threadpool_limits(1):
        run_sections(classes, textures, photographs)
