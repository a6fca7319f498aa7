"""The figures of docs/region-merging.md. Times are CPU time on one thread.

    python benchmarks/merging.py [speed] [large] [released] [beyond] [sources] [berkeley]

The last three run or resume sweeps under runs/, and need the public datasets. `large` reports the
peak memory of the process, so run it alone. `released` needs the datasets too, and RELEASED_PYTHON,
the interpreter of an environment with fuzzsweep 0.1.0.
"""

import os
import pickle
import resource
import sys
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen

import pandas as pd
from auto import WEIZMANN, cases, mosaics
from rough import noisy_pixels
from scipy.stats import wilcoxon
from skimage.segmentation import felzenszwalb
from threadpoolctl import threadpool_limits
from timing import best_times, run_sections

import fuzzsweep
from fuzzsweep.algorithms import FuzzyRegionMerging, Source

OURS = "region-merging"


def photograph(shape):
    return noisy_pixels(shape).reshape(*shape, 3) / 255


def fitting(image, source=None):
    return partial(FuzzyRegionMerging(5, random_state=0).fit, image=image, source=source)


def speed():
    """Seconds for a noisy colour photograph, K = 5"""
    image = photograph((321, 481))
    saved = FuzzyRegionMerging(5, random_state=0).prototypes(image)
    sources = {"no source": None, "prototypes": saved, "source image": Source(image, image=image)}
    times = best_times(*(fitting(image, each) for each in sources.values()), repeats=3)
    print("321 x 481:", *(f"{name} {t:.2f}" for name, t in zip(sources, times, strict=True)))


def large():
    """Seconds and peak memory, the image included, as it grows"""
    fitting(photograph((100, 100)))()
    for side in (1000, 2000, 5000):
        (seconds,) = best_times(fitting(photograph((side, side))), repeats=1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{side**2 / 1e6:3.0f} megapixels {seconds:6.1f} s {peak:5.2f} GiB")


def _answer(peer, picture, k):
    pickle.dump((picture.grid.scatter(picture.X), k), peer.stdin)
    peer.stdin.flush()
    labels, seconds = pickle.load(peer.stdout)
    return picture.grid.scatter(labels), seconds


def released():
    """The scores and CPU seconds of version 0.1.0 and of this one, which take turns"""
    script = Path(__file__).with_name("peer_merging.py")
    start = partial(Popen, stdin=PIPE, stdout=PIPE)
    families = [
        ("mosaics", mosaics(0, 0.01, 0.04), None, "ca"),
        ("berkeley", cases({"kind": "bsds", "split": "val"}), 5, "covering"),
        ("weizmann", cases(WEIZMANN, (0, 0.04)), None, "ca"),
    ]
    with (
        start([os.environ["RELEASED_PYTHON"], script]) as old,
        start([sys.executable, script]) as new,
    ):
        for family, pictures, k, metric in families:
            if family not in os.environ.get("FAMILIES", family):
                continue
            rows = []
            for picture, truths in pictures:
                maps, times = zip(
                    *(_answer(p, picture, k or picture.k) for p in (old, new)), strict=True
                )
                scores = [
                    fuzzsweep.score(each, truths if k else truths[0], [metric])[metric]
                    for each in maps
                ]
                rows.append([*scores, *times])
            table = pd.DataFrame(rows, columns=["old", "new", "old s", "new s"])
            times = table[["old s", "new s"]].iloc[1:].mean()  # the first fit loads the kernels
            print(
                f"{family} {len(table)}: {metric} {table.old.mean():.3f} to {table.new.mean():.3f} "
                f"(standard error {(table.new - table.old).sem():.3f}), "
                f"{times['old s']:.3f} s to {times['new s']:.3f} s",
                flush=True,
            )


def selected(sweep):
    """With `kind`, the dataset's name up to its group, and `picture`, which pairs the rows."""
    rows = fuzzsweep.run(sweep, report=False).selected.query("status == 'ok'")
    parts = rows.dataset.astype(str).str.partition("-")
    return rows.assign(kind=parts[0], picture=parts[2] + rows.case)


def beyond():
    """Mean scores on the mosaics and photographs that were set aside"""
    rows = selected("beyond")
    rows.loc[(rows.kind == "weizmann") & (rows.noise == "none"), "kind"] = "weizmann, clean"
    print(rows.pivot_table(["ca", "nmi"], "algorithm", "kind").round(3).to_string())


def sources():
    """What each kind of source adds to no source, and Wilcoxon's p"""
    rows = selected("beyond").query("kind == 'mosaics'")
    related, alone = (rows[rows.algorithm == name] for name in (OURS, "no source"))
    rows = pd.concat([related, alone.assign(kind="none"), selected("beyond-sources")])
    for metric in ("ca", "nmi"):
        scores = rows.pivot_table(metric, "picture", "kind")
        for kind, gains in scores.drop(columns="none").sub(scores["none"], axis=0).items():
            mean, p = scores[kind].mean(), wilcoxon(gains).pvalue
            print(f"{metric:4}{kind:10} {mean:.3f} {gains.mean():+.3f} p={p:.2g} n={gains.count()}")


def graph_based(image, scale=300):
    return felzenszwalb(image, scale, sigma=1.5, min_size=1500)


def berkeley():
    """BSDS500 val, K = 5; Felzenszwalb's scale is chosen on other images"""
    sweep = {
        "name": "beyond-berkeley",
        "metrics": ["pri", "voi", "covering"],
        "datasets": [{"kind": "bsds", "split": "val", "clusters": 5}],
        "noise": ["none", {"kind": "gaussian", "var": 0.04}],
        "algorithms": [OURS, "mkt-rfcca", {"name": graph_based, "grid": {"scale": [30, 100, 300]}}],
    }
    results = fuzzsweep.run(sweep, workers=0, report=False)
    print(results.chosen.iloc[:, -1].value_counts())
    for metric in sweep["metrics"]:
        for noise, table in results.table(metric).groupby("noise"):
            print(metric, noise, results.overall(metric, table).round(3).to_dict())


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    with threadpool_limits(1):
        run_sections(speed, large, released, beyond, sources, berkeley)
