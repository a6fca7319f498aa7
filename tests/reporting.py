"""Runs that between them reach every part of a report, with methods that take no time."""

import numpy as np
import pandas as pd
from sweeping import run_here, write_table

HOSTILE = ["<script>alert(1)</script>", "=1+1", "a_b & 50% $x^{", "[é|λ] \\ 中 --"]


def threshold(image, cut=0.5, blur=0, random_state=0):
    rng = np.random.default_rng(random_state)
    return (image + rng.normal(0, 0.02 + blur, image.shape) > cut).astype(int)


def first_column(X, random_state):
    return (X[:, 0] + np.random.default_rng(random_state).normal(0, 1, len(X)) > 0).astype(int)


def fussy(image):
    if image.shape[1] == 20:
        raise RuntimeError("<b>too narrow</b>")
    return (image > 0.3).astype(int)


def broken(X):
    raise RuntimeError("=no")


def pictures(count=12, truth=True):
    """A bright band on a dark ground; the first is 20 pixels wide."""
    images, truths = {}, {}
    for i in range(count):
        mask = np.indices((16, 20 + i)).sum(axis=0) % 16 < 5 + i % 4
        grain = np.random.default_rng(i).normal(0, 25, mask.shape)
        images[f"p{i}"] = (80 + 100 * mask + grain).clip(0, 255).astype(np.uint8)
        truths[f"p{i}"] = mask.astype(np.uint8)
    labelled = {"truth": truths} if truth else {"clusters": 2}
    return {"name": "bands", "kind": "images", "images": images, **labelled}


def entry(label, **keys):
    return {"name": threshold, "label": label, **keys}


def full_run(folder):
    published = {"case": "p1", "metric": "dice", "algorithm": "ours", "value": [0.75]}
    pd.DataFrame(published).to_csv(folder / "published.csv", index=False)
    search = {"evaluations": 4, "space": {"cut": {"low": 0.0, "high": 0.3}}}
    sweep = {
        "name": "<img src=x onerror=alert(1)>",
        "trials": 6,
        "metrics": ["dice", "voi"],
        "select": "oracle",
        "aggregate": "best-five",
        "reference": "ours",
        "published": str(folder / "published.csv"),
        "datasets": [pictures(10)],
        "noise": ["none", {"kind": "gaussian", "std": 0.1}],
        "algorithms": [
            entry("ours", grid={"cut": [0.45, 0.5], "blur": [0, 0.1]}),
            entry(HOSTILE[0], params={"blur": 0.2}),
            entry(HOSTILE[1], grid={"blur": [0.3, 0.4]}),
            entry(HOSTILE[2], optuna=search),
            entry(HOSTILE[3], params={"cut": 0.7}, ablation=True),
        ],
    }
    return run_here(sweep, folder / "run", report=True)


def tables(folder):
    return [write_table(folder / f"t{seed}.csv", seed, k=2) for seed in range(2)]
