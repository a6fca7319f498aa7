"""What a reader must know before trusting a number. It goes with every table and figure."""

from fuzzsweep.pipeline.report.document import decimal, in_words, sentences
from fuzzsweep.pipeline.results.results import Results

PARTIAL = "Partial: the run has not finished."
BEST_FIVE = "The best five trials are chosen with the true labels, which flatters every method."


def is_oracle(results: Results) -> bool:
    return results.selection.startswith("oracle")


def _honest_figures(results: Results, metric: str | None) -> str:
    optimism = results.optimism(metric)
    if optimism.empty:
        return "This run holds no honest figure to set beside them."
    figures = (
        f"{decimal(row.honest)} instead of {decimal(row.oracle)} for {row.Index}"
        for row in optimism.itertuples()
    )
    return (
        f"With honest parameters ({optimism.attrs['selection']}), "
        f"the mean {results.measure(metric).name} is {in_words(figures, most=12)}."
    )


def caution(results: Results, metric: str | None = None) -> str:
    partial = PARTIAL if results.partial else ""
    if not is_oracle(results):
        return partial
    return sentences(
        partial, f"Parameters are {results.selection}.", _honest_figures(results, metric)
    )
