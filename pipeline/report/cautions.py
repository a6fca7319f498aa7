"""What a reader must know before trusting a number. It goes with every table and figure."""

from fuzzsweep.pipeline.report.wording import decimal, in_words, sentences
from fuzzsweep.pipeline.results.results import Results

PARTIAL = "Partial: the run has not finished."
_ORACLE = "Oracle parameters, chosen with the true labels."
BEST_FIVE = "The best five trials are chosen with the true labels, which flatters every method."


def is_oracle(results: Results) -> bool:
    return "oracle" in results.choices.kinds


def brief_caution(results: Results) -> str:
    """For what shows no scores to set honest ones beside."""
    partial, oracle = PARTIAL if results.partial else "", _ORACLE if is_oracle(results) else ""
    return sentences(partial, oracle, results.rows.mixed_versions, *results.remarks)


def _honest_figures(results: Results, metric: str | None) -> str:
    optimism = results.optimism(metric)
    if optimism.empty:
        return "This run holds no honest figure to set beside them."
    figures = (
        f"{row.Index} {decimal(row.honest)} (oracle {decimal(row.oracle)})"
        for row in optimism.itertuples()
    )
    how = " and ".join(optimism.attrs["selections"])
    searched = in_words(each.label for each in results.manifest.algorithms if each.search)
    name = results.manifest.measure(metric).name
    return sentences(
        f"Honest mean {name}, {how}: {in_words(figures, most=30)}.",
        f"There is none for {searched}." if searched else "",
    )


def caution(results: Results, metric: str | None = None) -> str:
    honest = _honest_figures(results, metric) if is_oracle(results) else ""
    return sentences(brief_caution(results), honest)
