"""Which sections a report has, and what goes into each."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from fuzzsweep.pipeline.report import rank_tables, score_tables, verdict
from fuzzsweep.pipeline.report.cautions import brief_caution, caution, is_oracle
from fuzzsweep.pipeline.report.document import Block, Plot, Section, sentences
from fuzzsweep.pipeline.report.methods import clusters_from_truth, methods
from fuzzsweep.pipeline.report.problems import problems
from fuzzsweep.pipeline.report.scale_tables import optimal_scales
from fuzzsweep.pipeline.results.manifest import SECONDS
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.summaries import comparable_parts, problem_counts
from fuzzsweep.pipeline.stats.comparison import Comparison
from fuzzsweep.sweeps.measures import Measure


class Contents:
    """The first metric has the open sections and the figures; the others have folded tables."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self._first, *self._others = results.manifest.metrics
        self._known: dict[Measure, list[tuple[Comparison, str]]] = {}

    def _comparisons(self, measure: Measure) -> list[tuple[Comparison, str]]:
        """With their caveats: one, or two where some algorithms lack cases, or none."""
        if measure not in self._known:
            parts = (
                comparable_parts(self.results, measure.name)
                if self.results.manifest.has_truth
                else []
            )
            self._known[measure] = [
                (Comparison(table, self.results.units, measure.sign), caveat)
                for table, caveat in parts
            ]
        return self._known[measure]

    def _main(self, measure: Measure) -> tuple[Comparison | None, str]:
        return next(iter(self._comparisons(measure)), (None, ""))

    def _on_all_cases(self) -> Iterator[str]:
        for comparison, _ in self._comparisons(self._first)[1:]:
            yield verdict.restated("Among the complete ones,", comparison, self._first) + "."

    def _honest_answer(self) -> str:
        """An oracle can make a lead significant all by itself."""
        results = self.results
        if not is_oracle(results) or is_oracle(results.honest):
            return ""
        comparison, _ = Contents(results.honest)._main(self._first)
        if not comparison or not comparison.pairs:
            return ""
        return verdict.restated("With honest parameters,", comparison, self._first) + "."

    @cached_property
    def answer(self) -> verdict.Verdict:
        """With everything that should temper it."""
        results, (comparison, caveat) = self.results, self._main(self._first)
        answer = verdict.verdict(results, self._first, comparison)
        counts = problem_counts(results).groupby("status", sort=False)["fits"].sum()
        troubled = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        doubts = [
            caution(results),
            self._honest_answer(),
            caveat,
            *self._on_all_cases(),
            *answer.doubts,
            *verdict.copies(results),
            f"Fits with problems: {troubled}." if troubled else "",
            clusters_from_truth(results.manifest),
        ]
        return answer._replace(doubts=tuple(filter(None, doubts)))

    def _cautioned(self, blocks: Iterable[Block], caveat: str = "") -> Iterator[Block]:
        text = sentences(caveat, brief_caution(self.results))
        return (replace(b, caution=text) if isinstance(b, Plot) else b for b in blocks)

    def rankings(self, measure: Measure) -> Iterator[Block]:
        for position, (comparison, caveat) in enumerate(self._comparisons(measure)):
            suffix = "-complete" if position else ""
            yield rank_tables.ranking(self.results, measure, comparison, caveat, suffix)
            if len(comparison.ranking) > 1:
                yield verdict.robustness(comparison)

    def _by_noise(self, measure: Measure) -> Iterator[Block]:
        comparison, caveat = self._main(measure)
        if comparison:
            yield from rank_tables.ranking_by_noise(self.results, measure, comparison, caveat)

    def _tests(self, measure: Measure, *plots: Block) -> Iterator[Block]:
        comparison, caveat = self._main(measure)
        if comparison and comparison.pairs:
            yield verdict.friedman(self.results, comparison)
            yield from plots
            yield rank_tables.pairs(self.results, measure, comparison, caveat)
        if self.results.manifest.has_truth:
            yield from rank_tables.against_reference(self.results, measure)

    def without_truth(self) -> Iterator[Block]:
        if not self.results.manifest.has_truth and self.results.rows.ok.any():
            yield from (rank_tables.indices(self.results), rank_tables.agreement(self.results))

    def _other_metric(self, measure: Measure) -> Section:
        comparison, _ = self._main(measure)
        answer = verdict.verdict(self.results, measure, comparison)
        blocks = [
            *(
                [sentences(f"{answer.headline}.", answer.detail, *answer.doubts)]
                if comparison
                else []
            ),
            *self.rankings(measure),
            *score_tables.tables_of(self.results, measure),
            *self._tests(measure),
            *self._by_noise(measure),
        ]
        return Section(measure.title, blocks)

    def _figures(self) -> dict[str, list[Block]]:
        """The figures that compare algorithms, by their section."""
        from fuzzsweep.pipeline.report import rank_figures

        results, (comparison, caveat) = self.results, self._main(self._first)
        plots: dict[str, list[Block]] = {"Ranking": [], "Significance": [], "Noise": [], "Time": []}
        if comparison and comparison.pairs:
            plots["Ranking"].append(rank_figures.ranking(results, comparison))
            plots["Significance"].append(rank_figures.critical_difference(comparison))
            plots["Time"].append(rank_figures.against_time(results, comparison.table))
        table = comparison.table if comparison else results.table().dropna()
        plots["Noise"] += rank_figures.against_noise(results, table)
        return {title: list(self._cautioned(some, caveat)) for title, some in plots.items()}

    def sections(self) -> list[Section]:
        from fuzzsweep.pipeline.report.gallery import gallery  # these import matplotlib
        from fuzzsweep.pipeline.report.objective_figures import objectives
        from fuzzsweep.pipeline.report.search_figures import grids, histories

        results, first, plots = self.results, self._first, self._figures()
        seconds = Section("Seconds for each case", [score_tables.scores(results, SECONDS)])
        blocks: dict[str, Iterable[Block]] = {
            "Indices": self.without_truth(),
            "Ranking": [*plots["Ranking"], *self.rankings(first)],
            "Scores": score_tables.tables_of(results, first),
            "Significance": self._tests(first, *plots["Significance"]),
            "Noise": [*plots["Noise"], *self._by_noise(first)],
            "Other metrics": map(self._other_metric, self._others),
            "Gallery": self._cautioned(gallery(results)),
            "Parameters": [
                *self._cautioned([*grids(results), *histories(results)]),
                *score_tables.optimism(results),
                *optimal_scales(results),
                *score_tables.parameters(results),
            ],
            "Time": [*plots["Time"], *self._cautioned(objectives(results)), seconds],
            "Problems": problems(results),
            "Methods": methods(results),
        }
        sections = (Section(title, list(some)) for title, some in blocks.items())
        return [section for section in sections if section.blocks]
