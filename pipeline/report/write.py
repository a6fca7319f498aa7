"""Writes a run's tables."""

from fuzzsweep.pipeline.results.folder import replace_file
from fuzzsweep.pipeline.results.results import Results


def write_report(results: Results) -> None:
    for metric in results.manifest.metrics:
        table = results.summary(metric.name).assign(selection=results.selection)
        replace_file(results.folder / "tables" / f"{metric.name}.csv", table.to_csv().encode())
