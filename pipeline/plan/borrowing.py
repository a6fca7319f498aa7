"""A run and its variations are runs of their own, which take over each other's finished fits."""

from collections.abc import Iterator
from pathlib import Path

from fuzzsweep.pipeline.plan.plan import Plan
from fuzzsweep.pipeline.results.folder import CASES
from fuzzsweep.pipeline.results.journal import Key, Record
from fuzzsweep.pipeline.results.transfer import add_records, copy_entries, lent_records


def borrowed_records(plan: Plan) -> Iterator[tuple[Path, Record]]:
    """The plan's fits that a related run has finished, each record with that run."""
    firsts = {(scene.digest, scene.seed) for scene in plan.scenes}
    seeds = {(scene, seed + trial) for scene, seed in firsts for trial in range(plan.sweep.trials)}

    def is_wanted(key: Key) -> bool:
        scene, candidate, seed = key
        # It is not known yet which candidates a search will ask for.
        return (scene, seed) in seeds and (candidate in plan.candidates or bool(plan.studies))

    return lent_records(plan.relatives, plan.out, is_wanted)


def borrow(plan: Plan) -> None:
    """Copy the borrowed fits into the plan's run, with any stored features."""
    if not plan.relatives:
        return
    add_records(borrowed_records(plan), plan.out)
    if any(each.features and each.features.is_stored for each in plan.candidates.values()):
        for store in (relative / CASES for relative in plan.relatives):
            names = [file.name for file in store.glob("features-*.zip")]
            copy_entries(names, store, plan.out / CASES)
