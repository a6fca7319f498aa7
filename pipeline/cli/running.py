"""`run`, `plan` and `status`."""

import sys
from contextlib import nullcontext, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import fuzzsweep
from fuzzsweep.pipeline.cli.output import AsJson, Folder, print_json

SweepArgument = Annotated[
    str, typer.Argument(help="A sweep file, or a name from `fuzzsweep list`.")
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run's folder.  [default: runs/NAME]")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Replace a value of the sweep, as trials=1."),
]
Cases = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Only these cases.")]
Algorithms = Annotated[
    list[str] | None, typer.Option(metavar="GLOB", help="Only the algorithms with these labels.")
]


def run(
    sweep: SweepArgument,
    out: Out = None,
    changes: Set = None,
    cases: Cases = None,
    algorithms: Algorithms = None,
    cluster: Annotated[Path | None, typer.Option(metavar="FILE", help="A cluster.yaml.")] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="0 runs in this process.  [default: all cores]"),
    ] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Try failed fits again.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a sweep, or resume it, and print the ranking.

    With --set, --cases or --algorithms, each of which may be repeated, it runs a variation. That
    shares finished fits with the full run, and never replaces its results or its report.
    """
    from fuzzsweep.pipeline.worker.sandbox_pool import fork_server_ahead

    try:
        with (
            fork_server_ahead() if cluster is None and workers != 0 else nullcontext(),
            redirect_stdout(sys.stderr if as_json else sys.stdout),  # the user's code may print
        ):
            from fuzzsweep.pipeline.cli.summary import print_problems, print_ranking
            from fuzzsweep.pipeline.run import run

            results = run(
                sweep,
                out,
                cluster=cluster,
                workers=workers,
                set=changes,
                cases=cases,
                algorithms=algorithms,
                retry_failed=retry_failed,
            )
    except KeyboardInterrupt:
        print("\nStopped. Finished fits are kept: the same command resumes.", file=sys.stderr)
        raise typer.Exit(130) from None
    counts = results.counts
    if as_json:
        print_json(counts | {"folder": str(results.folder)})
    else:
        print(f"{results.manifest.name}: " + ", ".join(f"{n:,} {how}" for how, n in counts.items()))
        print_problems(results)
        print(f"The report is {results.folder / 'report.html'}")
        print_ranking(results)
    raise typer.Exit(1 if counts["failed"] else 0)


def plan(
    sweep: SweepArgument,
    out: Out = None,
    changes: Set = None,
    cases: Cases = None,
    algorithms: Algorithms = None,
    as_json: AsJson = False,
) -> None:
    """Check a sweep, count its fits and estimate time and disk from a short sample of them."""
    from fuzzsweep.pipeline.driver.progress import duration
    from fuzzsweep.pipeline.report.wording import counted

    with redirect_stdout(sys.stderr):
        ahead = fuzzsweep.plan(sweep, out, set=changes, cases=cases, algorithms=algorithms)
    if as_json:
        print_json(asdict(ahead))
        return
    bound = "" if ahead.is_exact else "about "
    print(f"{ahead.name}: {bound}{counted(ahead.fits, 'fit')} in {ahead.folder}")
    for name, facts in ahead.datasets.items():
        print(f"  {name}: {facts}")
    for note in ahead.notes:
        print(f"  {note}")
    done = f"{ahead.done:,} done" + (f" ({ahead.failed:,} failed)" if ahead.failed else "")
    print(f"  {done}, {ahead.skipped:,} skipped, {ahead.todo:,} to do")
    for reason, count in ahead.skips.items():
        print(f"  {count:,} skipped in {reason}")
    for change in ahead.changes:
        print(f"  {change}")
    if ahead.unscored:
        print(f"  {ahead.unscored:,} of those done will be scored by a new or changed metric")
    if ahead.todo:
        time = f"{duration(ahead.seconds)} on one worker"
        if ahead.is_lower_bound:
            print(f"  At least {time}: part of the sample was too slow, or needs a larger worker")
        else:
            print(f"  About {time}, from a sample of the fits")
        print(f"  About {ahead.disk_bytes / 1e6:,.1f} MB of disk")


def status(
    folder: Folder,
    as_json: AsJson = False,
) -> None:
    """Show a run's progress and failures, also while it is going."""
    from fuzzsweep.pipeline.cli.summary import print_problems, problems
    from fuzzsweep.pipeline.results.folder import is_running
    from fuzzsweep.pipeline.results.results import Results

    results = Results(folder)
    rows, stopped = results.rows, "stopped" if results.partial else "finished"
    state = "running" if is_running(folder) else stopped
    masks = {"ok": rows.ok, "failed": rows.failed, "skipped": rows.skipped, "todo": rows.pending}
    counts, fits = {name: int(mask.sum()) for name, mask in masks.items()}, len(rows.ok)
    done = counts["ok"] + counts["failed"]
    if as_json:
        print_json(
            {"state": state, "fits": fits, "done": done, **counts, "problems": problems(results)}
        )
        return
    studies = results.manifest.studies
    so_far = " asked for so far" if studies and results.partial else ""
    print(f"{results.manifest.name}: {state}, {fits - counts['todo']:,} of {fits:,} fits{so_far}")
    print(
        "  "
        + ", ".join(f"{count:,} {name.replace('todo', 'to do')}" for name, count in counts.items())
    )
    if studies:
        print(f"  {sum(s.best is not None for s in studies):,} of {len(studies):,} searches ended")
    print_problems(results)
