"""A plan: a sweep with every name resolved and every input checked, before any fit."""

import json
import platform
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from fuzzsweep.datasets.case import CaseInfo
from fuzzsweep.datasets.settings import SettingError, at
from fuzzsweep.pipeline.plan.origin import check_same_sweep, origin_of
from fuzzsweep.pipeline.plan.published import read_published
from fuzzsweep.pipeline.plan.request import Request
from fuzzsweep.pipeline.results.manifest import (
    FORMAT,
    STATISTICS,
    AlgorithmRecord,
    Block,
    Listed,
    Manifest,
    SceneRecord,
    StudyRecord,
)
from fuzzsweep.sweeps.ablation import Ablation
from fuzzsweep.sweeps.candidates import Algorithm, Candidate
from fuzzsweep.sweeps.catalogue import Catalogue, ReadCases, ReaderFailed
from fuzzsweep.sweeps.code.naming import as_text
from fuzzsweep.sweeps.code.plugins import start_afresh
from fuzzsweep.sweeps.code.reads import Reads
from fuzzsweep.sweeps.effects import check_effects, left_clean
from fuzzsweep.sweeps.entries import algorithms_of, narrowed
from fuzzsweep.sweeps.measures import Measure, measures_of
from fuzzsweep.sweeps.scenes import Scene, scenes_of
from fuzzsweep.sweeps.selection import Split, splits_of
from fuzzsweep.sweeps.skips import runs_once, skip_reason
from fuzzsweep.sweeps.units import draws_of
from fuzzsweep.sweeps.variation import NoMatch

MAX_FITS = 20_000_000
_LIBRARIES = "fuzzsweep numpy scipy numba scikit-learn scikit-image pillow pandas dask zarr optuna"


class Plan:
    def __init__(self, request: Request, read_cases: ReadCases) -> None:
        """Resolve the request's sweep.

        Raises one `ValueError` for bad input. The run's folder is only read.
        """
        start_afresh()
        self.sweep, document, self.out, named, self.previous, self.relatives = request
        known = {}
        if self.previous and self.previous.format == FORMAT:
            known = self.previous.facts | self.previous.masks
        self._catalogue = Catalogue(known, read_cases)
        self.recipes = self._catalogue.recipes  # by their digests
        self.candidates: dict[str, Candidate] = {}  # by digest
        self.listed: dict[tuple[int, int], tuple[Listed, ...]] = {}  # by scene and algorithm
        self.studies: list[StudyRecord] = []
        # By label, the hashes of the method's code and of its extractors', by their parts' names.
        self.code: dict[str, dict[str, str]] = defaultdict(dict)
        try:
            with document.blamed():
                self._resolve(document.folder)
        except ReaderFailed as failure:
            raise failure.error from None
        except NoMatch as error:
            raise ValueError(str(error)) from None
        self.origin = origin_of(document.file, self.out)
        if self.previous:
            check_same_sweep(self.previous, self.manifest(None, {}), self.out, named=named)

    def _resolve(self, folder: Path) -> None:
        sweep = self.sweep
        self._check_size(1)
        # Names are resolved first, so that a slip in one is found before any worker has started.
        written = self._written = algorithms_of(sweep, folder, self._catalogue)
        self.algorithms = narrowed(written, sweep.variation.algorithms)
        measures_of(sweep, folder)
        self.scenes, noisy, self._all_cases, has_images = scenes_of(
            sweep, folder, self._catalogue, self._check_size
        )
        for algorithm in written:
            algorithm.has_images = has_images
        self.draws = draws_of([scene.name for scene in self.scenes])  # by first draw
        scene_infos = [scene.info for scene in self.scenes if not scene.draw]
        self.splits = splits_of(scene_infos, sweep.select, sweep.folds)
        if not sweep.variation.cases:
            self._check_selection()
        cases = [(scene.case, scene.facts) for scene in self.scenes]
        self.metrics, self.index, self.scorers, self.deferred = measures_of(sweep, folder, cases)
        self._check_size(len(self.scenes), self.algorithms)
        # The reference comes before its ablations, so that its mistakes are reported as its own.
        for position, algorithm in sorted(
            enumerate(self.algorithms), key=lambda each: isinstance(each[1], Ablation)
        ):
            with at("algorithms", written.index(algorithm)):
                self._list(position, algorithm)
        check_effects(written, None if sweep.may_idle("algorithms") else self.scenes)
        self.notes = left_clean(self.algorithms, self.scenes, noisy)
        labels = [each.label for each in written]
        with at("published"):
            names = {each.name for each in self.metrics}
            self.published = (
                read_published(sweep.published, names, labels) if sweep.published else []
            )

    def _check_size(self, scenes: int, algorithms: Sequence[Algorithm] = ()) -> None:
        sizes = [e.optuna.evaluations if e.optuna else e.grid_size for e in self.sweep.algorithms]
        sizes += [a.reference.entry.grid_size - 1 for a in algorithms if isinstance(a, Ablation)]
        if (fits := sum(sizes) * self.sweep.trials * scenes) > MAX_FITS:
            raise ValueError(
                f"This sweep has at least {fits:,} fits, past the limit of {MAX_FITS:,}. "
                "Split it, or search with Optuna instead of a grid."
            )

    def _check_selection(self) -> None:
        """Refuse a `select` for which no dataset has the labels that it needs."""
        select = self.sweep.select
        tuned = any(entry.is_tuned for entry in self.sweep.algorithms)
        if tuned and select and all(each.selection != select for each in self.splits):
            lack = "a truth" if select == "oracle" else "two labelled cases or groups"
            raise SettingError(
                f"{select} selection needs {lack}, which no dataset has. Use label-free.", "select"
            )

    def ablations_of(self, algorithm: int) -> list[int]:
        """The positions of the algorithms that take the parameters chosen for this one."""
        return [
            position
            for position, each in enumerate(self.algorithms)
            if isinstance(each, Ablation) and each.reference is self.algorithms[algorithm]
        ]

    def measure_of(self, split: Split) -> Measure:
        return split.measure(self.metrics, self.index)

    def listing(self, candidate: Candidate, scene: Scene) -> Listed:
        facts = scene.noise.seen_as(scene.facts)
        self.candidates[candidate.digest] = candidate
        code, features = self.code[candidate.label], candidate.features
        code |= candidate.plugin.code
        if features and features.is_stored:
            code |= {f"the features of {part}": h for part, h in features.plugin.code.items()}
        skip = candidate.absent or skip_reason(candidate, facts)
        if candidate.doubt and not skip:
            for count in facts.cluster_counts:
                candidate.doubt.settle(scene.case, count)
        if facts.n_clusters is None and candidate.needs_clusters:
            raise ValueError(
                f"The case {scene.case!r} has no truth to count classes in: "
                f"set clusters for the dataset {scene.dataset!r}."
            )
        if 1 in facts.cluster_counts and scene.clusters_from_truth and candidate.follows_clusters:
            raise ValueError(
                f"The truth of {scene.case!r} has one class, so one cluster would score perfectly. "
                f"Set clusters for the dataset {scene.dataset!r}, or leave the case out."
            )
        once = runs_once(candidate, facts)
        return Listed(candidate.text, candidate.digest, skip, once, candidate.follows)

    def _list(self, position: int, algorithm: Algorithm) -> None:
        """List a grid's candidates on every scene. For a search, check the corners of its space."""
        leader = algorithm.reference if isinstance(algorithm, Ablation) else algorithm
        listed: dict[tuple[int, CaseInfo], tuple[Listed, ...]] = {}
        for index, candidates in enumerate(list(algorithm.candidates(self.scenes))):
            scene = self.scenes[index]
            key = id(candidates), scene.noise.seen_as(scene.facts)
            if key not in listed:  # most scenes repeat one
                listed[key] = tuple(self.listing(each, scene) for each in candidates)
                clusters = min(c.params.get("n_clusters") or 1 for c in candidates)
                if clusters > scene.facts.n_samples:
                    raise ValueError(
                        f"Cannot find {clusters} clusters in the {scene.facts.n_samples} "
                        f"samples of {scene.case!r}."
                    )
            if not leader.entry.optuna:
                self.listed[index, position] = listed[key]
        if algorithm.entry.optuna:
            self.studies += [StudyRecord(algorithm=position, split=c) for c in self.splits]

    def fits_of(self, scene: int, listed: Sequence[Listed]) -> Iterator[tuple[str, int]]:
        """The distinct fits to compute, trial by trial so that neighbours can share work."""
        first = self.scenes[scene].seed
        runnable = [each for each in listed if not each.skip]
        yield from ((each.digest, first) for each in runnable)
        random = [each.digest for each in runnable if not each.once]
        if random:
            for seed in range(first + 1, first + self.sweep.trials):
                yield from ((digest, seed) for digest in random)

    def manifest(self, store: str | None, changed: Reads) -> Manifest:
        sweep, blocks = self.sweep, defaultdict(list)
        facts = {scene.recipe: scene.facts for scene in self.scenes}
        stores = self.previous.stores if self.previous else []
        for (scene, algorithm), listed in self.listed.items():
            blocks[algorithm, listed].append(scene)
        labels = [each.label for each in self.algorithms]
        entries = [sweep.algorithms[self._written.index(each)] for each in self.algorithms]
        written = sweep.model_copy(update={"algorithms": entries})
        return Manifest(
            versions={"python": platform.python_version()}
            | {n: version(n) for n in _LIBRARIES.split()},
            sweep=json.loads(as_text(written.model_dump(warnings=False)), parse_constant=str),
            statistics=STATISTICS,
            name=f"{sweep.name} ({sweep.variation})" if sweep.variation else sweep.name,
            variation=str(sweep.variation),
            all_cases=self._all_cases if sweep.variation.cases else [],
            all_algorithms=[each.label for each in self._written],
            origin=self.origin,
            trials=sweep.trials,
            draws=1 + self.scenes[-1].draw,
            select=sweep.select,
            folds=sweep.folds,
            metrics=self.metrics,
            index=self.index,
            reference=sweep.reference if sweep.reference in labels else None,
            aggregate=sweep.aggregate,
            published=[each for each in self.published if each.algorithm in labels],
            stores=[*dict.fromkeys(filter(None, [store, *stores]))],
            changed=changed,
            facts=facts,
            masks={key: info for key, info in self._catalogue.infos.items() if key not in facts},
            scenes=[
                SceneRecord(
                    dataset=s.dataset,
                    case=s.case,
                    noise=s.noise.name,
                    level=s.noise.level,
                    draw=s.draw,
                    group=s.group,
                    digest=s.digest,
                    seed=s.seed,
                    recipe=s.recipe,
                    stored_as=s.noisy_entry,
                    clusters_from_truth=s.clusters_from_truth,
                    group_is_named=s.group_is_named,
                    from_clean=s.noise.from_clean,
                )
                for s in self.scenes
            ],
            algorithms=[
                AlgorithmRecord(
                    label=each.label,
                    name=each.name,
                    code=self.code[each.label],
                    ablation=each.entry.ablation,
                    search=each.entry.optuna,
                    follows=isinstance(each, Ablation),
                )
                for each in self.algorithms
            ],
            blocks=[
                Block(algorithm=a, scenes=scenes, candidates=list(c))
                for (a, c), scenes in blocks.items()
            ],
            studies=self.studies,
        )
