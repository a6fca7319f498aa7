"""The figure and the table of docs/transfer.md, from a run of the built-in `transfer-study`.

    fuzzsweep run transfer-study
    python benchmarks/transfer_study.py [runs/transfer-study] [docs/transfer.png]

A gain is a difference in NMI from FCM on the same mosaic, noise, features and starts.
"""

import json
import sys

import pandas as pd
from scipy import stats

import fuzzsweep
from fuzzsweep.pipeline.report.canvas import COLOURS, INK, WIDTH, Sheet, styled

METHOD, NOISY = "kl-tfcm-f", 0.1
SOURCES = (("related", COLOURS[0], -0.18), ("unrelated", COLOURS[3], 0.18))  # colour, offset
SHADES = [INK, COLOURS[2], COLOURS[1], COLOURS[4]]
PAPERS_LARGEST_LAM = 100


def by_source(table):
    """With `dataset` split into the `setting` and whether the `source` is related."""
    table = table.reset_index()
    control = table["dataset"].str.endswith(" control")
    return table.assign(
        setting=table["dataset"].str.removesuffix(" control"),
        source=control.map({False: "related", True: "unrelated"}),
    )


def grid_gains(results):
    """A row for each scene and grid point."""
    scene = list(results.scenes.names)
    fits = results.fits.query("algorithm.str.startswith('kl-')")
    means = fits.groupby([*scene, "algorithm", "params"], as_index=False)["nmi"].mean()
    means = means.join(results.table()["fcm"], on=scene)
    points = pd.DataFrame(map(json.loads, means["params"]))[["beta", "lam"]]
    return by_source(means.join(points).eval("gain = nmi - fcm"))


def selected_gains(results):
    """A row for each scene: FCM's NMI, and the gain under each way of choosing."""
    table = results.table()
    gains = {
        "twice": table["fcm-twice"],
        "held_out": table[METHOD],
        "oracle": results.reselected("oracle").table()[METHOD],
    }
    return by_source(pd.DataFrame(gains).sub(table["fcm"], axis="index").assign(fcm=table["fcm"]))


def margin(values):
    """Half the width of a 95% t interval of the mean."""
    return stats.t.ppf(0.975, len(values) - 1) * values.sem()


def draw_curves(axes, gains, title, by, names):
    """Gain against lam, a colour for each of `names`; dashed for the unrelated source."""
    for (value, name), colour in zip(names.items(), SHADES, strict=False):
        curves = gains[gains[by] == value].pivot_table("gain", "lam", "source")
        axes.plot(curves["related"], "o-", color=colour, ms=2.5, lw=1.2, label=name)
        axes.plot(curves["unrelated"], "--", color=colour, lw=0.8)
    axes.axvspan(0.5, PAPERS_LARGEST_LAM, color="#f0f0f0", zorder=0)
    axes.axhline(0, color=INK, lw=0.5)
    axes.set(xscale="log", xlabel="λ", xlim=(0.5, 2e6))
    axes.set_xticks([1, 1e2, 1e4, 1e6], ["1", "10²", "10⁴", "10⁶"])
    axes.minorticks_off()
    axes.set_title(title, loc="left")
    axes.legend(loc="lower left", handlelength=1, handletextpad=0.4, borderaxespad=0.1)


def draw_settings(axes, gains, title):
    """A line for each setting: the held-out gain with its interval, and the oracle's."""
    for source, colour, shift in SOURCES:
        settings = gains[gains["source"] == source].groupby("setting", sort=False)
        rows = [row + shift for row in range(len(settings))]
        mean, error = settings["held_out"].mean(), settings["held_out"].agg(margin)
        style = {"color": colour, "ms": 3.5, "lw": 0.9}
        axes.errorbar(mean, rows, xerr=error, fmt="o", label=f"{source} source, held-out", **style)
        label = f"{source} source, oracle"
        axes.plot(settings["oracle"].mean(), rows, "D", mfc="white", mew=0.8, label=label, **style)
    for row in range(0, len(mean), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f5f5f5", zorder=0)
    axes.axvline(0, color=INK, lw=0.5)
    axes.set_yticks(range(len(mean)), mean.index)
    axes.set(ylim=(len(mean) - 0.5, -0.5), xlabel="NMI gain over FCM")
    axes.set_title(title, loc="left")


def figure(grid, selected):
    whole = Sheet((WIDTH, 6.6), layout="constrained")
    top, bottom = whole.subfigures(2, height_ratios=(1, 1.9))
    a, b, c = top.subplots(1, 3, sharey=True)
    flexible = grid.query("algorithm == @METHOD")
    usual = flexible.query("beta == 10")
    levels = {0: "none", 0.05: "0.05", 0.1: "0.1", 0.2: "0.2"}
    draw_curves(a, usual.query("setting == 'defaults'"), "(a) By noise (std)", "level", levels)
    sizes = {"size 24": "24²", "size 50": "50²", "defaults": "100²", "size 200": "200²"}
    draw_curves(b, usual.query("level == 0"), "(b) By pixels, no noise", "setting", sizes)
    betas = {10: "10", 1000: "10³", 100_000: "10⁵"}
    noisy = flexible.query("setting == 'defaults' and level == @NOISY")
    draw_curves(c, noisy, f"(c) By β, noise {NOISY}", "beta", betas)
    a.set_ylabel("NMI gain over FCM")
    c.text(1.5e6, -0.6, "solid: related\ndashed: unrelated", ha="right", va="bottom", size=7)
    d, e = bottom.subplots(1, 2, sharex=True, sharey=True)
    draw_settings(d, selected.query("level == 0"), "(d) β and λ tuned, no noise")
    draw_settings(e, selected.query("level == @NOISY"), f"(e) β and λ tuned, noise {NOISY}")
    bottom.legend(*d.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return whole


def table(grid, selected):
    """Markdown: means over the mosaics, clean and noisy, by setting."""
    untuned = grid.query("algorithm == @METHOD and beta == 10 and lam == 1")
    related, unrelated = (selected[selected["source"] == s] for s in ("related", "unrelated"))
    columns = {
        "FCM's NMI": (related, "fcm"),
        "FCM twice": (related, "twice"),
        "β = 10, λ = 1": (untuned.query("source == 'related'"), "gain"),
        "Held-out": (related, "held_out"),
        "Held-out, unrelated": (unrelated, "held_out"),
    }
    print("| Setting |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for setting in related["setting"].unique():
        cells = []
        for rows, column in columns.values():
            means = rows[rows["setting"] == setting].groupby("level")[column].mean()
            form = ".3f" if column == "fcm" else "+z.3f"
            cells.append(f"{means[0]:{form}} / {means[NOISY]:{form}}")
        print(f"| {setting} |", " | ".join(cells), "|")


def summary(selected):
    """What the page says of the whole study."""
    usual = selected.query("setting == 'defaults'")
    textures = usual["case"].str.partition("-")[0].rename("textures")
    print(usual.groupby([textures, "source"])[["held_out", "oracle"]].mean().round(3))
    gains = selected.pivot_table(["held_out", "oracle"], "case", "source")
    gains["held_out", "difference"] = gains["held_out"].eval("related - unrelated")
    print("All settings, with 95% margins over the mosaics:")
    print(gains.agg(["mean", margin]).round(4))


def main(run="runs/transfer-study", png="docs/transfer.png"):
    results = fuzzsweep.load(run)
    if results.partial or results.counts["failed"]:
        sys.exit(f"{run} has unfinished or failed fits.")
    grid, selected = grid_gains(results), selected_gains(results)
    table(grid, selected)
    summary(selected)
    with styled():
        figure(grid, selected).savefig(png, dpi=150)


if __name__ == "__main__":
    main(*sys.argv[1:])
