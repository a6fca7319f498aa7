"""Writes a run's tables."""

from fuzzsweep.pipeline.report import score_tables
from fuzzsweep.pipeline.report.formats import as_csv, as_markdown
from fuzzsweep.pipeline.report.latex import as_latex
from fuzzsweep.pipeline.results.folder import replace_file
from fuzzsweep.pipeline.results.results import Results


def write_report(results: Results) -> None:
    tables = [t for each in results.manifest.metrics for t in score_tables.tables_of(results, each)]
    for table in (*tables, *score_tables.parameters(results), *score_tables.optimism(results)):
        texts = {"csv": as_csv(table), "md": as_markdown(table), "tex": as_latex(table, table.name)}
        for suffix, text in texts.items():
            replace_file(results.folder / "tables" / f"{table.name}.{suffix}", text.encode())
