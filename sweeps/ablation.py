"""An ablation: the reference's parameters on each case, with the changes that it makes itself."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from fuzzsweep.datasets.settings import SettingError
from fuzzsweep.sweeps.candidates import FEATURE, Algorithm, Candidate, is_feature
from fuzzsweep.sweeps.scenes import Scene
from fuzzsweep.sweeps.sweep import Entry
from fuzzsweep.sweeps.tools import arguments_of, extractor


class Ablation(Algorithm):
    """An algorithm with a candidate for each point of the reference's grid or search."""

    def __init__(self, entry: Entry, folder: Path, reference: Algorithm) -> None:
        super().__init__(entry, folder)
        self.reference = reference
        self._features = self._features or reference._features
        self._asked = reference._asked | self._asked
        self._own_point = next(self._points())

    def _is_free(self, name: str, own: Mapping[str, Any]) -> bool:
        """Whether the ablation takes this parameter, and leaves its value to the reference."""
        features = own.get("features", self.entry.features)
        if name == "features":
            return features is None
        if name.startswith(FEATURE):
            if features is None:
                return True
            taken = arguments_of(extractor(features, self._folder).plugin).defaults
            params = features.values() if isinstance(features, dict) else ()
            set_there = {key for each in params if isinstance(each, dict) for key in each}
            return name.removeprefix(FEATURE) in taken.keys() - set_there
        arguments = self.method.arguments
        set_here = {arguments.inputs.get(each, each) for each in (*own, *self._implied)}
        if arguments.inputs.get(name, name) in set_here:
            return False
        fixed = {k: v for k, v in own.items() if not is_feature(k)}
        return self.method.takes(name, self._implied | fixed)

    def _written(self, point: Mapping[str, Any], dataset: str) -> dict[str, Any]:
        own = super()._written(self._own_point, dataset)
        theirs = self.reference._written(point, dataset)
        return {name: value for name, value in theirs.items() if self._is_free(name, own)} | own

    def _mistake(self, message: str, point: Mapping[str, Any]) -> SettingError:
        error = super()._mistake(message, self._own_point)
        if error.where:
            return error
        return SettingError(
            f"{message} An ablation takes the parameters of {self.reference.label!r}, "
            "except those that it sets itself."
        )

    def _kind(self, scene: Scene) -> Hashable:
        return super()._kind(scene), self.reference._kind(scene)

    def _grid(self, scene: Scene) -> list[tuple[dict[str, Any], Candidate]]:
        distinct: dict[Hashable, tuple[dict[str, Any], Candidate, list[int]]] = {}
        for position, (point, _) in enumerate(self.reference._grid(scene)):
            each = self._checked(point, scene)
            distinct.setdefault((each.text, each.digest), (point, each, []))[2].append(position)
        return [
            (point, each._replace(follows=tuple(positions)))
            for point, each, positions in distinct.values()
        ]
