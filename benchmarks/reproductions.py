"""Runs the papers' sweeps into runs/, and prints the tables of docs/reproductions.md.

    python benchmarks/reproductions.py [first] [transfer] [second] [ablation] [weizmann] [frfcm]

Needs the public datasets under $FUZZSWEEP_DATA. For the times, start with an empty runs/.
"""

import pandas as pd
from timing import run_sections, timed_command

import fuzzsweep
from fuzzsweep.pipeline.results.summaries import without_oracle
from fuzzsweep.sweeps.sweep import open_sweep


def run(name):
    timed = timed_command("run", name, "--json")
    print(f"{name}: {timed.json['computed']:,} fits computed in {timed.seconds:.0f} s")
    return fuzzsweep.load(f"runs/{name}")


def show(columns, digits=3):
    table = pd.DataFrame(columns).map(lambda v: "–" if pd.isna(v) else f"{v:.{digits}f}")
    print(
        "", f"| | {' | '.join(table.columns)} |", "|---" + "|--:" * table.shape[1] + "|", sep="\n"
    )
    for name, *cells in table.itertuples():
        print(f"| {name} | {' | '.join(cells)} |")


def first():
    """Tables 4 and A1 of the KL-TFCM paper: mean geometric NMI"""
    results = run("kl-tfcm-full")
    tables = {
        "published": results.published(),
        "oracle": results.table(),
        "held-out": without_oracle(results).table(),
    }
    equal = tables["oracle"]["tsc"].notna()
    parts = {"equal K": equal, "fewer": ~equal}
    show(
        {
            f"{part}, {how}": t[rows].mean()
            for part, rows in parts.items()
            for how, t in tables.items()
        }
    )
    print(results.baselines().mean(), results.table().mean(), results.optimism(), sep="\n")


def transfer():
    """Four models with and without transfer: mean geometric NMI"""
    results = run("kl-transfer")
    collapsed = results.selected.groupby("algorithm").collapsed.mean()
    columns = {"oracle": results.table().mean(), "held-out": without_oracle(results).table().mean()}
    show(columns | {"collapsed": collapsed[results.algorithms]})


def second():
    """Tables 2-7 of the MKT-RFCCA paper: best five of ten"""
    results = run("mkt-rfcca")
    columns = {}
    for metric in ("ca", "nmi"):
        both = {"published": results.published(metric), "ours": results.table(metric, "best-five")}
        for algorithm in ("fcm", "mkt-rfcca"):
            for whose, table in both.items():
                columns[f"{algorithm} {metric}, {whose}"] = (
                    table[algorithm].iloc[:10].droplevel([0, 2, 3])
                )
    show(columns, 4)
    ours, published = results.table("ca", "best-five"), results.published("ca")
    both = {"published": published, "ours": ours, "plain mean": results.table("ca")}
    show(
        {
            f"{d}, {whose}": t.loc[d].mean()
            for d in ("berkeley", "weizmann")
            for whose, t in both.items()
        }
    )
    gaps = (ours - published)[["fcm", "mkt-rfcca"]].iloc[10:]
    print("Berkeley without 241004:", gaps.loc["berkeley"].drop("241004", level=0).mean(), sep="\n")
    print(gaps[gaps.abs().max(axis=1) > 0.05].round(2).to_string())


def ablation():
    """Thresholds and views: mean CA"""
    show(run("mkt-rfcca-ablation").table("ca").groupby("dataset", sort=False).mean().T)


def weizmann():
    """The MKT-RFCCA paper's ten Weizmann images, and the others"""
    results = run("weizmann")
    listed = open_sweep("mkt-rfcca")[0].datasets[2]["cases"]
    names = [case["name"] if isinstance(case, dict) else case for case in listed]
    table, columns = results.table("ca"), {}
    theirs = table.index.get_level_values("case").isin(names)
    for rows in (theirs, ~theirs):
        part = f"{rows.sum() // 4} images"
        columns[f"{part}, closeness"] = fuzzsweep.topsis(table[rows].T, "none")
        columns[f"{part}, CA"] = table[rows].join(results.baselines("ca")).mean()
        columns[f"{part}, NMI"] = results.table("nmi")[rows].mean()
    show(pd.DataFrame(columns).sort_values(list(columns)[3], ascending=False))


def frfcm():
    """Tables III and IV of the FRFCM paper: accuracy in percent, ours and published"""
    published = 100 * run("frfcm").published().droplevel(0)
    tables = []
    for seed in range(30):  # the paper's runs each have their own noise
        sweep = {"extends": "frfcm", "seed": seed, "trials": 1, "label_maps": "none"}
        results = fuzzsweep.run(
            sweep, f"runs/frfcm-{seed}", workers=0, report=False, progress=False
        )
        tables.append(100 * results.table().droplevel(0))
    ours = sum(tables) / len(tables)
    print("", f"| | {' | '.join(ours.columns)} |", "|---" + "|--:" * ours.shape[1] + "|", sep="\n")
    for row in ours.index:
        cells = (
            f"{a:.1f} ({b:.1f})" for a, b in zip(ours.loc[row], published.loc[row], strict=True)
        )
        print(f"| {' '.join(map(str, row))} | {' | '.join(cells)} |")
    print((ours - published).round(2).to_string())


if __name__ == "__main__":
    run_sections(first, transfer, second, ablation, weizmann, frfcm)
