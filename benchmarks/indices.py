"""How well each label-free index chooses parameters."""

import os
from pathlib import Path

import numpy as np

GRIDS = {
    "m": ("fcm", {"m": [1.1, 1.25, 1.5, 2, 2.5, 3, 4]}),
    "K": ("fcm", {"n_clusters": [2, 3, 4, 5, 6, 7, 8, 9, 10]}),
    "smoothing": ("fcm", {"features.smoothing": [0, 1, 2, 3, 4, 6, 8, 12]}),
    "β × λ": ("kl-tfcm-f", {"beta": [0.1, 1, 10, 100, 1000], "lam": [0, 1, 10, 100]}),
}
CASES = {"design": 60, "test": 48}


def mosaics(part):
    """Design cases have the odd-numbered Brodatz textures, and test cases the even ones."""
    odd = part == "design"
    numbers = sorted(int(f.stem[1:]) for f in Path(os.environ["FUZZSWEEP_DATA"]).glob("brodatz/D*"))
    pool = [f"D{number}" for number in numbers if number % 2 == odd]
    rng = np.random.default_rng(int(odd))
    return [
        {
            "name": f"{part}-{i}",
            "kind": "mosaic",
            "textures": rng.choice(pool, 7, replace=False).tolist(),
            "cases": [{"name": f"{part}-{i}", "clusters": 2 + i % 6}],
            "zoom": float(rng.choice([0.25, 0.35, 0.5, 0.7, 1])),
            "size": int(rng.choice([80, 100, 128, 160])),
            "layout": str(rng.choice(["voronoi", "voronoi", "blocks", "bands"])),
            "noise": [{"kind": "gaussian", "std": float(rng.choice([0, 0, 0.05, 0.1, 0.2]))}],
        }
        for i in range(CASES[part])
    ]
