"""Which sections a report has, and what goes into each."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import pandas as pd

from fuzzsweep.pipeline.report import (
    mean_tables,
    parameter_tables,
    problems,
    rank_tables,
    score_tables,
    verdict,
)
from fuzzsweep.pipeline.report.cautions import brief_caution, is_oracle
from fuzzsweep.pipeline.report.document import Block, Plot, Section
from fuzzsweep.pipeline.report.methods import clusters_from_truth, methods
from fuzzsweep.pipeline.report.scoreboard import Scoreboard
from fuzzsweep.pipeline.report.wording import sentences
from fuzzsweep.pipeline.results.manifest import SECONDS
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.summaries import without_oracle
from fuzzsweep.sweeps.measures import BUILT_IN


def _has_named_classes(results: Results) -> bool:
    """Whether some image's classes have names, like tissues, and not only numbers."""
    images = (each for each in results.manifest.facts.values() if each.form == "image")
    names = {name for each in images for name in each.class_names}
    return any(name[:1].isalpha() and name not in ("True", "False") for name in names)


class Contents:
    """The first metric has the open sections and the figures; the others have folded tables."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.boards = [Scoreboard(results, measure) for measure in results.manifest.metrics]
        self._first = self.boards[0]
        self._known_classes: dict[str, pd.DataFrame] = {}

    def _honest_answer(self) -> str:
        """An oracle can make a lead significant all by itself."""
        results, measure = self.results, self._first.measure
        if not is_oracle(results) or is_oracle(without_oracle(results)):
            return ""
        comparison = Scoreboard(without_oracle(results), measure).comparison
        if not comparison or not comparison.pairs:
            return ""
        return verdict.restated("With honest parameters,", comparison, measure) + "."

    @cached_property
    def answer(self) -> verdict.Verdict:
        """With everything that should temper it."""
        results, board = self.results, self._first
        answer = verdict.verdict(board)
        doubts = [
            board.caution,
            self._honest_answer(),
            board.caveat,
            *(verdict.among_fewer(board, part) for part in board.overall[1:]),
            *answer.doubts,
            *verdict.copies(results),
            problems.summary(results),
            clusters_from_truth(results.manifest),
        ]
        return answer._replace(doubts=tuple(filter(None, doubts)))

    def opening(self) -> Iterator[Block]:
        """What a notebook shows below the answer."""
        yield from self._without_truth()
        if self.results.manifest.has_truth:
            yield mean_tables.means(self._first)
        yield from self._rankings(self._first)

    def _without_truth(self) -> Iterator[Block]:
        if not self.results.manifest.has_truth and self.results.rows.ok.any():
            yield from (rank_tables.indices(self.results), rank_tables.agreement(self.results))

    def _classes(self, metric: str) -> pd.DataFrame:
        if metric not in self._known_classes:
            self._known_classes[metric] = self.results.per_class(metric)
        return self._known_classes[metric]

    def _means(self, board: Scoreboard) -> Iterator[Block]:
        """Named classes get their Dice coefficients even if the sweep does not list that metric."""
        yield mean_tables.means(board)
        measures = [board.measure] if mean_tables.has_classes(board.measure) else []
        is_listed = any(each.name == "dice" for each in self.results.manifest.metrics)
        if board is self._first and not is_listed and _has_named_classes(self.results):
            measures.append(BUILT_IN["dice"])
        for measure in measures:
            yield from mean_tables.class_means(board, measure, self._classes(measure.name))

    def _rankings(self, board: Scoreboard) -> Iterator[Block]:
        for position, part in enumerate(board.overall):
            yield rank_tables.ranking(board, part, "-complete" if position else "")
            if len(part.comparison.scores) > 1:
                yield verdict.robustness(part.comparison)

    def _by_dataset(self, board: Scoreboard) -> Iterator[Block]:
        yield from verdict.on_each_dataset(board)
        yield from rank_tables.rankings(board, board.by_dataset, "for each dataset")
        where = "for each dataset, of the algorithms that have all its cases"
        yield from rank_tables.rankings(board, board.complete_by_dataset, where, "-complete")

    def _by_noise(self, board: Scoreboard) -> Iterator[Block]:
        return rank_tables.rankings(board, board.by_noise, "at each noise level")

    def _tests(self, board: Scoreboard, *plots: Block) -> Iterator[Block]:
        if board.comparison and board.comparison.pairs:
            yield verdict.friedman(self.results, board.comparison)
        yield from plots
        yield from rank_tables.against_reference(board)
        yield from rank_tables.pairs(board)

    def _cases(self, board: Scoreboard) -> Iterator[Block]:
        manifest, name = self.results.manifest, board.measure.name
        yield score_tables.scores(board)
        if manifest.aggregate == "best-five":
            yield score_tables.best_five(board)
        if any(each.metric == name for each in manifest.published):
            yield score_tables.published(board)
        if mean_tables.has_classes(board.measure) and len(self._classes(name)):
            yield Section("By class", [score_tables.per_class(board, self._classes(name))])

    def _other_metric(self, board: Scoreboard) -> Section:
        answer = verdict.verdict(board)
        text = sentences(f"{answer.headline}.", answer.detail, *answer.doubts)
        details = [
            *self._rankings(board),
            *self._by_dataset(board),
            *self._tests(board),
            *self._by_noise(board),
            *self._cases(board),
        ]
        folded = Section("Rankings, tests and cases" if board.overall else "Cases", details)
        blocks = [*([text] if board.overall else []), *self._means(board), folded]
        return Section(board.measure.title, blocks)

    def _cautioned(self, blocks: Iterable[Block], caveat: str = "") -> list[Block]:
        text = sentences(caveat, brief_caution(self.results))
        return [replace(b, caution=text) if isinstance(b, Plot) else b for b in blocks]

    def sections(self) -> list[Section]:
        # These import matplotlib, which a notebook's view does without.
        from fuzzsweep.pipeline.report import rank_figures
        from fuzzsweep.pipeline.report.gallery import galleries
        from fuzzsweep.pipeline.report.grid_figures import grids
        from fuzzsweep.pipeline.report.objective_figures import objectives
        from fuzzsweep.pipeline.report.search_figures import searches

        results, first = self.results, self._first
        ranking, difference, noise, time = (
            self._cautioned(plots(first), first.caveat)
            for plots in (
                rank_figures.ranking,
                rank_figures.critical_difference,
                rank_figures.against_noise,
                rank_figures.against_time,
            )
        )
        seconds = Scoreboard(results, SECONDS)
        seconds.order = first.order
        blocks: dict[str, Iterable[Block]] = {
            "Indices": self._without_truth(),
            "Means": self._means(first),
            "Ranking": [*ranking, *self._rankings(first)],
            "Datasets": self._by_dataset(first),
            "Significance": self._tests(first, *difference),
            "Noise": [*noise, *self._by_noise(first)],
            "Gallery": self._cautioned(galleries(first)),
            "Cases": self._cases(first),
            "Other metrics": map(self._other_metric, self.boards[1:]),
            "Parameters": [
                *self._cautioned([*grids(results), *searches(results)]),
                *parameter_tables.optimism(results),
                *parameter_tables.optimal_scales(results),
                *parameter_tables.parameters(results),
            ],
            "Time": [
                *time,
                *self._cautioned(objectives(results)),
                Section("Seconds for each case", [score_tables.scores(seconds)]),
            ],
            "Problems": problems.problems(results),
            "Methods": methods(results),
        }
        sections = (Section(title, list(some)) for title, some in blocks.items())
        return [section for section in sections if section.blocks]
