"""What the driver asks of a worker, and what the worker answers."""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Literal, NamedTuple

from fuzzsweep.algorithms.needs import Resources
from fuzzsweep.datasets.case import CaseInfo
from fuzzsweep.pipeline.results.journal import Fit, Record
from fuzzsweep.pipeline.results.label_maps import MapAddress
from fuzzsweep.pipeline.worker.recipes import PackedRecipe
from fuzzsweep.sweeps.candidates import Candidate
from fuzzsweep.sweeps.code.plugins import Plugin
from fuzzsweep.sweeps.measures import Scorer
from fuzzsweep.sweeps.scenes import Scene
from fuzzsweep.sweeps.tools import BoundFunction

WORTH_KEEPING = 0.05  # seconds. A built-in fit that takes longer keeps its label map.


class Stage(NamedTuple):
    """One kind of work. A Dask task does one kind, and is named after it.

    `read` decodes and stores cases, and `inspect` only decodes them. `prepare` adds their noise,
    `features` runs an extractor and `fit` makes
    new fits. `score` adds measures to finished fits from their label maps, and `refit` adds
    measures or label maps by repeating the fits of a built-in method. `check` hashes the files and
    environment variables that the user's code has read.
    """

    kind: Literal["read", "inspect", "check", "prepare", "features", "fit", "score", "refit"]
    name: str  # of the dataset, the extractor, the algorithm or the measures
    features: BoundFunction | None = None  # the stored features that it makes or needs
    scorers: tuple[Scorer, ...] = ()  # those to compute of each fit
    resources: Resources = Resources()  # that its extractor or its method asks for

    @property
    def is_prerequisite(self) -> bool:
        return self.kind in ("prepare", "features")

    def can_run(self, extractor: BoundFunction | None) -> bool:
        return extractor is not None and self.resources.covers(extractor.resources)

    def needs(self, other: "Stage") -> bool:
        """Whether `other`, on the same scene, should come first."""
        if other.kind == "features":
            return not self.is_prerequisite and other.features == self.features
        return other.kind == "prepare" and self.kind != "prepare"


class Part(NamedTuple):
    """The share of a batch that concerns one scene."""

    scene: Scene
    fits: list[Fit]
    keep: frozenset[Fit]  # their label maps are wanted, however cheap they are to make again
    maps: dict[Fit, MapAddress]  # for `score`


@dataclass(frozen=True)
class Batch:
    stage: Stage
    store: str
    folder: PurePath  # the sweep's
    seconds: float  # start nothing after this long; the driver takes the rest back
    names: list[str] = field(default_factory=list)  # of the recipes to read, or the reads to check
    recipes: dict[str, PackedRecipe] = field(default_factory=dict)  # of cases that the store lacks
    parts: list[Part] = field(default_factory=list)
    candidates: dict[str, Candidate] = field(default_factory=dict)
    label_maps: str = "none"  # as in the sweep
    failures: dict[str, str] = field(default_factory=dict)  # by step, those not to try again

    @property
    def plugins(self) -> set[Plugin]:
        """All the code that it may call."""
        functions = [scorer.function for scorer in self.stage.scorers]
        functions += filter(self.stage.can_run, [self.stage.features])
        functions += (step for part in self.parts for step in part.scene.noise.steps)
        methods = self.candidates.values() if self.stage.kind != "score" else ()
        return {each.plugin for each in (*functions, *methods) if each}


@dataclass
class Reply:
    done: list[tuple[int, float]] = field(default_factory=list)  # by part: how many, and how long
    cases: dict[str, CaseInfo | str] = field(default_factory=dict)  # or why it cannot be read
    warnings: list[str] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    packs: dict[str, bytes] = field(default_factory=dict)  # of label maps
    failures: dict[str, str] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)  # from `check`
    unseen: str | None = None  # the input for lack of which it stopped; empty for a whole recipe
