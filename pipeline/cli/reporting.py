"""`report`, `rank` and `export`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from fuzzsweep.pipeline.cli.output import AsJson, Folder, print_json


def _names(help: str) -> Any:
    return typer.Option(metavar="NAME,...", help=help, show_default=False)


def _split(options: list[str] | None) -> list[str]:
    return [name.strip() for option in options or () for name in option.split(",")]


def report(folder: Folder, as_json: AsJson = False) -> None:
    """Write a run's report.html, tables and figures, also while it is going. Never fits."""
    from fuzzsweep.pipeline.results.results import load

    results = load(folder)
    page = results.report()
    if as_json:
        print_json({"report": str(page), "partial": results.partial})
    else:
        print(f"Wrote {page}{', which is partial' if results.partial else ''}.")
        print("Its tables and figures are in the folders beside it.")


def export(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to.  [default: DIR/export]")
    ] = None,
    memberships: Annotated[
        bool, typer.Option("--memberships", help="Also those, by fitting built-in methods again.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write a run's noisy inputs and selected label maps as image files."""
    from fuzzsweep.pipeline.report.export import PATTERN, export
    from fuzzsweep.pipeline.report.wording import counted
    from fuzzsweep.pipeline.results.label_maps import HOW_TO_KEEP_MAPS
    from fuzzsweep.pipeline.results.results import Results

    out = (out or folder / "export").expanduser().absolute()
    done = export(Results(folder), out, memberships=memberships)
    if as_json:
        print_json(done._asdict() | {"folder": str(out)})
        return
    print(f"Wrote {counted(done.inputs, 'input')} and {counted(done.labels, 'label map')} to {out}")
    if memberships:
        print(f"Wrote the memberships of {done.memberships:,} of those maps.")
        if done.memberships < done.labels:
            print(
                "The others are of methods that have none, of your own code, "
                "or of another version of fuzzsweep."
            )
    if done.missing:
        print(f"{done.missing:,} maps were not kept. {HOW_TO_KEEP_MAPS}")
    print(f'To enter a method that you run on the inputs: {{masks: "FOLDER/{PATTERN}.png"}}')


def _weights(items: list[str]) -> dict[str, float] | list[float]:
    pairs = [item.rpartition("=") for item in items]
    try:
        values = [float(value) for _, _, value in pairs]
    except ValueError:
        values = []
    names = [name.strip() for name, _, _ in pairs]
    if len(values) < len(items) or any(names) != all(names or [""]):
        raise ValueError(f"--weights takes 2,1,1 or nmi=2,seconds=0.5, not {','.join(items)!r}.")
    return dict(zip(names, values, strict=True)) if any(names) else values


def rank(
    source: Annotated[
        Path, typer.Argument(metavar="DIR_OR_TABLE", help="A run, or a CSV or Excel table.")
    ],
    metric: Annotated[
        list[str] | None, _names("What to rank on.  [default: a run's first; all of a table]")
    ] = None,
    normalize: Annotated[
        str | None,
        typer.Option(
            metavar="none|vector|minmax", help="[default: none for one metric of a run, or vector]"
        ),
    ] = None,
    weights: Annotated[
        list[str] | None,
        typer.Option(metavar="W,...", help="In order, or as NAME=W with the rest at 1."),
    ] = None,
    cost: Annotated[list[str] | None, _names("Lower is better; `all` for all.")] = None,
    benefit: Annotated[list[str] | None, _names("Higher is better, whatever the name.")] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's column of alternatives.")
    ] = None,
    transpose: Annotated[
        bool, typer.Option("--transpose", help="A table's alternatives are its columns.")
    ] = False,
    drop: Annotated[list[str] | None, _names("A table's rows or columns to leave out.")] = None,
    keep: Annotated[list[str] | None, _names("Those that only look like a summary.")] = None,
    repeats: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="What tells a long table's repeats apart.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook.")] = None,
    decimal: Annotated[str | None, typer.Option(metavar=".|,", help="If it is in doubt.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Of an unusual CSV.")] = None,
    as_json: AsJson = False,
) -> None:
    """Rank a run's algorithms, or the rows of any table, by TOPSIS."""
    from fuzzsweep.pipeline.cli import ranking
    from fuzzsweep.pipeline.stats.foreign import Reading

    metrics, format = _split(metric), {"sheet": sheet, "decimal": decimal, "encoding": encoding}
    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal takes a point or a comma, not {decimal!r}.")
    costs, benefits, weighting = _split(cost), _split(benefit), _weights(_split(weights))
    if not source.is_dir():
        kept = _split(keep) + (list(weighting) if isinstance(weighting, dict) else [])
        reading = Reading(
            by, transpose, repeats, decimal, metrics, costs, benefits, _split(drop), kept
        )
        criteria = ranking.of_table(source, reading, **format)
    elif any([by, transpose, drop, keep, repeats, *format.values()]):
        raise ValueError(
            "--by, --transpose, --drop, --keep, --repeats, --sheet, --decimal and --encoding "
            "are for tables."
        )
    else:
        criteria = ranking.of_run(source, metrics).directed(costs, benefits)
    criteria = replace(criteria, normalize=normalize or criteria.normalize, weights=weighting)
    if not (rankings := criteria.rankings()):
        raise ValueError(f"{source} has nothing to rank: no criterion has a value for everyone.")
    if as_json:
        print_json(ranking.as_record(criteria, rankings))
    else:
        ranking.print_rankings(criteria, rankings, _split(weights))
