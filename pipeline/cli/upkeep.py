"""`merge` and `clean`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import fuzzsweep
from fuzzsweep.pipeline.cli.output import AsJson, Folder, print_columns, print_json


def merge(
    runs: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The runs' folders.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The merged run's folder.")],
    as_json: AsJson = False,
) -> None:
    """Join runs, such as the parts of a sweep from several machines, and print the ranking."""
    from fuzzsweep.pipeline.cli.summary import print_problems, print_ranking

    results = fuzzsweep.merge(runs, out)
    fits, partial, remarks = len(results.fits), results.partial, results.remarks
    if as_json:
        folder = str(results.folder)
        print_json({"fits": fits, "partial": partial, "remarks": remarks, "folder": folder})
        return
    print(f"{results.manifest.name}: {fits:,} fits, merged")
    for remark in remarks:
        print(remark)
    if partial:
        print(f"Some fits or scores are lacking. Running the sweep with --out {out} adds them.")
    print_problems(results)
    print(f"The report is {results.folder / 'report.html'}")
    print_ranking(results)


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.2f} MB"


def clean(
    folder: Folder,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what it would free.")
    ] = False,
    features: Annotated[
        bool, typer.Option("--features", help="Remove the stored features too.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Remove from a run what its sweep no longer names, and its caches."""
    cleaning = fuzzsweep.clean(folder, dry_run=dry_run, features=features)
    if as_json:
        print_json(asdict(cleaning))
        return
    verb = "Would free" if dry_run else "Freed"
    total = _megabytes(sum(cleaning.freed.values()))
    print(f"{verb} {total}. Fits that the sweep no longer names: {cleaning.fits:,}.")
    print_columns([kind, _megabytes(size)] for kind, size in cleaning.freed.items() if size)
    if cleaning.features:
        print(f"--features would free {_megabytes(cleaning.features)} more.")
