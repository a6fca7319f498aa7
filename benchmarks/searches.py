"""What Optuna finds for its evaluations, and what pruning saves and loses.

    python benchmarks/searches.py [grid] [regret] [pruning]

Needs `fuzzsweep fetch brodatz`. Runs are kept in runs/, so a second call only reads them.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import fuzzsweep

SEEDS = 10
TEXTURES = ["D4", "D16", "D19", "D37", "D55", "D68", "D84"]
MOSAICS = {"kind": "mosaic", "textures": TEXTURES, "size": 64}
SPACE = {
    "features.smoothing": {"low": 1, "high": 16, "step": 1},
    "m": {"low": 1.05, "high": 3, "log": True},
    "n_clusters": {"low": 2, "high": 10, "type": "int"},
    "beta": {"low": 0.1, "high": 100_000, "log": True},
}


def run(sweep):
    return fuzzsweep.run(sweep, workers=1, report=False)


def search(label, **options):
    """One fixed start, so that every search of a picture climbs the same landscape."""
    params = {"random_state": 0, "max_iter": 100}
    optuna = {"space": SPACE} | options
    return {"name": "kl-tfcm-f", "label": label, "params": params, "optuna": optuna}


def grid():
    """30 evaluations against the 99-point grid, both chosen by the oracle."""
    table = run({"name": "kl-tfcm-optuna", "extends": "kl-tfcm-optuna", "label_maps": "none"})
    table = table.table().droplevel(["dataset", "noise", "level"]).eval("gap = grid - optuna")
    print(table.round(4))
    gap = table["gap"]
    print(f"Gap: mean {gap.mean():.4f}, worst {gap.max():.4f} ({gap.idxmax()}); target 0.005")


def regret():
    """TPE against random search. A case's name seeds its search, and its `draw` the picture."""
    cases = [
        {"name": f"{k}-{seed}", "draw": f"picture-{k}", "clusters": k}
        for k in (3, 4, 5, 6)
        for seed in range(SEEDS)
    ]
    results = run(
        {
            "name": "search-regret",
            "metrics": ["nmi"],
            "select": "oracle",
            "label_maps": "none",
            "datasets": [MOSAICS | {"cases": cases}],
            "algorithms": [search(s, sampler=s, evaluations=60) for s in ("tpe", "random")],
        }
    )
    found = results.table().set_axis(
        pd.MultiIndex.from_tuples(
            [tuple(case.split("-")) for case in results.scenes.get_level_values("case")],
            names=["clusters", "seed"],
        )
    )
    best_known = found.max(axis="columns").groupby("clusters").transform("max")
    regrets = found.rsub(best_known, axis="index")
    print(regrets.groupby("clusters").mean().round(4))
    tpe, random = regrets.groupby("seed").mean().T.to_numpy()

    def saving(tpe, random):
        return 1 - tpe.mean() / random.mean()

    low, high = stats.bootstrap((tpe, random), saving, paired=True, rng=0).confidence_interval
    print(
        f"Regret: TPE {tpe.mean():.4f}, random {random.mean():.4f}: {saving(tpe, random):.0%} lower"
        f" (95% interval over seeds {low:.0%} to {high:.0%}); target 30%"
    )


def pruning():
    """Held-out searches of 40 evaluations in 3 folds, with and without; a seed is 12 mosaics."""
    space = {name: SPACE[name] for name in ("m", "n_clusters", "beta")}  # new features are dear
    rows = []
    for seed in range(SEEDS // 2):
        results = run(
            {
                "name": f"search-pruning-{seed}",
                "seed": seed,
                "metrics": ["nmi"],
                "select": "held-out",
                "folds": 3,
                "label_maps": "none",
                "datasets": [MOSAICS | {"clusters": [3, 4, 5, 6] * 3}],
                "algorithms": [
                    search(label, space=space, evaluations=40, prune=label == "pruned")
                    for label in ("whole", "pruned")
                ],
            }
        )
        fits = results.fits.groupby("algorithm").size()
        rows.append(pd.concat({"fits": fits, "nmi": results.overall()}))
    table = pd.DataFrame(rows).rename_axis("seed")
    print(table.round(4))
    saved = 1 - table["fits", "pruned"].sum() / table["fits", "whole"].sum()
    lost = np.asarray(table["nmi", "whole"] - table["nmi", "pruned"])
    print(f"Pruning saves {saved:.0%} of the fits and loses {lost.mean():.4f} NMI", end=" ")
    print(f"(standard error over seeds {stats.sem(lost):.4f})")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (grid, regret, pruning)}
    for name in sys.argv[1:] or parts:
        parts[name]()
