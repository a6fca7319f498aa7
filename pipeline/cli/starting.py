"""`list`, `init` and `fetch`: what comes before a first run."""

from pathlib import Path
from typing import Annotated

import typer

from fuzzsweep.pipeline.cli.output import AsJson, check_folders_above, print_columns, print_json


def _first_line(thing: object) -> str:
    return (thing.__doc__ or "").partition("\n")[0].rstrip(".")


def list_built_in(as_json: AsJson = False) -> None:
    """Show the sweeps, algorithms, datasets, features, noises and metrics that are built in."""
    from fuzzsweep.algorithms import ALGORITHMS
    from fuzzsweep.algorithms.imaging.features import FEATURES
    from fuzzsweep.algorithms.transforms import TRANSFORMS
    from fuzzsweep.datasets.kinds import KINDS
    from fuzzsweep.sweeps import measures, sweep
    from fuzzsweep.sweeps.file import Document
    from fuzzsweep.sweeps.noise_levels import STEPS

    sections = {
        "sweeps": {
            n: Document.read(file).content["description"] for n, file in sweep.BUILT_IN.items()
        },
        "algorithms": {name: each.summary for name, each in ALGORITHMS.items()},
        "datasets": {name: kind.summary for name, kind in KINDS.items()},
        "features": {name: _first_line(each) for name, each in (FEATURES | TRANSFORMS).items()},
        "noise": {name: _first_line(each) for name, each in STEPS.items()},
        "metrics": {
            name: each.title
            + ("" if each.needs_truth else "; needs no truth")
            + ("; lower is better" if each.lower_is_better else "")
            for name, each in measures.BUILT_IN.items()
        },
    }
    if as_json:
        print_json(sections)
        return
    for title, entries in sections.items():
        print(title.capitalize())
        print_columns(entries.items())


def init(
    place: Annotated[Path, typer.Argument(help="A folder, or the sweep file's name.")] = Path(),
) -> None:
    """Write a commented starter sweep, and a method of your own to edit."""
    sweep = place if place.suffix in (".yaml", ".yml") else place / "sweep.yaml"
    files = {sweep: "starter.yaml", sweep.with_name("my_methods.py"): "starter.py"}
    for file in files:
        if file.exists():
            raise ValueError(f"{file} exists already. Name another folder.")
    check_folders_above(sweep)
    sweep.parent.mkdir(parents=True, exist_ok=True)
    for file, template in files.items():
        file.write_bytes(Path(__file__).with_name(template).read_bytes())
    print(f"Wrote {' and '.join(map(str, files))}. Next: fuzzsweep run {sweep}")


def fetch(
    names: Annotated[
        list[str] | None, typer.Argument(help="Without any, show what there is.")
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="A folder that has the same files.")
    ] = None,
) -> None:
    """Download public datasets into $FUZZSWEEP_DATA, and show their terms and citations."""
    from fuzzsweep.algorithms.parameters import unknown
    from fuzzsweep.datasets.fetch import DOWNLOADS, fetch

    if strangers := [name for name in names or () if name not in DOWNLOADS]:
        raise ValueError(unknown("dataset", strangers[0], DOWNLOADS))
    failures = []
    for name in names or DOWNLOADS:
        download = DOWNLOADS[name]
        print(f"{name}: {download.title}\n  Terms: {download.terms}\n  Cite: {download.citation}")
        if not names:
            continue
        try:
            places = fetch(
                name, mirror=mirror, progress=lambda url: print(f"  Getting {url}", flush=True)
            )
        except ValueError as error:
            failures.append(f"{name}: {error}")
        else:
            print(f"  Ready in {', '.join(map(str, places))}")
    if failures:
        raise ValueError("\n".join(failures))
