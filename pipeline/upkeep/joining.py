"""Joins the manifests of several runs into the one that a single run of them all would have."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

from fuzzsweep.pipeline.results.folder import VARIATIONS, variations_in
from fuzzsweep.pipeline.results.manifest import (
    AlgorithmRecord,
    Block,
    Listed,
    Manifest,
    SceneRecord,
    StudyRecord,
)
from fuzzsweep.pipeline.upkeep.part import NOT_RUN, Cell, Part, is_same
from fuzzsweep.sweeps.measures import STRUCTURE, Measure
from fuzzsweep.sweeps.selection import splits_of
from fuzzsweep.sweeps.units import SceneName

Item = TypeVar("Item")

_LISTED = 5  # names in a remark
_SELECTION = ("select", "folds", "aggregate")


def _ranks(items: Iterable[Item]) -> dict[Item, int]:
    """Each distinct item's position, in the order of first appearance."""
    return {item: position for position, item in enumerate(dict.fromkeys(items))}


def _case_name(scene: SceneName | SceneRecord) -> str:
    """As in `Manifest.all_cases`."""
    return f"{scene.dataset}/{scene.case}"


class Joining:
    """Raises a `ValueError` if the parts contradict each other. What they lack is in `remarks`."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts, self.remarks = parts, list[str]()
        # A part without any truth has other metrics than its sweep.
        self._leader = max(parts, key=lambda part: part.manifest.has_truth)
        self._settle_labels()
        self._reference = self._find_reference()
        self._algorithms = self._join_algorithms()
        self._trials, self._draws = self._least("trials"), self._least("draws")
        self._scenes = self._join_scenes()
        self._owners = self._find_owners()

    def _settle_labels(self) -> None:
        """Give a label of its own to an algorithm that differs from an earlier one of its label."""
        known: dict[str, dict[Hashable, Any]] = {}
        for part in self.parts:
            for position, written in enumerate(part.labels):
                traits, label, numbers = part.traits(position), written, count(2)
                while not is_same(known.get(label, {}), traits) or (
                    label != written and label in part.labels
                ):
                    label = f"{written} ({next(numbers)})"
                known[label] = known.get(label, {}) | traits
                part.labels[position] = label
                if label != written:
                    self.remarks.append(
                        f"{written} has other code, parameters or features in "
                        f"{part.folder.name} than in an earlier run, and is listed as {label}."
                    )

    def _find_reference(self) -> str | None:
        """The reference of the ablations, or else the first that any part names."""
        named = {p: p.renamed(p.manifest.reference) for p in self.parts if p.manifest.reference}
        followed = {
            label: part.folder
            for part, label in named.items()
            if any(each.follows for each in part.manifest.algorithms)
        }
        if len(followed) > 1:
            raise ValueError(
                f"{' and '.join(map(str, followed.values()))} have ablations of different "
                "references, and a run can have only one."
            )
        return next(iter([*followed, *named.values()]), None)

    def _join_algorithms(self) -> dict[str, tuple[AlgorithmRecord, dict[str, Any]]]:
        """By label and in the sweep's order, each algorithm with its entry of the sweep."""
        found: dict[str, tuple[AlgorithmRecord, dict[str, Any]]] = {}
        for part in self.parts:
            records, entries = part.manifest.algorithms, part.manifest.sweep["algorithms"]
            for label, record, entry in zip(part.labels, records, entries, strict=True):
                first, entry = found.get(label, (record, entry))
                changes = {"label": label, "code": first.code | record.code}
                found[label] = first.model_copy(update=changes), entry
        order = _ranks(
            part.renamed(label)
            for part in self.parts
            for label in part.manifest.all_algorithms or part.labels
        )
        return {label: found[label] for label in order if label in found}

    def _least(self, key: str) -> int:
        """The number of trials or draws that every algorithm has had on each of its cases."""
        most: dict[Cell, int] = defaultdict(int)
        for part in self.parts:
            for scene, label in part.cells:
                cell = scene._replace(draw=0), label
                most[cell] = max(most[cell], part.manifest.sweep.get(key, 1))
        least = min(most.values(), default=1)
        if least < max(most.values(), default=1):
            self.remarks.append(
                f"The runs have up to {max(most.values())} {key}. "
                f"The tables rest on the {least} that all have."
            )
        return least

    @cached_property
    def _all_cases(self) -> dict[str, int]:
        return _ranks(
            name
            for part in self.parts
            for name in part.manifest.all_cases or map(_case_name, part.scenes)
        )

    def _join_scenes(self) -> list[SceneRecord]:
        """In the sweep's order."""
        found: dict[SceneName, tuple[Part, SceneRecord]] = {}
        aspects = {"seed": "`seed`", "digest": "data, truth or noise", "group": "`group`"}
        for part in self.parts:
            for scene in part.manifest.scenes:
                other, first = found.setdefault(scene.name, (part, scene))
                for key, words in aspects.items():
                    if getattr(first, key) != getattr(scene, key):
                        raise ValueError(
                            f"The case {_case_name(scene)} differs in its {words} between "
                            f"{other.folder} and {part.folder}, so their fits cannot be compared. "
                            "Run both alike, or give one of the datasets another name."
                        )
        datasets = _ranks(name.partition("/")[0] for name in self._all_cases)

        def place(scene: SceneRecord) -> tuple[int, int, int]:
            name = _case_name(scene)
            return scene.draw, datasets[name.partition("/")[0]], self._all_cases[name]

        return sorted((s for _, s in found.values() if s.draw < self._draws), key=place)

    def _find_owners(self) -> dict[Cell, Part]:
        """The part that each cell is taken from. That matters where several have searched it."""

        def extent(part: Part) -> tuple[bool, bool, bool, int]:
            manifest = part.manifest
            has_ended = all(study.best is not None for study in manifest.studies)
            draws = manifest.sweep.get("draws", 1)
            return (
                manifest.trials >= self._trials,
                draws >= self._draws,
                has_ended,
                len(part.scenes),
            )

        owners: dict[Cell, Part] = {}
        for part in sorted(self.parts, key=extent, reverse=True):
            for scene, label in part.cells:
                owners.setdefault((scene, label), part)
        # An ablation of a search was fitted at one point, which the merged search must have found.
        for (scene, label), part in list(owners.items()):
            searched = scene._replace(draw=0), str(self._reference)
            if self._algorithms[label][0].follows and searched in part.studies:
                best = owners.get(searched, part).studies[searched].best_digest
                if best != part.studies[searched].best_digest:
                    del owners[scene, label]
        return owners

    def _blocks(self) -> list[Block]:
        """A cell that no part has gets the candidates of a neighbour, as skipped."""
        blocks = defaultdict(list)
        for position, label in enumerate(self._algorithms):
            owned = {
                scene.name: owner.cells[scene.name, label]
                for scene in self._scenes
                if (owner := self._owners.get((scene.name, label)))
            }
            by_dataset = {scene.dataset: listed for scene, listed in owned.items()}
            anywhere = next(iter(owned.values()), (Listed("{}", "0" * 16, "", once=True),))
            for index, scene in enumerate(self._scenes):
                listed = owned.get(scene.name)
                if listed is None:
                    like = by_dataset.get(scene.dataset, anywhere)
                    listed = tuple(each._replace(skip=NOT_RUN) for each in like)
                blocks[position, listed].append(index)
            rows = [scene.name for scene in self._scenes if not scene.draw]
            if lacking := sum(name not in owned for name in rows):
                self.remarks.append(
                    f"{label} was not run on {lacking:,} of the {len(rows):,} cases and noise "
                    "levels, so it is tuned and compared on the others only."
                )
        return [Block(algorithm=a, scenes=s, candidates=list(c)) for (a, c), s in blocks.items()]

    def _studies(self) -> list[tuple[Part, StudyRecord]]:
        """Each part's searches, for the cells that it owns."""
        positions = _ranks(scene.name for scene in self._scenes)
        algorithms, studies = _ranks(self._algorithms), []
        for part in self.parts:
            for study in part.manifest.studies:
                label = part.labels[study.algorithm]
                train = tuple(positions[part.scenes[i]] for i in study.split.train)
                scenes = (part.scenes[i] for i in study.split.test)
                test = tuple(positions[s] for s in scenes if self._owners.get((s, label)) is part)
                if test:
                    split = study.split._replace(train=train, test=test)
                    changes = {"algorithm": algorithms[label], "split": split}
                    studies.append((part, study.model_copy(update=changes)))
        return sorted(studies, key=lambda each: each[1].algorithm)

    def _remark_on_searches(self, merged: Manifest, parts: list[Part]) -> None:
        """`parts` has the one that made each of the merged searches."""
        splits = _ranks(splits_of(merged.scene_infos, merged.select, merged.folds))
        apart = {
            merged.algorithms[study.algorithm].label: None
            for part, study in zip(parts, merged.studies, strict=True)
            if study.split not in splits
            or part.manifest.trials != merged.trials
            or study.split.measure(part.manifest.metrics, part.manifest.index).key
            != study.split.measure(merged.metrics, merged.index).key
        }
        merged.studies.sort(key=lambda study: (study.algorithm, splits.get(study.split, 0)))
        if apart:
            self.remarks.append(
                f"The parameters of {', '.join(apart)} were searched within each run, on its own "
                "cases and settings. Running the whole sweep in the merged folder searches again."
            )

    def _remark_on_grids(self, merged: Manifest) -> None:
        """Held-out selection has nothing to go by if a grid saw none of the train scenes."""
        splits = splits_of(merged.scene_infos, merged.select, merged.folds)
        for label in (merged.algorithms[position].label for position in merged.grids):
            seen = {
                i for i, scene in enumerate(self._scenes) if (scene.name, label) in self._owners
            }
            if any(seen.isdisjoint(s.train) and not seen.isdisjoint(s.test) for s in splits):
                self.remarks.append(
                    f"{label} saw too few cases of a dataset for held-out selection, and has the "
                    "first point of its grid there."
                )

    def _measures(self) -> tuple[list[Measure], Measure]:
        """The metrics that every part has computed or can give, and the index."""
        manifests = [part.manifest for part in (self._leader, *self.parts)]

        def shared(measure: Measure) -> Measure | None:
            if measure.origin != "worker" or measure.name == STRUCTURE:
                return measure
            held = [{each.key: each for each in m.measures}.get(measure.key) for m in manifests]
            is_deferred = any(each and each.is_deferred for each in held)
            return replace(measure, is_deferred=is_deferred) if all(held) else None

        found: dict[str, Measure | None] = {}
        alike = [each for each in manifests if each.has_truth == manifests[0].has_truth]
        for measure in (each for manifest in alike for each in manifest.metrics):
            found.setdefault(measure.name, shared(measure))
        first, index = manifests[0].metrics[0], manifests[0].index
        for measure in (first, index):
            if shared(measure) != measure:
                raise ValueError(
                    f"{self._leader.folder} selects parameters by {measure.name}, which another "
                    "run has not computed for all of its fits, or by other code. List it first in "
                    "that run's `metrics` and run that again: its fits are kept."
                )
        if lost := [name for name, measure in found.items() if measure is None]:
            self.remarks.append(f"Left out, as not computed alike in every run: {', '.join(lost)}.")
        return [each for each in found.values() if each], index

    def _remark_on_settings(self) -> None:
        def settings(part: Part) -> dict[str, Any]:
            manifest = part.manifest
            found = {f"`{key}`": getattr(manifest, key) for key in _SELECTION}
            found["`index`"] = manifest.index.name
            if manifest.has_truth:
                found["the first metric"] = manifest.metrics[0].name
            return found

        ours = settings(self._leader)
        for key, value in ours.items():
            if any(settings(part).get(key, value) != value for part in self.parts):
                self.remarks.append(f"The runs differ in {key}: that of the first holds.")
        if len({part.manifest.sweep["seed"] for part in self.parts}) > 1:
            self.remarks.append("The runs differ in `seed`.")

    def _remark_on_absent(self, merged: Manifest) -> None:
        """A part may have been forgotten, or lie unnoticed within the folder of another."""
        held = set(map(_case_name, self._scenes))
        absent = [name for name in merged.all_cases if name not in held]
        absent += [label for label in merged.all_algorithms if label not in self._algorithms]
        if absent:
            more = f" and {len(absent) - _LISTED:,} more" if len(absent) > _LISTED else ""
            self.remarks.append(
                f"The sweep also has {', '.join(absent[:_LISTED])}{more}, which none of the merged "
                "runs has."
            )
        named = {part.folder.resolve() for part in self.parts}
        for part in (each for each in self.parts if each.manifest.variation):
            self.remarks += (
                f"{part.folder.name}/{VARIATIONS}/{each.name} is a run of its own, and is merged "
                "only if it is named."
                for each in variations_in(part.folder)
                if each.resolve() not in named
            )

    def _sweep(self) -> dict[str, Any]:
        """The first part's, with the datasets and algorithms of all."""
        datasets = (each for part in self.parts for each in part.manifest.sweep["datasets"])
        return self._leader.manifest.sweep | {
            "name": " + ".join(_ranks(part.manifest.sweep["name"] for part in self.parts)),
            "trials": self._trials,
            "draws": self._draws,
            "datasets": list({json.dumps(each): each for each in datasets}.values()),
            "algorithms": [entry for _, entry in self._algorithms.values()],
        }

    def manifest(self) -> Manifest:
        """The merged run's."""
        manifests, sweep = [part.manifest for part in self.parts], self._sweep()
        self._remark_on_settings()
        metrics, index = self._measures()
        studies = self._studies()
        facts = {key: info for each in manifests for key, info in each.facts.items()}
        published = [
            each._replace(algorithm=part.renamed(each.algorithm))
            for part in self.parts
            for each in part.manifest.published
        ]
        whole_order = (p.renamed(label) for p in self.parts for label in p.manifest.all_algorithms)
        merged = self._leader.manifest.model_copy(
            update={
                "sweep": sweep,
                "name": sweep["name"],
                "origin": None,
                "variation": "",
                "all_cases": list(self._all_cases),
                "all_algorithms": list(_ranks([*whole_order, *self._algorithms])),
                "trials": self._trials,
                "draws": 1 + self._scenes[-1].draw,
                "metrics": metrics,
                "index": index,
                "reference": self._reference,
                "published": list(_ranks(published)),
                "stores": list(_ranks(store for each in manifests for store in each.stores)),
                "facts": {scene.recipe: facts[scene.recipe] for scene in self._scenes},
                "masks": {key: info for each in manifests for key, info in each.masks.items()},
                "scenes": self._scenes,
                "algorithms": [record for record, _ in self._algorithms.values()],
                "blocks": self._blocks(),
                "studies": [study for _, study in studies],
            }
        )
        self._remark_on_absent(merged)
        self._remark_on_searches(merged, [part for part, _ in studies])
        self._remark_on_grids(merged)
        merged.remarks = list(_ranks(self.remarks))
        return merged
