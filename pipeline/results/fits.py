"""A run's fits: which there are, which the selection keeps, and their label maps."""

import copy
import json
from contextlib import suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.store import Unreadable
from fuzzsweep.pipeline.results import format1
from fuzzsweep.pipeline.results.choices import Choices, choose
from fuzzsweep.pipeline.results.inputs import Prepared, read_scene
from fuzzsweep.pipeline.results.label_maps import LabelMaps, MapAddress
from fuzzsweep.pipeline.results.manifest import Manifest
from fuzzsweep.pipeline.results.rows import Positions, Rows
from fuzzsweep.sweeps.adaptive import as_study
from fuzzsweep.sweeps.measures import Measure
from fuzzsweep.sweeps.selection import splits_of
from fuzzsweep.sweeps.sweep import Selection
from fuzzsweep.sweeps.units import units_of

if TYPE_CHECKING:
    import optuna

HOW_TO_KEEP_MAPS = "`run` the sweep with `label_maps: selected`."
SCENE = ["dataset", "case", "noise", "level"]
SECONDS = Measure("seconds", "Seconds", "worker", lower_is_better=True)
_MERGED = "its clusters merged"


class Fits:
    """A run as it stood when it was opened. Opening one executes none of its code."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self.manifest = Manifest.read(Path(folder))
        self.rows = Rows(self.folder, self.manifest)
        self.computed = 0  # by the call of `run` that returned this
        self._select(self.manifest.select)

    def _select(self, select: Selection | None) -> None:
        self.select = select
        self.splits = splits_of(self.manifest.scene_infos, select, self.manifest.folds)
        if self.manifest.statistics == 1:
            self.splits = [split._replace(weights=()) for split in self.splits]

    def reselected(self, select: Selection | None) -> Self:
        """The same fits with the grids under another selection; None is the honest default."""
        if select not in (None, *get_args(Selection)):
            raise ValueError(unknown("selection", select, get_args(Selection)))
        other = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(other, name)
        other._select(select)
        return other

    @property
    def counts(self) -> dict[str, int]:
        rows = self.rows
        ok, failed, skipped = (int(each.sum()) for each in (rows.ok, rows.failed, rows.skipped))
        reused = ok - self.computed
        return {"computed": self.computed, "reused": reused, "failed": failed, "skipped": skipped}

    @cached_property
    def partial(self) -> bool:
        """Whether any fit or search is still to be finished."""
        rows, manifest = self.rows, self.manifest
        if rows.pending.any() or any(study.best is None for study in manifest.studies):
            return True
        deferred = [each.name for each in manifest.metrics if each.is_deferred]
        return any(rows.lacks(name)[self.tabled_rows].any() for name in deferred)

    @cached_property
    def tabled_rows(self) -> Positions:
        """The fits that a report's tables rest on: the selected, the honest and the oracle's."""
        select = self.manifest.select
        kinds: set[Selection | None] = {select}
        if self.grids and self.has_truth:
            kinds |= {None if select == "oracle" else select, "oracle"}
        chosen = (self.reselected(each)._chosen_rows().ravel() for each in kinds)
        return np.unique(np.concatenate(list(chosen)))

    @cached_property
    def library_versions(self) -> dict[str, list[str]]:
        """By library, the versions that computed the fits."""
        found: dict[str, dict[str, None]] = {}
        for text in self.rows.versions.categories:
            for name, _, version in (each.partition(" ") for each in text.split(", ")):
                found.setdefault(name, {})[version] = None
        return {name: list(versions) for name, versions in found.items()}

    @property
    def mixed_versions(self) -> str:
        """In words, the libraries of which several versions computed the fits, if any."""
        mixed = [f"{n} {' and '.join(v)}" for n, v in self.library_versions.items() if len(v) > 1]
        return f"The fits were computed by different versions: {'; '.join(mixed)}." if mixed else ""

    @cached_property
    def has_truth(self) -> bool:
        return any(facts.classes for facts in self.manifest.facts.values())

    @cached_property
    def fits(self) -> pd.DataFrame:
        """A row for each fit that is ok, failed or skipped; `note` says why, if it is not ok."""
        return self.rows.frame(np.flatnonzero(~self.rows.pending))

    @cached_property
    def problems(self) -> pd.DataFrame:
        """The rows of `fits` that failed, were skipped or collapsed, with a one-line `cause`."""
        rows = self.rows
        fits = rows.frame(np.flatnonzero(rows.failed | rows.skipped | rows.collapsed))
        return fits.assign(
            status=fits["status"].mask(fits["collapsed"], "collapsed"),
            cause=fits["note"]
            .str.replace(r"(?s).*\n", "", regex=True)
            .mask(fits["collapsed"], _MERGED),
        )

    @property
    def problem_counts(self) -> pd.DataFrame:
        """The number of `fits` for each status, algorithm and cause; failures first."""
        counts = self.problems.groupby(["status", "algorithm", "cause"]).size()
        table = counts.rename("fits").reset_index()
        return table.sort_values("status", key=lambda status: status != "failed", kind="stable")

    @cached_property
    def choices(self) -> Choices:
        return choose(self.rows, self.splits)

    def _chosen_rows(self) -> Positions:
        """(choices, trials)."""
        first = np.array(list(self.choices.values()), np.intp)
        return np.asarray(first[:, None] + np.arange(self.manifest.trials))

    @cached_property
    def selected(self) -> pd.DataFrame:
        """The rows of `fits` that the selection keeps."""
        rows = self._chosen_rows().ravel()
        return self.rows.frame(rows[~self.rows.pending[rows]])

    @cached_property
    def selections(self) -> set[Selection]:
        """The kinds of selection that chose anything."""
        splits = [study.split for study in self.manifest.studies]
        return {each.selection for each in splits + (self.splits if self.grids else [])}

    @property
    def selection(self) -> str:
        """How parameters were chosen, in words; empty if there was no choice."""
        return self._described(self.selections)

    def _described(self, selections: set[Selection]) -> str:
        texts = {
            "oracle": "oracle: chosen with the true labels that they are scored on",
            "held-out": "held-out: chosen on other cases",
            "label-free": f"label-free: chosen by {self.manifest.index.name}",
        }
        return "; ".join(text for how, text in texts.items() if how in selections)

    @property
    def grids(self) -> list[int]:
        """The positions of the algorithms that have a grid."""
        return [i for i in sorted(self.rows.tuned) if self.manifest.algorithms[i].search is None]

    @cached_property
    def scenes(self) -> pd.MultiIndex:
        """Each case at each noise level, once for all draws: the rows of the tables."""
        rows = [(s.dataset, s.case, s.noise, s.level) for s in self.manifest.scenes if not s.draw]
        return pd.MultiIndex.from_tuples(rows, names=SCENE)

    @cached_property
    def units(self) -> pd.Series:
        """A number for each scene, shared by those of one case or group, or of identical data."""
        return pd.Series(units_of(self.manifest.scene_infos), self.scenes)

    @cached_property
    def algorithms(self) -> pd.Index:
        return pd.Index([each.label for each in self.manifest.algorithms], name="algorithm")

    @cached_property
    def contending(self) -> list[int]:
        """The positions of the algorithms that are ranked: all but the ablations."""
        return [i for i, each in enumerate(self.manifest.algorithms) if not each.ablation]

    def varied(self, algorithm: int) -> list[str]:
        """The parameters in which the candidates of the algorithm at this position differ."""
        blocks = (block for block in self.manifest.blocks if block.algorithm == algorithm)
        texts = dict.fromkeys(each.params for block in blocks for each in block.candidates)
        points = [json.loads(text) for text in texts]
        names = dict.fromkeys(name for point in points for name in point)
        return [n for n in names if any(p.get(n, ...) != points[0].get(n, ...) for p in points)]

    def measure(self, metric: str | None = None) -> Measure:
        """By default the sweep's first metric."""
        known = {each.name: each for each in (*self.manifest.metrics, SECONDS)}
        if metric is not None and str(metric) not in known:
            raise ValueError(
                f"This run has no metric {metric!r}. Name one of: {', '.join(known)}. "
                "A metric added to the sweep is there after the next `run`."
            )
        return known[metric] if metric else self.manifest.metrics[0]

    @cached_property
    def shown_rows(self) -> Choices:
        """The `median_rows` of the first draws, which pictures show."""
        return {cell: row for cell, row in self.median_rows.items() if cell[0] < len(self.scenes)}

    @cached_property
    def median_rows(self) -> Choices:
        """For each choice, in each draw, the row of its median trial by the first metric."""
        rows = self._chosen_rows()
        values = np.where(
            self.rows.ok[rows], np.nan_to_num(self.rows.values(self.measure().name)[rows]), np.nan
        )
        fitted = self.rows.ok[rows].sum(axis=1)
        middle = np.argsort(values, axis=1, kind="stable")[np.arange(len(rows)), (fitted - 1) // 2]
        shown = zip(self.choices, (rows[:, 0] + middle).tolist(), fitted, strict=True)
        return {cell: row for cell, row, count in shown if count}

    def key_of(self, row: int) -> tuple[str, str, int]:
        """A fit's name in the journal: the digests of its scene and candidate, and its seed."""
        rows = self.rows
        scene, candidate = self.manifest.scenes[rows.scene[row]], rows.listed[rows.candidate[row]]
        return scene.digest, candidate.digest, int(rows.seed[row])

    @cached_property
    def _maps(self) -> LabelMaps:
        return LabelMaps(self.folder)

    @cached_property
    def has_map(self) -> NDArray[np.bool_]:
        """For each row, whether its label map is on disk."""
        rows, kept = self.rows, self._maps.packs
        if self.manifest.format == 1:
            return np.array(
                [format1.map_name(*self.key_of(r)) in kept for r in range(len(rows.ok))]
            )
        return np.asarray(rows.packs.isin(kept) & rows.ok)

    def label_map(self, row: int) -> NDArray[Any] | None:
        """The labels of the fit with this index in `fits`, or None if they were not kept.

        They have the case's shape. If it has a region, 0 is the outside and clusters count from 1.
        """
        rows, manifest = self.rows, self.manifest
        if not self.has_map[row]:
            return None
        with suppress(Unreadable):  # a damaged pack is removed, and the next `run` makes its maps
            if manifest.format == 1:
                return format1.read_map(self._maps.folder / format1.map_name(*self.key_of(row)))
            shape = manifest.facts[manifest.scenes[rows.scene[row]].recipe].shape
            return self._maps.read(MapAddress(rows.packs[row], rows.starts[row]), shape)
        return None

    def history_of(self, row: int) -> NDArray[np.float64] | None:
        """The objective at each iteration of the fit with this index in `fits`.

        It is kept with the label map, if the estimator has an `objective_history_`; else None.
        """
        if self.has_map[row] and self.manifest.format > 1:
            with suppress(Unreadable):
                return self._maps.history(MapAddress(self.rows.packs[row], self.rows.starts[row]))
        return None

    def _scenes_where(self, **where: Any) -> pd.DataFrame:
        """By position, the scenes that have these values. None stands for any."""
        scenes = self.scenes.to_frame(index=False)
        for name, wanted in where.items():
            if wanted is not None:
                if not (matches := scenes[name] == wanted).any():
                    raise ValueError(unknown(name, wanted, map(str, scenes[name].unique())))
                scenes = scenes[matches]
        return scenes

    def _shown_row(self, algorithm: str, *scene: str | float | None, draw: int = 0) -> int:
        """`scene` has a value or None for each of `SCENE`."""
        if algorithm not in self.algorithms:
            raise ValueError(unknown("algorithm", algorithm, self.algorithms))
        scenes = self._scenes_where(**dict(zip(SCENE, scene, strict=True)))
        if open_names := [name for name in SCENE if scenes[name].nunique() > 1]:
            raise ValueError(f"{len(scenes):,} cases match: give {' and '.join(open_names)} too.")
        draws = self.rows.draws[scenes.index[0]]
        if draw not in range(len(draws)):
            raise ValueError(f"There is no draw {draw!r}: this case has {len(draws)}, from 0.")
        row = self.median_rows.get((draws[draw], self.algorithms.get_loc(algorithm)))
        if row is None:
            raise ValueError(f"{algorithm!r} has no finished fit of this case.")
        return row

    def labels(
        self,
        algorithm: str,
        case: str | None = None,
        noise: str | None = None,
        level: float | None = None,
        dataset: str | None = None,
        draw: int = 0,
    ) -> NDArray[Any]:
        """The labels of the selected candidate's median trial. Name enough to leave one case."""
        row = self._shown_row(algorithm, dataset, case, noise, level, draw=draw)
        if (labels := self.label_map(row)) is None:
            raise ValueError(f"This map was not kept. {HOW_TO_KEEP_MAPS}")
        return labels

    def history(
        self,
        algorithm: str,
        case: str | None = None,
        noise: str | None = None,
        level: float | None = None,
        dataset: str | None = None,
        draw: int = 0,
    ) -> NDArray[np.float64]:
        """The objective at each iteration of the fit whose map `labels` gives."""
        row = self._shown_row(algorithm, dataset, case, noise, level, draw=draw)
        if not self.has_map[row]:
            raise ValueError(f"A history is kept with its fit's label map. {HOW_TO_KEEP_MAPS}")
        if (history := self.history_of(row)) is None:
            raise ValueError(f"This fit of {algorithm!r} has left no `objective_history_`.")
        return history

    def prepared(self, scene: int) -> Prepared:
        """The noisy data, the clean image and the truths of the scene at this position."""
        return read_scene(self.folder, self.manifest, scene)

    @property
    def studies(self) -> dict[str, "optuna.Study"]:
        """Each Optuna study, by its algorithm and the first case that it chose for."""
        studies = {}
        for study in self.manifest.studies:
            record = self.manifest.algorithms[study.algorithm]
            dataset, case, noise, level = self.scenes[study.split.test[0]]
            measure = study.split.measure(self.manifest.metrics, self.manifest.index)
            if record.search:
                name = f"{record.label}: {dataset}/{case}, {noise} {level:g}"
                studies[name] = as_study(record.search, study.evaluations, measure.sign)
        return studies

    def __repr__(self) -> str:
        state = "partial, " if self.partial else ""
        return f"<Results of {self.manifest.name!r}: {state}{(~self.rows.pending).sum():,} fits>"
