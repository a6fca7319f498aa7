"""The figures and the picture of docs/deep-regions.md. Needs the extra `deep`.

    python benchmarks/deep_regions.py [speed] [berkeley] [weizmann] [picture]

`berkeley` and `weizmann` run or resume sweeps under runs/, and need the public datasets. Times
are CPU time on one thread.
"""

import os
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from ruamel.yaml import YAML
from skimage import data
from skimage.color import label2rgb
from skimage.segmentation import mark_boundaries
from threadpoolctl import threadpool_limits
from timing import best_times, run_sections

import fuzzsweep
from fuzzsweep.algorithms import DeepRegions
from fuzzsweep.algorithms.deep.features import dinov2

ROOT = Path(__file__).parents[1]
OURS = "deep-regions"


def speed():
    """Seconds with the model loaded: a whole fit, its features, and one more cut"""
    for size, repeats in (((481, 321), 5), ((4000, 3000), 1)):
        image = np.asarray(Image.fromarray(data.coffee()).resize(size))
        model = DeepRegions().fit(image=image[:99, :99])
        calls = partial(model.fit, image=image), partial(dinov2, image)
        times = best_times(*calls, repeats=repeats)
        (cut,) = best_times(partial(model.hierarchy_.cut, scale=2))
        print(size, *(f"{each:.2f}" for each in times), f"{cut:.4f}")


def berkeley():
    """BSDS500 val: the defaults, and the best common scale with and without some parts"""
    scales = {"name": OURS, "grid": {"scale": [2 ** (step / 2) for step in range(-6, 3)]}}
    sweep = {
        "name": "deep-berkeley",
        "metrics": ["pri", "voi", "covering", "boundary_f"],
        "datasets": [{"kind": "bsds", "split": "val"}],
        "algorithms": [
            {"name": OURS, "params": {"n_clusters": None}},
            scales | {"label": "scales"},
            scales | {"label": "no colour", "params": {"colour": 0}},
            {
                "name": OURS,
                "label": "no edges",
                "params": {"edges": False},
                "grid": {"scale": [2 ** (step / 2) for step in range(-11, -1)]},
            },
        ],
        "trials": 1,
    }
    results = fuzzsweep.run(sweep, workers=0, report=False)
    for metric in sweep["metrics"]:
        print(metric, f"default {results.overall(metric)[OURS]:.3f}")
        print("  ODS", results.ods(metric).round(3).to_dict())
        print("  OIS", results.ois(metric).round(3).to_dict())
    print("regions", results.selected.query("algorithm == @OURS").clusters.describe().to_dict())


def weizmann():
    """The error, 1 - CA, with K = 2, by whether a photograph was set aside"""
    sweep = {
        "name": "deep-weizmann",
        "metrics": ["ca"],
        "datasets": [{"kind": "weizmann", "objects": 1}],
        "noise": ["none", {"kind": "gaussian", "var": 0.04}],
        "algorithms": [OURS, "region-merging"],
        "trials": 1,
    }
    errors = 1 - fuzzsweep.run(sweep, workers=0, report=False).table("ca")
    set_aside = YAML(typ="safe").load(ROOT / "sweeps/beyond.yaml")["datasets"][-1]["cases"]
    groups = errors.groupby([errors.index.isin(set_aside, level="case"), "noise"])
    print(groups.agg(["mean", "count"]).round(3).to_string())


def picture():
    """Draws docs/deep-regions.jpg"""
    images = data.coffee(), data.rocket()[:426], np.dstack([data.camera()[50:391]] * 3)
    titles = ["Image", "dinov2", "Hierarchy", "Default", "Two regions"]
    figure = Figure(figsize=(10, 4.3), dpi=140, layout="constrained")
    figure.get_layout_engine().set(w_pad=0.02, h_pad=0.02, wspace=0, hspace=0)
    rows = figure.subplots(3, 5, subplot_kw={"xticks": [], "yticks": []})
    for panels, image in zip(rows, images, strict=True):
        features = dinov2(image)
        panels[0].imshow(image)
        leading = features[..., :3] - features[..., :3].min(axis=(0, 1))
        panels[1].imshow(leading / leading.max(axis=(0, 1)))
        for panel, count in zip(panels[3:], (None, 2), strict=True):
            model = DeepRegions(count).fit(image=image, patch_features=features)
            labels = model.labels_.reshape(image.shape[:2]) + 1
            means = label2rgb(labels, image, kind="avg")
            panel.imshow(mark_boundaries(means, labels, (1, 1, 0), mode="thick"))
        panels[2].imshow(model.hierarchy_.contours() ** 0.5, "gray_r", vmin=0, vmax=1.2)
    for panel, title in zip(rows[0], titles, strict=True):
        panel.set_title(title, fontsize=10)
    figure.savefig(ROOT / "docs/deep-regions.jpg", pil_kwargs={"quality": 85})


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    with threadpool_limits(1):
        run_sections(speed, berkeley, weizmann, picture)
