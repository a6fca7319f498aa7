"""`fuzzsweep.run`, which plans, computes what is missing and reports; and `fuzzsweep.plan`."""

from __future__ import annotations

import itertools
import tempfile
import warnings
from functools import partial
from os import PathLike
from typing import Any

from fuzzsweep.algorithms.adapter import own_generators
from fuzzsweep.datasets.store import Store
from fuzzsweep.pipeline.clusters import cluster_from
from fuzzsweep.pipeline.driver.callback import Callback
from fuzzsweep.pipeline.driver.driver import started
from fuzzsweep.pipeline.driver.sample import LONGEST_STEP, Sampler
from fuzzsweep.pipeline.driver.session import InputChanged, Session
from fuzzsweep.pipeline.plan.borrowing import borrow, borrowed_records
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
from fuzzsweep.sweeps.variation import Changes, Patterns, Variation

_ATTEMPTS = 3  # of a run whose inputs change under it


def run(
    sweep: SweepLike,
    out: str | PathLike[str] | None = None,
    client: Any = None,
    *,
    cluster: str | PathLike[str] | dict[str, Any] | None = None,
    workers: int | None = None,
    set: Changes = None,
    cases: Patterns = None,
    algorithms: Patterns = None,
    retry_failed: bool = False,
    report: bool = True,
    progress: bool = True,
    callback: Callback | None = None,
) -> Results:
    """Run a sweep, or resume it. Only the fits that its folder lacks are computed.

    A fit that raises, crashes or times out becomes a row with the status "failed", and the others
    go on. A script needs no `__main__` guard.

    With `set`, `cases` or `algorithms` it runs a variation, which shares finished fits with the
    full run and never replaces its results. Unless `out` is a new folder, the variation's are in
    a folder under "variations" within the run's.

    Parameters
    ----------
    sweep : str, path or dict
        A sweep file, the name of a built-in sweep such as "quickstart", or a dict with the keys of
        a sweep file. A dict may also hold arrays, DataFrames, functions and estimators.
    out : str or path, optional
        The run's folder. By default "runs/NAME" in the working directory, after the sweep's name.
    client : distributed.Client, optional
        A Dask client on which to fit. Its cluster is left running.
    cluster : str, path or dict, optional
        A cluster file, or a dict with its keys. By default fits run on this machine.
    workers : int, optional
        The number of processes on this machine; by default one for each core, if memory allows.
        With 0, fits run in this process, where a debugger can stop them but a timeout cannot.
    set : dict, optional
        Values to replace, by dotted key: `{"trials": 1, "algorithms.fcm.params.m": 3}`.
    cases : str or list of str, optional
        Globs on the names CASE, DATASET/CASE or DATASET. Only the cases that match are run.
    algorithms : str or list of str, optional
        Globs on the algorithms' labels. Only those that match are run.
    retry_failed : bool, default False
        Whether to try again the fits that failed in an earlier run.
    report : bool, default True
        Whether to bring "report.html", the tables and the figures in `out` up to date.
    progress : bool, default True
        Whether to show progress, as a bar on a terminal or in a notebook.
    callback : callable, optional
        Called in this process as fits finish, with a DataFrame of their rows, in the columns of
        `Results.fits`. Each fit that this call computes comes once, after it is stored. Metrics
        that wait for the selection or for all trials are NaN. If it raises, the run stops.

    Returns
    -------
    Results
        Every fit, with the tables and rankings that follow from them.

    Raises
    ------
    ValueError
        If the sweep, its data or the cluster's settings are wrong, or if `out` holds something
        other than a run of this sweep.
    OSError
        If the disk is full or the cluster is lost. The same call then resumes.

    See Also
    --------
    plan : Check a sweep and estimate its cost, without running it.
    load : Open a stored run.

    Examples
    --------
    >>> import fuzzsweep
    >>> sweep = {
    ...     "datasets": [{"kind": "phantoms", "clusters": 3, "size": 32}],
    ...     "algorithms": ["fcm", "kmeans"],
    ... }
    >>> results = fuzzsweep.run(sweep, "runs/phantoms", workers=0, report=False)
    >>> results.table("nmi").shape  # three cases, two algorithms
    (3, 2)
    """
    if client is not None and workers is not None:
        raise ValueError("Give either a client or a number of workers, not both.")
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of a DataFrame, not {callback!r:.60}.")
    settings = cluster_from(cluster, workers)
    request = Request.of(sweep, out, Variation.of(set, cases, algorithms))
    location = location_of(settings.store, request.out)
    with sole_driver(request.out), own_generators():
        for store in (location, str(request.out / LABELS)):
            Store(store).remove_damaged()
        with started(request, location, settings, client, quiet=not progress) as driver:
            for attempt in itertools.count(1):
                planned = Plan(request, driver.read_cases)
                borrow(planned)
                session = Session(
                    planned, driver, settings.store, callback, retry_failed=retry_failed
                )
                try:
                    results = session.complete()
                    break
                except InputChanged as what:
                    change = f"Your code reads {what}, which changed while the run was going"
                    if attempt == _ATTEMPTS:
                        raise ValueError(f"{change}, or differs between workers.") from None
                    warnings.warn(f"{change}. What depends on it is computed again.", stacklevel=2)
                driver.executor.start_afresh()
                request = request._replace(previous=Manifest.read(request.out))
        del request, planned, session, driver  # the report needs their memory
        if report:
            write_report(results)
    return results


def plan(
    sweep: SweepLike,
    out: str | PathLike[str] | None = None,
    *,
    workers: int | None = None,
    set: Changes = None,
    cases: Patterns = None,
    algorithms: Patterns = None,
) -> Forecast:
    """Check a sweep with its data, and say what `run` would do.

    Time and disk are estimated from a few fits in a temporary folder, so your own code is called.

    Parameters
    ----------
    sweep : str, path or dict
        A sweep file, the name of a built-in sweep, or a dict with the keys of a sweep file.
    out : str or path, optional
        The run's folder, whose finished fits count as done. Nothing is written there. By default
        "runs/NAME" in the working directory, after the sweep's name.
    workers : int, optional
        The number of processes that read the cases and make the sample. 0 uses this process.
    set : dict, optional
        Values to replace, by dotted key: `{"trials": 1, "algorithms.fcm.params.m": 3}`.
    cases : str or list of str, optional
        Globs on the names CASE, DATASET/CASE or DATASET. Only the cases that match are run.
    algorithms : str or list of str, optional
        Globs on the algorithms' labels. Only those that match are run.

    Returns
    -------
    Forecast
        A dataclass. `fits`, `done`, `skipped` and `todo` count the fits. `seconds` is the time
        that those to do would take on one worker, and `disk_bytes` their size. `datasets` says
        what was read, `skips` why fits do not apply, and `changes` why finished ones are void.

    Raises
    ------
    ValueError
        If the sweep or its data are wrong.

    Examples
    --------
    >>> import fuzzsweep
    >>> sweep = {
    ...     "datasets": [{"kind": "phantoms", "clusters": 3, "size": 32}],
    ...     "algorithms": [{"name": "fcm", "grid": {"m": [1.5, 2]}}],
    ...     "trials": 5,
    ... }
    >>> fuzzsweep.plan(sweep, workers=0).todo  # three cases, two candidates, five trials
    30
    """
    request = Request.of(sweep, out, Variation.of(set, cases, algorithms))
    timeout = min(request.sweep.timeout or LONGEST_STEP, LONGEST_STEP)
    hurried = request._replace(sweep=request.sweep.model_copy(update={"timeout": timeout}))
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as store,
        own_generators(),
        started(hurried, store, cluster_from(None, workers), None, quiet=True) as driver,
    ):
        planned = Plan(request, partial(driver.read_cases, keep=False))
        borrowed = [record for _, record in borrowed_records(planned)]
        rounds = Rounds(planned, driver.present_hashes, borrowed)
        return forecast_of(planned, rounds, Sampler(planned, driver, rounds.index).estimate)
