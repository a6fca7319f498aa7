"""Joins the fits that a manifest asks for with the outcomes that the journal holds."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fuzzsweep.algorithms.scoring.agreement import stability
from fuzzsweep.algorithms.scoring.label_sample import POINTS
from fuzzsweep.datasets.case import CaseInfo
from fuzzsweep.datasets.store import Unreadable
from fuzzsweep.pipeline.results import format1
from fuzzsweep.pipeline.results.journal import Key, Record, read_journal
from fuzzsweep.pipeline.results.journal_table import as_numbers, journal_table, table_of
from fuzzsweep.pipeline.results.label_maps import LabelMaps, MapAddress
from fuzzsweep.pipeline.results.manifest import Listed, Manifest
from fuzzsweep.sweeps.units import draws_of

Positions = NDArray[np.intp]
SCENE = ["dataset", "case", "noise", "level"]


def _strings(values: Any, positions: Positions) -> Any:
    return pa.array(values, pa.large_string()).take(positions).to_pandas().array


class Rows:
    """Arrays with an element for each fit, in the order scene, algorithm, candidate, trial.

    A cell is one algorithm on one scene: consecutive rows, with every trial of each candidate.
    Each draw of a noise is a scene of its own. `records`, if given, stand for the whole journal.
    """

    def __init__(self, run: Path, manifest: Manifest, records: list[Record] | None = None) -> None:
        self.folder, self.manifest = run, manifest
        self.measures = {each.name: each for each in manifest.measures}
        self._is_whole = records is None
        self._journal = table_of(records, manifest) if records else journal_table(run, manifest)
        self._maps = LabelMaps(run)
        self._values: dict[tuple[str, bool], NDArray[np.float64]] = {}

        self.draws = draws_of([scene.name for scene in manifest.scenes])  # by first draw
        self.listed: list[Listed] = []
        spans: dict[tuple[int, int], Positions] = {}
        for block in manifest.blocks:
            span = np.arange(len(self.listed), len(self.listed) + len(block.candidates))
            spans |= {(scene, block.algorithm): span for scene in block.scenes}
            self.listed += block.candidates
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
        self._join()

    def _matches(self) -> tuple[Positions, Positions]:
        """Every pair of a fit and a row of the journal that concerns it."""
        scenes = as_numbers(each.digest for each in self.manifest.scenes)[self.scene]
        candidates = as_numbers(each.digest for each in self.listed)[self.candidate]
        names = ["scene", "candidate", "seed"]
        wanted = pa.table([scenes, candidates, self.seed, np.arange(len(scenes))], [*names, "row"])
        held = self._journal.select(names).append_column("at", [np.arange(len(self._journal))])
        pairs = wanted.filter(~self.skipped).join(held, names, join_type="inner")
        return pairs["row"].to_numpy(), pairs["at"].to_numpy()

    def _join(self) -> None:
        """Find each fit's latest outcome, and what later records have added to it."""
        journal, (rows, at) = self._journal, self._matches()
        is_new = journal["is_new"].to_numpy()[at]
        self.outcome = np.full(len(self.scene), -1)  # its row in the journal
        np.maximum.at(self.outcome, rows[is_new], at[is_new])
        self.outcome[self._column("outdated", False)] = -1
        is_later = ~is_new & (at > self.outcome[rows]) & (self.outcome[rows] >= 0)
        rows, at = rows[is_later], at[is_later]

        def latest(held: Any) -> Positions:
            held = np.append(held, False)
            found = np.where(held[self.outcome], self.outcome, -1)
            np.maximum.at(found, rows[held[at]], at[held[at]])
            return found

        self.map_at = latest(journal["start"].to_numpy() >= 0)
        self._score_at: dict[str, Positions] = {}
        self._errors: dict[int, str] = {}  # of measures, by row
        self._errors_of: dict[str, Positions] = {}
        self.ok = self._column("clusters", 0) > 0
        self.pending = (self.outcome < 0) & ~self.skipped
        is_spoilt = np.zeros_like(self.ok)
        for name, measure in self.measures.items():
            if measure.origin != "worker":
                continue
            errors = journal[f"error {name}"]
            found = self._score_at[name] = latest(errors.is_valid().to_numpy())
            is_error = np.append(pc.binary_length(errors).fill_null(0).to_numpy() > 0, False)
            failed = self._errors_of[name] = np.flatnonzero(is_error[found])
            self._errors |= zip(
                failed.tolist(), errors.take(found[failed]).to_pylist(), strict=True
            )
            if not measure.is_deferred:
                self.pending |= self.ok & (found < 0)
                is_spoilt[failed] = True
        # A deferred measure follows the selection, so its failure must not change that.
        self.eligible = self.ok & ~is_spoilt & ~self.pending
        self.ok = self.eligible.copy()
        self.ok[list(self._errors)] = False
        self.failed = ~(self.ok | self.pending | self.skipped)
        self.clusters = self._column("found", 0) * self.ok

    def _column(self, name: str, otherwise: Any, at: Positions | None = None) -> NDArray[Any]:
        column = np.append(self._journal[name].to_numpy(), otherwise)
        return np.asarray(column[self.outcome if at is None else at])

    def _categories(self, name: str, at: Positions) -> pd.Categorical:
        column = self._journal[name].unify_dictionaries().combine_chunks()
        codes = np.append(column.indices.to_numpy(), -1)[at]
        return pd.Categorical.from_codes(codes, column.dictionary.to_pandas())

    @cached_property
    def collapsed(self) -> NDArray[np.bool_]:
        return np.asarray(self._column("collapsed", False) & self.ok)

    def key_of(self, row: int) -> Key:
        """A fit's name in the journal: the digests of its scene and candidate, and its seed."""
        scene, candidate = self.manifest.scenes[self.scene[row]], self.listed[self.candidate[row]]
        return scene.digest, candidate.digest, int(self.seed[row])

    @cached_property
    def fullest_classes(self) -> dict[str, Sequence[str]]:
        """For each dataset, the names of the classes of the case that has the most."""
        fullest: dict[str, Sequence[str]] = {}
        for scene in self.manifest.scenes:
            names = self.manifest.facts[scene.recipe].class_names
            fullest[scene.dataset] = max(fullest.get(scene.dataset, ()), names, key=len)
        return fullest

    @cached_property
    def packs(self) -> pd.Categorical:
        """The pack that holds each fit's label map; missing if none was kept."""
        return self._categories("labels", self.map_at)

    @cached_property
    def starts(self) -> Positions:
        return self._column("start", -1, self.map_at)

    @cached_property
    def has_map(self) -> NDArray[np.bool_]:
        """Whether each fit's label map is on disk."""
        kept = self._maps.packs
        if self.manifest.format == 1:
            names = (format1.map_name(*self.key_of(row)) for row in range(len(self.ok)))
            return np.array([name in kept for name in names])
        return np.asarray(self.packs.isin(kept) & self.ok)

    def map_address(self, row: int) -> MapAddress:
        return MapAddress(self.packs[row], int(self.starts[row]))

    def case_of(self, row: int) -> CaseInfo:
        return self.manifest.facts[self.manifest.scenes[self.scene[row]].recipe]

    def kept_map(self, row: int, position: int = 0) -> NDArray[Any] | None:
        """The fit's label map, if it is on disk. `position` is among its `cluster_counts`."""
        if not self.has_map[row]:
            return None
        manifest = self.manifest
        with suppress(Unreadable):  # a damaged pack is removed, and the next `run` makes its maps
            if manifest.format == 1:
                return format1.read_map(self._maps.folder / format1.map_name(*self.key_of(row)))
            shape, (pack, start) = self.case_of(row).shape, self.map_address(row)
            return self._maps.read(MapAddress(pack, start + position * shape[0]), shape)
        return None

    def kept_history(self, row: int) -> NDArray[np.float64] | None:
        """The estimator's `objective_history_`, which is kept with the label map."""
        if self.has_map[row] and self.manifest.format > 1:
            with suppress(Unreadable):
                return self._maps.history(self.map_address(row))
        return None

    @cached_property
    def versions(self) -> pd.Categorical:
        """The libraries that computed each fit, in words."""
        versions = self._categories("versions", self.outcome)
        if self.manifest.format == 1:  # which kept them for the run as a whole
            text = ", ".join(map(" ".join, self.manifest.versions.items()))
            versions = versions.rename_categories({"": text})
        return versions.remove_unused_categories()

    @cached_property
    def library_versions(self) -> dict[str, list[str]]:
        """By library, the versions that computed the fits."""
        found: dict[str, dict[str, None]] = {}
        for text in self.versions.categories:
            for name, _, version in (each.partition(" ") for each in text.split(", ")):
                found.setdefault(name, {})[version] = None
        return {name: list(versions) for name, versions in found.items()}

    @property
    def mixed_versions(self) -> str:
        """In words, the libraries of which several versions computed the fits, if any."""
        mixed = [f"{n} {' and '.join(v)}" for n, v in self.library_versions.items() if len(v) > 1]
        return f"The fits were computed by different versions: {'; '.join(mixed)}." if mixed else ""

    def label_samples(self, rows: Positions) -> NDArray[np.uint8]:
        """(fits, points), for fits that are ok. Few runs need them, so they are not cached."""
        found, outcomes = np.empty((len(rows), POINTS), np.uint8), self.outcome[rows]
        order, start = np.argsort(outcomes), 0
        ordered = outcomes[order]
        seeds, candidates = (self._journal[name].to_numpy() for name in ("seed", "candidate"))
        is_found = np.zeros(len(rows), bool)
        for batch in read_journal(self.folder):
            here = order[slice(*np.searchsorted(ordered, [start, start + len(batch.seed)]))]
            if len(here):
                at = outcomes[here]
                found[here] = batch.samples_by_fit()[at - start]
                is_found[here] = (np.take(batch.seed, at - start) == seeds[at]) & (
                    as_numbers(batch.candidate)[at - start] == candidates[at]
                )
            start += len(batch.seed)
        if not is_found.all():
            raise ValueError(f"{self.folder} was cleaned after it was opened. Load it again.")
        return found

    @cached_property
    def _stability(self) -> NDArray[np.float64]:
        values, rows = np.full(len(self.ok), np.nan), np.flatnonzero(self.eligible)
        if not self._is_whole:  # it needs every trial
            return values
        manifest, label_samples = self.manifest, self.label_samples(rows)
        samples = np.array([manifest.facts[s.recipe].n_samples for s in manifest.scenes])
        distinct = samples[self.scene[rows]] if manifest.statistics > 1 else None
        values[rows] = stability(label_samples, rows // manifest.trials, distinct)
        return values

    def values(self, name: str, *, eligible: bool = False) -> NDArray[np.float64]:
        """Of a measure, or of `seconds`; NaN where there is none.

        With `eligible`, also of the fits that only a deferred measure has failed on.
        """
        if (name, eligible) not in self._values:
            measure, among = self.measures.get(name), self.eligible if eligible else self.ok
            if measure and measure.origin == "trials":
                values = self._stability
            else:
                column = f"score {name}" if measure else name
                values = self._column(column, np.nan, self._score_at.get(name))
            self._values[name, eligible] = np.where(among, values, np.nan)
        return self._values[name, eligible]

    def details(self, name: str, rows: Positions) -> list[list[float] | None]:
        """The numbers that a metric of outlines was made from, for the fits that have them."""
        at = self._score_at[name][rows]
        held = pa.array(at, mask=(at < 0) | ~self.ok[rows])
        return list(self._journal[f"details {name}"].take(held).to_pylist())

    def lacks(self, name: str, *, or_failed: bool = False) -> NDArray[np.bool_]:
        """Whether each fit is finished, and this measure has not been computed for it."""
        lacking = self._score_at[name] < 0 if name in self._score_at else np.zeros_like(self.ok)
        if or_failed:
            lacking[self._errors_of[name]] = True
        return np.asarray(lacking & self.eligible)

    def candidates_in(self, cell: slice) -> Iterator[Listed]:
        return (self.listed[i] for i in self.candidate[cell][:: self.manifest.trials].tolist())

    def frame(self, rows: Positions) -> pd.DataFrame:
        scenes, scene, candidate = self.manifest.scenes, self.scene[rows], self.candidate[rows]
        outcome = pa.array(self.outcome[rows], mask=self.outcome[rows] < 0)
        reasons = pa.array([each.skip for each in self.listed], pa.large_string()).take(candidate)
        notes = pc.coalesce(self._journal["note"].take(outcome), reasons).to_pandas().array.copy()
        if self._errors:
            failed = np.isin(rows, list(self._errors))
            notes[failed] = [self._errors[row] for row in rows[failed].tolist()]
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
                "note": notes,
                "versions": self.versions[rows],
                "output": self._categories("output", self.outcome[rows]).remove_unused_categories(),
                "draw": np.array([each.draw for each in scenes])[scene],
            },
            index=pd.RangeIndex(len(rows)) if len(rows) == len(self.scene) else rows,
            copy=False,
        )
