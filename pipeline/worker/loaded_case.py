"""A scene in a sandbox's memory, and single fits and measures on it."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof
from numpy.typing import NDArray

from fuzzsweep.algorithms.adapter import Fitted
from fuzzsweep.algorithms.scoring.contingency import NOISE, Coded, contingency, encode, renumbered
from fuzzsweep.algorithms.scoring.indices import INDICES, Clustering, iterations
from fuzzsweep.algorithms.scoring.label_sample import LabelSample, LabelSampler
from fuzzsweep.algorithms.scoring.metrics import MAP_METRICS
from fuzzsweep.algorithms.scoring.overlay import Measured, Overlay, Truths
from fuzzsweep.algorithms.sharing import Intermediates, read_only
from fuzzsweep.datasets.store import Entry
from fuzzsweep.datasets.stored_case import from_entry, with_noise
from fuzzsweep.pipeline.results.label_maps import Packer, method_labels
from fuzzsweep.pipeline.worker.stages import Stages
from fuzzsweep.pipeline.worker.steps import Steps
from fuzzsweep.sweeps.candidates import Candidate, method_of
from fuzzsweep.sweeps.code.reads import Reads, merged
from fuzzsweep.sweeps.inputs import features_of, method_inputs
from fuzzsweep.sweeps.measures import ITERATIONS, Scorer, true_maps
from fuzzsweep.sweeps.scenes import Scene
from fuzzsweep.sweeps.tools import BoundFunction

BUDGET = 256 << 20  # bytes, of what fits share and of features beside the latest
_SAMPLERS: dict[str, LabelSampler] = {}  # by scene; about 150 kB each


class Observation(NamedTuple):
    """What every row keeps of its labels."""

    labels: list[Coded]  # for each of the case's numbers of clusters; numbered without gaps
    table: NDArray[Any]  # (clusters, the classes of every truth)
    label_sample: LabelSample
    clusters: int  # in the first labels, without a table's noise


class Features(NamedTuple):
    """What a method may ask for, with one extractor's features as the samples."""

    inputs: dict[bool, dict[str, Any]]  # by whether the sources' labels are given
    entries: list[Entry]

    @property
    def nbytes(self) -> int:
        """Features by patch take most of their room once they are interpolated."""
        return max(_size(self.entries), int(self.inputs[False]["X"].nbytes) * bool(self.entries))


def _size(entries: list[Entry]) -> int:
    return sum(array.nbytes for entry in entries for array in entry.arrays.values())


class LoadedCase:
    def __init__(self, scene: Scene, stages: Stages, steps: Steps) -> None:
        self.scene, self._stages, self._steps = scene, stages, steps
        self._entries = stages.case(scene.recipe, scene.facts)
        case, *sources = map(from_entry, self._entries)
        self._case = replace(case, sources=tuple(sources))
        self._counts = scene.facts.cluster_counts
        self._noise_reads: Reads = {}
        if scene.noise.steps:
            noisy = stages.noisy(scene, self._case)
            self._case = with_noise(self._case, noisy)
            self._noise_reads, self._entries[0] = noisy.attributes["reads"], noisy
        self._features: dict[str, Features] = {}  # by the extractor's digest
        self._intermediates = Intermediates(BUDGET, sizeof, steps.clock)
        self._reads: dict[BoundFunction | None, Reads] = {}  # by extractor

    @property
    def nbytes(self) -> int:
        features = sum(each.nbytes for each in self._features.values())
        return _size(self._entries) + features + self._intermediates.nbytes

    def find_structure(self) -> None:
        """A search returns to each scene in every round, and this is slow, so it is remembered."""
        if (name := self.scene.data_key) not in _SAMPLERS:
            if len(_SAMPLERS) >= 256:
                del _SAMPLERS[next(iter(_SAMPLERS))]
            _SAMPLERS[name] = self._steps.run_once(
                f"{self.scene.digest} structure",
                lambda: LabelSampler(
                    self._case.data, self._case.form == "image", **self._case.grid_inputs
                ),
                timed=False,
            )

    @cached_property
    def _truths(self) -> list[Coded]:
        """Ignored samples go to a last column, so that every table has the same rows."""
        widths = [len(truth.names) + 1 for truth in self._case.truths]
        return [
            Coded(np.mod(self._case.gather(truth.codes), width, dtype=np.intp), np.arange(width))
            for truth, width in zip(self._case.truths, widths, strict=True)
        ]

    @cached_property
    def _fit_of_truth(self) -> list[int]:
        """For each truth, the position of its number of classes among the numbers of clusters."""
        return [self._counts.index(count) for count in self.scene.facts.classes]

    def _extract(self, extractor: BoundFunction | None) -> Features:
        """The same extractor serves the case and those of its sources that are of its kind."""
        scene, samples, entries = self.scene, [], []
        keys = [scene.data_key, *(each.data_key for each in scene.facts.sources)]
        for case, key in zip((self._case, *self._case.sources), keys, strict=True):
            if extractor and case.form == self._case.form:
                reads = self._noise_reads if case is self._case else {}
                entries.append(self._stages.features(scene, extractor, case, key, reads))
                samples.append(read_only(entries[-1].arrays["data"]))
            else:
                samples.append(features_of(case, None))
        inputs = dict.fromkeys((False, True), method_inputs(self._case, samples))
        if self._case.sources:
            inputs[True] = method_inputs(self._case, samples, labelled=True)
        return Features(inputs, entries)

    def features(self, extractor: BoundFunction | None) -> Features:
        name = extractor.digest if extractor else ""
        if name not in self._features:
            if sum(each.nbytes for each in self._features.values()) > BUDGET:
                self._features.clear()
                self._intermediates = Intermediates(BUDGET, sizeof, self._steps.clock)
            found = self._features[name] = self._extract(extractor)
            self._reads[extractor] = merged(each.attributes["reads"] for each in found.entries)
        return self._features[name]

    def reads(self, extractor: BoundFunction | None) -> Reads:
        """What the code behind the noise and these features read, in whichever process it ran."""
        return merged([self._noise_reads, self._reads.get(extractor, {})])

    def inputs(self, candidate: Candidate) -> dict[str, Any]:
        """All that the method may ask for but its seed. The truth is never among it."""
        return self.features(candidate.features).inputs[candidate.gets_source_labels]

    def params(self, candidate: Candidate) -> dict[str, Any]:
        if candidate.masks is None:
            return candidate.plugin.completed(candidate.params)
        return {"labels": self._stages.case(*candidate.masks)[0].arrays["data"]}

    def fit(
        self, candidate: Candidate, params: dict[str, Any], inputs: dict[str, Any]
    ) -> tuple[Fitted, float]:
        """The fit, and the seconds that it would have taken if it had shared nothing."""
        method, calls = method_of(candidate.plugin), [(params, inputs)]
        if candidate.masks and self._case.form == "table":
            calls = [({"labels": column}, inputs) for column in params["labels"].T]
        elif len(self._counts) > 1 and candidate.needs_clusters:
            calls = [(params, inputs | {"n_clusters": count}) for count in self._counts]

        def fit() -> Fitted:
            first, *others = (method(*call) for call in calls)
            return first._replace(others=tuple(others)) if others else first

        with candidate.plugin.running(params):
            return self._intermediates.timed(fit)

    def _by_count(self, fitted: Fitted) -> list[Fitted]:
        """A fit for each of the case's numbers of clusters. One that takes none serves them all."""
        return [fitted, *fitted.others] if fitted.others else [fitted] * len(self._counts)

    def _observe(self, fitted: Fitted) -> tuple[Coded, list[NDArray[Any]]]:
        """The labels, and their table against each truth."""
        labels = encode(fitted.labels)
        tables = [contingency(labels, truth)[:, :-1] for truth in self._truths]
        if not tables or len(tables[0]) < len(labels.names):
            present = np.bincount(labels.codes, minlength=len(labels.names)) > 0
            labels = Coded(renumbered(labels.codes), labels.names[present])
        return labels, tables or [np.empty((len(labels.names), 0), np.int64)]

    def observe(self, fitted: Fitted) -> Observation:
        seen = [self._observe(each) for each in self._by_count(fitted)]
        labels, tables = seen[0]
        if len(seen) > 1:  # each truth's table is from its own fit; empty rows change no metric
            tables = [seen[position][1][truth] for truth, position in enumerate(self._fit_of_truth)]
            rows = max(map(len, tables))
            tables = [np.pad(table, [(0, rows - len(table)), (0, 0)]) for table in tables]
        has_noise = self._case.form == "table" and labels.names[0] == NOISE
        return Observation(
            [each for each, _ in seen],
            tables[0] if len(tables) == 1 else np.hstack(tables),
            _SAMPLERS[self.scene.data_key](labels.codes),
            len(labels.names) - bool(has_noise),
        )

    def pack(self, packer: Packer, labels: list[Coded], dtype: np.dtype[Any]) -> int:
        """Add a fit's label maps, one after the other, and return the start of the first."""
        return min([packer.add(self._case, each, dtype) for each in labels])

    def unpack(self, pack: Entry, start: int) -> Fitted:
        """The labels that were packed, as the method returned them."""
        size = math.prod(self._case.shape)
        maps = (method_labels(pack, start + i * size, size) for i in range(len(self._counts)))
        first, *others = (Fitted(self._case.gather(each), None) for each in maps)
        return first._replace(others=tuple(others))

    @cached_property
    def _true_maps(self) -> Truths:
        return true_maps(self._case)

    def scoring(self, clustering: Clustering, clusters: int) -> Callable[[Scorer], Measured]:
        """A function that measures this fit. Its calls share what they have in common."""
        case = self._case
        overlay: Overlay | None = None

        def score(scorer: Scorer) -> Measured:
            nonlocal overlay
            if scorer.own and case.clusters_by_truth and "truth" in scorer.own.inputs:
                fits = self._by_count(clustering.fitted)
                values = [
                    scorer.own(replace(case, truths=(truth,)), fits[position], clustering.X)
                    for truth, position in zip(case.truths, self._fit_of_truth, strict=True)
                ]
                return Measured(float(np.mean(values)))
            if scorer.own:
                return Measured(scorer.own(case, clustering.fitted, clustering.X))
            if scorer.name == ITERATIONS:
                return Measured(iterations(clustering))
            if not scorer.on_maps:
                # An index would take one cluster and far outliers for two well separated clusters.
                if clusters < 2 and clustering.labels.any():
                    return Measured(math.nan)
                return Measured(INDICES[scorer.name].of(clustering))
            if not case.truths:
                return Measured(math.nan)
            overlay = overlay or Overlay(case.grid.scatter(clustering.labels), self._true_maps)
            return MAP_METRICS[scorer.name].of(overlay)

        return score
