"""Chooses the worker and the devices for a batch that needs several threads or a GPU."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from fuzzsweep.algorithms.needs import Resources
from fuzzsweep.pipeline.worker.sandbox_handle import Allotment


class Unmet(ValueError):
    """No worker has the threads or the GPUs that an algorithm or an extractor asks for."""


class Place(NamedTuple):
    worker: str  # empty while no worker can take the batch
    allotment: Allotment


def places_for(wanted: Resources, workers: Mapping[str, Allotment]) -> list[Place]:
    """Where batches can run side by side, given all that each worker has.

    A device that several workers see goes to one of them, so that its model stays loaded there.
    """
    able = {name: has for name, has in sorted(workers.items()) if has.resources.covers(wanted)}
    if not wanted.gpus:
        return [
            Place(name, Allotment(wanted.threads))
            for name, has in able.items()
            for _ in range(has.threads // wanted.threads)
        ]
    places: list[Place] = []
    taken: set[str] = set()
    for _ in range(max((len(has.devices) for has in able.values()), default=0)):
        for name, has in able.items():
            free = [device for device in has.devices if device.identity not in taken]
            if len(devices := tuple(free[: wanted.gpus])) == wanted.gpus:
                places.append(Place(name, Allotment(wanted.threads, devices)))
                taken.update(device.identity for device in devices)
    return places


def least_busy(places: Iterable[Place], busy: Iterable[Place], preferred: str) -> Place:
    """`busy` has the place of each batch in flight. The `preferred` worker wins a tie."""
    room, load = Counter(places), Counter(busy)
    return min(room, key=lambda place: (load[place] / room[place], place.worker != preferred))


def unmet(name: str, wanted: Resources, workers: Iterable[Resources]) -> Unmet:
    have = " or ".join(map(str, sorted(set(workers))))
    return Unmet(
        f"{name} needs {wanted} on one worker, but the workers have {have}. "
        "Run it on workers that have more, or lower its `threads` or `gpus` in the sweep."
    )
