"""Reads back what a run's methods were given, from wherever the run has stored it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

from fuzzsweep.datasets.case import Case
from fuzzsweep.datasets.store import Store, Unreadable
from fuzzsweep.datasets.stored_case import entry_name, from_entry, with_noise
from fuzzsweep.pipeline.results import format1
from fuzzsweep.pipeline.results.folder import location_of
from fuzzsweep.pipeline.results.manifest import Manifest

Read = TypeVar("Read")


class Prepared(NamedTuple):
    """A case at one noise level."""

    case: Case  # its data is the noisy image or table
    clean: NDArray[Any] | None  # that before noise, if there is any noise


def _read_scene(location: str, manifest: Manifest, position: int) -> Prepared:
    scene, store = manifest.scenes[position], Store(location)
    if manifest.format == 1:
        return Prepared(*format1.read_scene(location, scene.stored_as))
    info = manifest.facts[scene.recipe]
    case = replace(from_entry(store.load(entry_name(info))), placement=info.placement)
    if not scene.stored_as:
        return Prepared(case, None)
    return Prepared(with_noise(case, store.load(scene.stored_as)), case.data)


def _from_any_store(run: Path, manifest: Manifest, read: Callable[[str], Read]) -> Read:
    """A run that has moved between clusters may have several stores."""
    *earlier, last = location_of(None, run), *manifest.stores
    for location in earlier:
        with suppress(Unreadable, OSError):
            return read(location)
    return read(last)


def read_scene(run: Path, manifest: Manifest, position: int) -> Prepared:
    return _from_any_store(run, manifest, lambda store: _read_scene(store, manifest, position))


def read_sources(run: Path, manifest: Manifest, position: int) -> tuple[Case, ...]:
    """What the scene at this position may transfer from."""
    sources = manifest.facts[manifest.scenes[position].recipe].sources

    def read(location: str) -> tuple[Case, ...]:
        return tuple(from_entry(Store(location).load(entry_name(each))) for each in sources)

    return _from_any_store(run, manifest, read)


def readable(scenes: Iterable[int], read: Callable[[int], Read]) -> Iterator[tuple[int, Read]]:
    """Each scene with what `read` gives, passing over those that the store does not hold."""
    with suppress(OSError):  # a store out of reach would be as slow to say so for every scene
        for scene in scenes:
            with suppress(Unreadable):
                yield scene, read(scene)
