"""The manifest: which fits a sweep asks for, and how its names map to the journal's digests."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pydantic_core
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from fuzzsweep.datasets.case import CaseInfo
from fuzzsweep.datasets.files.writing import replace_file
from fuzzsweep.datasets.stored_case import entry_name
from fuzzsweep.pipeline.results.folder import MANIFEST, variations_in
from fuzzsweep.pipeline.results.journal import Key
from fuzzsweep.sweeps.adaptive import Evaluation
from fuzzsweep.sweeps.measures import Measure
from fuzzsweep.sweeps.selection import Split
from fuzzsweep.sweeps.sweep import Search, Selection
from fuzzsweep.sweeps.units import SceneInfo, SceneName

FORMAT = 2
# A run's choices, and so its label maps, rest on the rules that it was last run under. Under 1,
# agreement and stability are not corrected for chance, and held-out selection weighs scenes alike.
STATISTICS = 2
SECONDS = Measure("seconds", "Seconds", "worker", lower_is_better=True)


class SceneRecord(BaseModel):
    dataset: str
    case: str
    noise: str
    level: float
    group: str
    digest: str
    seed: int  # of trial 0
    recipe: str  # the key of its facts
    stored_as: str  # the noisy image's entry in the store; empty without noise
    clusters_from_truth: bool
    group_is_named: bool = False  # by the dataset's `group`, and so holds across datasets
    from_clean: bool | None = None  # its noise at level 0 is the clean case; None if not recorded
    draw: int = 0

    @property
    def name(self) -> SceneName:
        return SceneName(self.dataset, self.case, self.noise, self.level, self.draw)


class AlgorithmRecord(BaseModel):
    label: str
    name: str
    code: dict[str, str]
    ablation: bool
    search: Search | None
    follows: bool = False  # it is an ablation that takes the parameters chosen for the reference


class Listed(NamedTuple):
    """A candidate on some scene."""

    params: str
    digest: str
    skip: str  # the reason, if it cannot run
    once: bool  # every trial is the fit of trial 0
    follows: tuple[int, ...] = ()  # of an ablation: the reference's candidates that it varies


class Block(BaseModel):
    """Every trial of these candidates on these scenes."""

    algorithm: int
    scenes: list[int]
    candidates: list[Listed]


class StudyRecord(BaseModel):
    algorithm: int
    split: Split = Field(validation_alias=AliasChoices("split", "contest"))  # as older runs name it
    evaluations: list[Evaluation] = []
    best: str | None = None  # its `params`, once the search has ended
    best_digest: str | None = None  # which of them, where several candidates have that text


class Published(NamedTuple):
    dataset: str | None  # None stands for any
    case: str
    noise: str | None
    level: float | None
    metric: str
    algorithm: str
    value: float


class Origin(NamedTuple):
    """A sweep's file. The absolute path outlasts a move of the run, and the other one of both."""

    absolute: str  # or the name of a built-in sweep
    from_run: str | None


class Manifest(BaseModel):
    format: int = FORMAT
    statistics: int = 1
    versions: dict[str, str]
    sweep: dict[str, Any]  # as written, with defaults filled in
    name: str
    origin: Origin | None = None  # None for a dict, or if it was not recorded
    variation: str = ""  # what `--set`, `--cases` and `--algorithms` have changed, in words
    # The whole sweep's order, which `merge` restores. Empty means that of this run.
    all_cases: list[str] = []  # as DATASET/CASE
    all_algorithms: list[str] = []
    merged: list[str] = []  # the folders of the runs that `merge` made it of
    remarks: list[str] = []  # what `merge` could not compare
    trials: int
    draws: int = 1  # of the scenes whose noise is random
    select: Selection | None
    folds: int
    metrics: list[Measure]
    index: Measure
    reference: str | None
    aggregate: str
    published: list[Published]
    stores: list[str] = []  # where cases have been kept besides the run's folder, latest first
    changed: dict[str, str] = {}  # what code read that has changed since, with its present hash
    facts: dict[str, CaseInfo]  # by recipe
    masks: dict[str, CaseInfo] = {}  # likewise, of results made elsewhere
    scenes: list[SceneRecord]  # in the order of their draws, so first those that tables list
    algorithms: list[AlgorithmRecord]
    blocks: list[Block]
    studies: list[StudyRecord]

    @property
    def measures(self) -> list[Measure]:
        """The metrics and the index, each once."""
        return list(dict.fromkeys([*self.metrics, self.index]))

    def measure(self, metric: str | None = None) -> Measure:
        """The metric of this name, or `seconds`; by default the sweep's first metric."""
        known = {each.name: each for each in (*self.metrics, SECONDS)}
        if metric is not None and str(metric) not in known:
            raise ValueError(
                f"This run has no metric {metric!r}. Name one of: {', '.join(known)}. "
                "A metric added to the sweep is there after the next `run`."
            )
        return known[metric] if metric else self.metrics[0]

    @property
    def has_truth(self) -> bool:
        return any(facts.classes for facts in self.facts.values())

    @property
    def contending(self) -> list[int]:
        """The positions of the algorithms that are ranked: all but the ablations."""
        return [i for i, each in enumerate(self.algorithms) if not each.ablation]

    @property
    def enumerated(self) -> list[int]:
        """The algorithms that try the same candidates on every case, as a search does not."""
        return [i for i, a in enumerate(self.algorithms) if a.search is None and not a.follows]

    @property
    def tuned(self) -> list[int]:
        """The positions of the algorithms whose own parameters are chosen among several."""
        several = {block.algorithm for block in self.blocks if len(block.candidates) > 1}
        return [i for i in sorted(several) if not self.algorithms[i].follows]

    @property
    def grids(self) -> list[int]:
        """The positions of the algorithms that have a grid."""
        return [i for i in self.tuned if self.algorithms[i].search is None]

    def varied(self, algorithm: int) -> list[str]:
        """The parameters in which the candidates of the algorithm at this position differ."""
        blocks = (block for block in self.blocks if block.algorithm == algorithm)
        texts = dict.fromkeys(each.params for block in blocks for each in block.candidates)
        points = [json.loads(text) for text in texts]
        names = dict.fromkeys(name for point in points for name in point)
        return [n for n in names if any(p.get(n, ...) != points[0].get(n, ...) for p in points)]

    @property
    def first_draws(self) -> list[int]:
        """For each scene, the position of its first draw, which is its row in the tables."""
        first: dict[SceneName, int] = {}
        return [first.setdefault(s.name._replace(draw=0), i) for i, s in enumerate(self.scenes)]

    @property
    def scene_infos(self) -> list[SceneInfo]:
        """Of the first draws. Selection and the statistics see each case and noise level once."""
        return [
            SceneInfo(
                s.dataset,
                s.group,
                (s.noise, s.level),
                bool(self.facts[s.recipe].classes),
                s.group_is_named,
                self.facts[s.recipe].digest,
            )
            for s in self.scenes
            if not s.draw
        ]

    def fit_keys(self) -> set[Key]:
        """Every fit that it asks for."""
        return {
            (scene.digest, each.digest, scene.seed + trial)
            for block in self.blocks
            for scene in map(self.scenes.__getitem__, block.scenes)
            for each in block.candidates
            if not each.skip
            for trial in range(1 if each.once else self.trials)
        }

    def case_entries(self) -> set[str]:
        """The names in the store of its cases, sources, noisy data and results made elsewhere."""
        infos = (*self.facts.values(), *self.masks.values())
        clean = {entry_name(each) for info in infos for each in (info, *info.sources)}
        return clean | {scene.stored_as for scene in self.scenes if scene.stored_as}

    def write(self, run: Path) -> None:
        content, file = self.model_dump_json().encode(), run / MANIFEST
        if not file.exists() or file.read_bytes() != content:
            replace_file(file, content)

    @classmethod
    def read(cls, run: Path) -> "Manifest":
        file = run / MANIFEST
        if not file.is_file():
            if within := ", ".join(map(str, variations_in(run))):
                raise ValueError(f"{run} holds only variations. Name one of them: {within}")
            raise ValueError(f"{run} is not a run: it has no {MANIFEST}.")
        try:
            content = pydantic_core.from_json(file.read_bytes())
            if content["format"] <= FORMAT:
                return cls.model_validate(content)
        except (KeyError, TypeError, ValueError, ValidationError) as error:
            if not (run / "journal").is_dir():
                raise ValueError(f"{run} is not a run: its {MANIFEST} is not ours.") from error
            raise ValueError(
                f"{file} is damaged. Delete it and run the sweep again: no fit is lost."
            ) from error
        raise ValueError(
            f"{run} has format {content['format']}, and this fuzzsweep reads up to {FORMAT}. "
            "Upgrade fuzzsweep to open it."
        )
