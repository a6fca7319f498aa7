"""`fuzzsweep.run`, which plans, computes what is missing and reports; and its dry run."""

import itertools
import tempfile
import warnings
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from fuzzsweep.algorithms.adapter import own_generators
from fuzzsweep.datasets.store import Store
from fuzzsweep.pipeline.clusters import cluster_from
from fuzzsweep.pipeline.driver.driver import started
from fuzzsweep.pipeline.driver.sample import LONGEST_STEP, Sampler
from fuzzsweep.pipeline.driver.session import InputChanged, Session
from fuzzsweep.pipeline.plan.forecast import Forecast, forecast_of
from fuzzsweep.pipeline.plan.plan import Plan
from fuzzsweep.pipeline.plan.request import Request
from fuzzsweep.pipeline.plan.searches import Rounds
from fuzzsweep.pipeline.report.write import write_report
from fuzzsweep.pipeline.results.folder import location_of, sole_driver
from fuzzsweep.pipeline.results.label_maps import LABELS
from fuzzsweep.pipeline.results.manifest import Manifest
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.sweeps.sweep import SweepLike

_ATTEMPTS = 3  # of a run whose inputs change under it


def run(
    sweep: SweepLike,
    out: str | PathLike[str] | None = None,
    client: Any = None,
    *,
    cluster: str | PathLike[str] | dict[str, Any] | None = None,
    workers: int | None = None,
    retry_failed: bool = False,
    report: bool = True,
    progress: bool = True,
) -> Results:
    """Run a sweep into the folder `out` (by default runs/NAME), or resume it there.

    `sweep` is a file, the name of a built-in sweep, or a dict. Fits run on `client` if one is
    given, and otherwise on the cluster that a `cluster` file or dict describes: by default a local
    one, with `workers` processes. With `workers=0` they run in this process.

    Bad input raises a `ValueError` before any fit. Fits that fail are rows of the results.
    """
    if client is not None and workers is not None:
        raise ValueError("Give either a client or a number of workers, not both.")
    settings = cluster_from(cluster, workers)
    request = Request.of(sweep, None if out is None else Path(out).expanduser())
    location = location_of(settings.store, request.out)
    with sole_driver(request.out), own_generators():
        for store in (location, str(request.out / LABELS)):
            Store(store).remove_damaged()
        with started(request, location, settings, client, quiet=not progress) as driver:
            for attempt in itertools.count(1):
                plan = Plan(request, driver.read_cases)
                session = Session(plan, driver, settings.store, retry_failed=retry_failed)
                try:
                    results = session.complete()
                    break
                except InputChanged as what:
                    change = f"Your code reads {what}, which changed while the run was going"
                    if attempt == _ATTEMPTS:
                        raise ValueError(f"{change}, or differs between workers.") from None
                    warnings.warn(f"{change}. What stood on it is computed again.", stacklevel=2)
                driver.executor.start_afresh()
                request = request._replace(previous=Manifest.read(request.out))
        if report:
            write_report(results)
    return results


def forecast(sweep: SweepLike, out: Path | None = None, workers: int | None = None) -> Forecast:
    """Check a sweep, and say what `run` would do. Nothing is written to `out`."""
    request = Request.of(sweep, out)
    timeout = min(request.sweep.timeout or LONGEST_STEP, LONGEST_STEP)
    hurried = request._replace(sweep=request.sweep.model_copy(update={"timeout": timeout}))
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as store,
        own_generators(),
        started(hurried, store, cluster_from(None, workers), None, quiet=True) as driver,
    ):
        plan = Plan(request, partial(driver.read_cases, keep=False))
        rounds = Rounds(plan, driver.present_hashes)
        return forecast_of(plan, rounds, Sampler(plan, driver, rounds.index).estimate)
