"""`list`, `init` and `fetch`: what comes before a first run."""

from pathlib import Path
from typing import Annotated

import typer

from fuzzsweep.pipeline.cli.output import AsJson, print_columns, print_json


def _first_line(thing: object) -> str:
    return (thing.__doc__ or "").partition("\n")[0].rstrip(".")


def list_built_in(as_json: AsJson = False) -> None:
    """Show the sweeps, algorithms, datasets, features, noises and metrics that are built in."""
    from fuzzsweep.algorithms import ALGORITHMS
    from fuzzsweep.algorithms.features import FEATURES
    from fuzzsweep.datasets.kinds import KINDS
    from fuzzsweep.datasets.noise import NOISES
    from fuzzsweep.sweeps import measures, sweep
    from fuzzsweep.sweeps.file import Document

    sections = {
        "sweeps": {
            n: Document.read(file).content["description"] for n, file in sweep.BUILT_IN.items()
        },
        "algorithms": {name: each.summary for name, each in ALGORITHMS.items()},
        "datasets": {name: kind.summary for name, kind in KINDS.items()},
        "features": {name: _first_line(each) for name, each in FEATURES.items()},
        "noise": {name: _first_line(each) for name, each in NOISES.items()},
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
    if sweep.exists():
        raise ValueError(f"{sweep} exists already. Name another folder or file.")
    if (method := sweep.with_name("my_methods.py")).exists():
        raise ValueError(f"{method} exists already. Name another folder.")
    sweep.parent.mkdir(parents=True, exist_ok=True)
    for file, template in files.items():
        file.write_bytes(Path(__file__).with_name(template).read_bytes())
    print(f"Wrote {sweep} and {method}. Next: fuzzsweep run {sweep}")
