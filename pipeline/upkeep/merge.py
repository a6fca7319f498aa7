"""`fuzzsweep.merge`. It only reads its runs and only adds to its folder, with the manifest last."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

from fuzzsweep.pipeline.report.write import write_report
from fuzzsweep.pipeline.results.folder import CASES, MANIFEST, check_usable, sole_driver
from fuzzsweep.pipeline.results.journal import Key, Record, read_journal
from fuzzsweep.pipeline.results.manifest import Manifest
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.results.transfer import (
    Outcome,
    add_records,
    copy_entries,
    outcomes_of,
    records_of,
)
from fuzzsweep.pipeline.upkeep.completion import complete
from fuzzsweep.pipeline.upkeep.joining import Joining
from fuzzsweep.pipeline.upkeep.part import Part
from fuzzsweep.sweeps.code.reads import Reads, describe


def _check_target(out: Path, sources: list[str]) -> None:
    """A run that is there must be one of the sources, or an earlier merge of some of them."""
    check_usable(out)
    if (out / MANIFEST).exists() and str(out.resolve()) not in sources:
        earlier = Manifest.read(out).merged
        if not earlier or not set(earlier) <= set(sources):
            raise ValueError(
                f"{out} holds a run, whose results this would replace. Choose another folder "
                "with --out, or name that run among those to merge."
            )


def _reads_of(part: Part) -> Reads:
    """The hash of each file and environment variable that a part's present fits stand on."""
    manifest, reads = part.manifest, Reads()
    keys = manifest.fit_keys()
    for record in read_journal(part.folder):
        if record.reads and not keys.isdisjoint(record.keys):
            for each in record.reads.values():
                reads |= {name: manifest.changed.get(name, then) for name, then in each.items()}
    return reads


def _shared_reads(parts: list[Part]) -> Reads:
    """Fits that stand on two versions of one file must not meet in a table."""
    found: dict[str, tuple[str, Part]] = {}
    for part in parts:
        for name, content in _reads_of(part).items():
            first, other = found.setdefault(name, (content, part))
            if first != content:
                raise ValueError(
                    f"Your code reads {describe(name)}, which was not the same for {other.folder} "
                    f"as for {part.folder}. Make it the same, and run one of them again."
                )
    return {name: content for name, (content, _) in found.items()}


def _lacking(parts: list[Part], out: Path, merged: Manifest) -> Iterator[tuple[Path, Record]]:
    """Each fit's records from the part that holds the most of it, unless `out` holds as much."""
    measures = {each.key for each in merged.measures}
    best: dict[Key, tuple[Outcome, Part | None]] = {
        key: (outcome, None)
        for key, outcome in outcomes_of(read_journal(out), merged.changed, measures).items()
    }
    for part in parts:
        keys = part.manifest.fit_keys()
        outcomes = outcomes_of(read_journal(part.folder), merged.changed, measures)
        for key in keys & outcomes.keys():
            if key not in best or outcomes[key] > best[key][0]:
                best[key] = outcomes[key], part
    for part in parts:
        if keys := {key for key, (_, holder) in best.items() if holder is part}:
            for record in records_of(read_journal(part.folder), keys):
                yield part.folder, record


def merge(
    runs: Iterable[str | PathLike[str]], out: str | PathLike[str], *, report: bool = True
) -> Results:
    """Join runs into one, as when the parts of a sweep were run on different machines.

    Algorithms that saw the same cases are compared as in one run, and the parameters of a grid
    are selected again on all cases. It needs neither the sweeps nor their data, and runs none of
    your code. If it is interrupted, nothing is lost, and the same call finishes it.

    Parameters
    ----------
    runs : list of str or path
        The folders of the runs. They are only read.
    out : str or path
        The folder of the merged run: a new one, an earlier merge of these runs, or one of them.
    report : bool, default True
        Whether to write "report.html", the tables and the figures in `out`.

    Returns
    -------
    Results
        Those of the merged run. Its `remarks` say what could not be compared.

    Raises
    ------
    ValueError
        If the runs contradict each other, as when one case has different data in two of them, or
        if `out` holds something else.

    Examples
    --------
    >>> import fuzzsweep
    >>> sweep = {"datasets": [{"kind": "phantoms", "size": 32}], "algorithms": ["fcm", "kmeans"]}
    >>> _ = fuzzsweep.run(sweep, "laptop", algorithms="fcm", workers=0, report=False)
    >>> _ = fuzzsweep.run(sweep, "server", algorithms="kmeans", workers=0, report=False)
    >>> list(fuzzsweep.merge(["laptop", "server"], "all", report=False).algorithms)
    ['fcm', 'kmeans']
    """
    if isinstance(runs, str | PathLike):
        raise ValueError(f"Give a list of runs to merge, not the single {str(runs)!r}.")
    folders = {each.resolve(): each for each in (Path(run).expanduser() for run in runs)}
    if len(folders) < 2:
        raise ValueError("Name at least two different runs to merge.")
    target, sources = Path(out).expanduser(), list(map(str, folders))
    with sole_driver(target):
        _check_target(target, sources)
        parts = [Part(folder) for folder in folders.values()]
        merged = Joining(parts).manifest()
        merged.merged, merged.changed = sources, _shared_reads(parts)
        add_records(_lacking(parts, target, merged), target)
        for part in parts:
            features = [file.name for file in (part.folder / CASES).glob("features-*.zip")]
            copy_entries([*merged.case_entries(), *features], part.folder / CASES, target / CASES)
        merged.write(target)
        complete(Results(target))
        results = Results(target)
        if report:
            write_report(results)
    return results
