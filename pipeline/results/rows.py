"""Joins the fits that a manifest asks for with the outcomes that the journal holds."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fuzzsweep.algorithms.consensus import AMONG_RIVALS, Rivals
from fuzzsweep.pipeline.results.manifest import Listed, Manifest
from fuzzsweep.pipeline.results.scores import as_numbers, read_scores
from fuzzsweep.sweeps.measures import Measure

Positions = NDArray[np.intp]


def _strings(values: Any, positions: Positions) -> Any:
    return pd.array(pa.array(values, pa.large_string()).take(positions), "str")


class Rows:
    """Arrays with an element for each fit, in the order scene, algorithm, candidate, trial.

    A cell is one algorithm on one scene: consecutive rows, with every trial of each candidate.
    """

    def __init__(self, run: Path, manifest: Manifest) -> None:
        self.manifest = manifest
        self.measures = {m.name: m for m in (*manifest.metrics, manifest.index)}
        self._scores = read_scores(run, [m for m in self.measures.values() if m.origin != "rivals"])
        self._values: dict[str, NDArray[np.float64]] = {}

        self.listed: list[Listed] = []
        spans: dict[tuple[int, int], Positions] = {}
        for block in manifest.blocks:
            span = np.arange(len(self.listed), len(self.listed) + len(block.candidates))
            spans |= {(scene, block.algorithm): span for scene in block.scenes}
            self.listed += block.candidates
        self.tuned = {block.algorithm for block in manifest.blocks if len(block.candidates) > 1}
        keys = sorted(spans)
        sizes = np.array([len(spans[key]) * manifest.trials for key in keys], np.intp)
        ends = np.cumsum(sizes).tolist()
        self.cells = {
            k: slice(e - n, e) for k, n, e in zip(keys, sizes.tolist(), ends, strict=True)
        }
        self.scene, self.algorithm = np.array(keys, np.intp).reshape(-1, 2).T.repeat(sizes, axis=1)
        in_order = [np.empty(0, np.intp), *(spans[key] for key in keys)]
        self.candidate = np.concatenate(in_order).repeat(manifest.trials)  # into `listed`
        self.trial = np.arange(len(self.scene)) % manifest.trials
        once = np.array([each.once for each in self.listed], bool)[self.candidate]
        self.seed = np.array([s.seed for s in manifest.scenes])[self.scene] + self.trial * ~once

        self.skipped = np.array([bool(each.skip) for each in self.listed], bool)[self.candidate]
        self.outcome = np.where(self.skipped, -1, self._find_outcomes())
        self.clusters = self._column("clusters", 0)
        self.ok = self.clusters > 0
        self.failed = (self.outcome >= 0) & ~self.ok
        self.pending = (self.outcome < 0) & ~self.skipped

    def _find_outcomes(self) -> Positions:
        """Each fit's row among the scores, or -1."""
        scenes = as_numbers([each.digest for each in self.manifest.scenes])[self.scene]
        candidates = as_numbers([each.digest for each in self.listed])[self.candidate]
        names = ["scene", "candidate", "seed"]
        wanted = pa.table([scenes, candidates, self.seed, np.arange(len(scenes))], [*names, "row"])
        held = self._scores.select(names).append_column("outcome", [np.arange(len(self._scores))])
        pairs = wanted.join(held, names, join_type="inner")
        found = np.full(len(scenes), -1)
        np.maximum.at(found, pairs["row"].to_numpy(), pairs["outcome"].to_numpy())  # the latest
        return found

    def _column(self, name: str, otherwise: Any) -> NDArray[Any]:
        return np.asarray(np.append(self._scores[name].to_numpy(), otherwise)[self.outcome])

    @cached_property
    def collapsed(self) -> NDArray[np.bool_]:
        return self._column("collapsed", False)

    @cached_property
    def _glimpses(self) -> list[Any]:
        return list(self._scores["glimpse"].chunks)

    def glimpses(self, rows: Positions) -> NDArray[np.uint8]:
        """(fits, bytes), for fits that are ok."""
        # Chunk by chunk, because Arrow's own `take` first joins them all.
        starts = np.cumsum([0, *map(len, self._glimpses)])
        outcomes = self.outcome[rows]
        chunks = np.searchsorted(starts, outcomes, side="right") - 1
        pieces = [
            self._glimpses[chunk].take(outcomes[chunks == chunk] - starts[chunk])
            for chunk in np.unique(chunks)
        ]
        joined = pa.concat_arrays(pieces)
        content = np.frombuffer(joined.buffers()[2], np.uint8)[: joined.total_values_length]
        return content.reshape(len(rows), -1)[np.argsort(np.argsort(chunks, kind="stable"))]

    def in_cell(self, measure: Measure, cell: slice) -> NDArray[np.float64]:
        """A measure's values in one cell, which is all that an index among rivals looks at."""
        if measure.origin != "rivals":
            return self.values(measure.name)[cell]
        values = np.full(cell.stop - cell.start, np.nan)
        if len(fitted := np.flatnonzero(self.ok[cell])):
            rows = fitted + cell.start
            rivals = Rivals(self.glimpses(rows), self.candidate[rows])
            values[fitted] = AMONG_RIVALS[measure.name][0](rivals)
        return values

    def values(self, name: str) -> NDArray[np.float64]:
        """Of a measure, or of `seconds`; NaN where there is none."""
        if name not in self._values:
            measure = self.measures.get(name)
            if measure and measure.origin == "rivals":
                parts = (self.in_cell(measure, cell) for cell in self.cells.values())
                self._values[name] = np.concatenate([[], *parts])
            else:
                self._values[name] = self._column(f"score {name}" if measure else name, np.nan)
        return self._values[name]

    def candidates_in(self, cell: slice) -> Iterator[Listed]:
        return (self.listed[i] for i in self.candidate[cell][:: self.manifest.trials].tolist())

    def frame(self, rows: Positions) -> pd.DataFrame:
        scenes, scene, candidate = self.manifest.scenes, self.scene[rows], self.candidate[rows]
        outcome = pa.array(self.outcome[rows], mask=self.outcome[rows] < 0)
        reasons = pa.array([each.skip for each in self.listed], pa.large_string()).take(candidate)
        return pd.DataFrame(
            {
                "dataset": _strings([each.dataset for each in scenes], scene),
                "case": _strings([each.case for each in scenes], scene),
                "noise": _strings([each.noise for each in scenes], scene),
                "level": np.array([each.level for each in scenes])[scene],
                "algorithm": _strings(
                    [a.label for a in self.manifest.algorithms], self.algorithm[rows]
                ),
                "params": _strings([each.params for each in self.listed], candidate),
                "trial": self.trial[rows],
                "seed": self.seed[rows],
                "status": _strings(
                    ["ok", "failed", "skipped"], (self.failed + 2 * self.skipped)[rows]
                ),
                "seconds": self.values("seconds")[rows],
                **{each.name: self.values(each.name)[rows] for each in self.manifest.metrics},
                "clusters": self.clusters[rows],
                "collapsed": self.collapsed[rows],
                "note": pd.array(pc.coalesce(self._scores["note"].take(outcome), reasons), "str"),
            },
            index=pd.RangeIndex(len(rows)) if len(rows) == len(self.scene) else rows,
            copy=False,
        )
