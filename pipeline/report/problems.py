"""The failed, skipped and collapsed fits, and whether the tables rest on any."""

from collections.abc import Iterator

import pandas as pd

from fuzzsweep.pipeline.report.cautions import brief_caution
from fuzzsweep.pipeline.report.document import Block
from fuzzsweep.pipeline.report.score_tables import by_case
from fuzzsweep.pipeline.report.table import Table, numbers, words
from fuzzsweep.pipeline.report.wording import clipped, in_words, sentences, whole
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.rows import SCENE

_MOST_FITS = 10_000
_LONGEST_CAUSE = 300


def _fits(results: Results) -> pd.DataFrame:
    """Those of a chosen setting first, and of those the failures."""
    fits = results.problems
    fits = fits.assign(chosen=fits.index.isin(results.choices.trials.ravel()))
    fits = fits.sort_values("status", key=lambda status: status != "failed", kind="stable")
    return fits.sort_values("chosen", ascending=False, kind="stable")


def summary(results: Results) -> str:
    """For the top of the page; empty if there is no problem."""
    if (fits := _fits(results)).empty:
        return ""
    counts = fits.groupby("status", sort=False).size()
    troubled = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    chosen = fits[fits["chosen"]]
    if chosen.empty:
        return f"Fits with problems: {troubled}. No chosen setting is affected."
    how_many = f"{len(chosen):,} of them" if len(chosen) < len(fits) else "They"
    whose = in_words(chosen["algorithm"].unique(), most=5)
    return f"Fits with problems: {troubled}. {how_many} affect the chosen settings of {whose}."


def _causes(texts: pd.Series) -> Iterator[str]:
    return (clipped(text, _LONGEST_CAUSE) for text in texts)


def problems(results: Results) -> Iterator[Block]:
    if (fits := _fits(results)).empty:
        yield "No fit failed, was skipped or collapsed."
        return
    yield sentences(
        summary(results),
        "In a chosen setting, a failed or skipped trial leaves its cell of the tables empty, and",
        "a collapsed fit is scored like any other.",
    )
    by_cause = fits.groupby(["status", "algorithm", "cause"], sort=False)["chosen"]
    counts = by_cause.agg(["size", "sum"]).reset_index()
    yield Table(
        "problems",
        "Problems by cause",
        [
            *(words(name, counts[name]) for name in ("status", "algorithm")),
            numbers("fits", counts["size"], whole),
            numbers("in chosen settings", counts["sum"], whole),
            words("cause", _causes(counts["cause"])),
        ],
        names=2,
        caution=brief_caution(results),
    )
    listed = fits.head(_MOST_FITS)
    trials: dict[tuple[str, ...], set[int]] = {}
    about = [*(["draw"] if results.manifest.draws > 1 else []), "status", "algorithm", "params"]
    keys = [*SCENE, *about, "chosen", "cause"]
    for *key, trial in listed[[*keys, "trial"]].itertuples(index=False):
        trials.setdefault(tuple(key), set()).add(trial)
    rows, every = pd.DataFrame(list(trials), columns=keys), results.manifest.trials
    which = ("all" if len(t) == every else ", ".join(map(str, sorted(t))) for t in trials.values())
    yield by_case(
        results,
        "problem-fits",
        "Each fit with a problem",
        pd.MultiIndex.from_frame(rows[SCENE]),
        [
            *(words(name, rows[name]) for name in about),
            words("chosen", rows["chosen"].map({True: "yes", False: "no"})),
            words("trials", which),
            words("cause", _causes(rows["cause"])),
        ],
        legend=sentences(
            f"These are {len(listed):,} of {len(fits):,}." if len(listed) < len(fits) else "",
            "In Python, results.problems has every one, with its traceback.",
        ),
        caution=brief_caution(results),
    )
