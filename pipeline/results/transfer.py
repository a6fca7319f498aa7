"""Copies finished fits from one run to another, with their label maps. The source is only read."""

import os
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from fuzzsweep.datasets.files.writing import replace_file
from fuzzsweep.pipeline.results.journal import FITS, JournalWriter, Key, Record, read_journal
from fuzzsweep.pipeline.results.label_maps import LABELS

_RECORDS_AT_ONCE = 1000  # between two syncs of the journal


class Outcome(NamedTuple):
    """What a journal holds of a fit. Of two outcomes, the greater is the more complete."""

    is_ok: bool
    measures: int  # that have a value
    has_map: bool


def outcomes_of(
    records: Iterable[Record], changed: Mapping[str, str], wanted: set[str]
) -> dict[Key, Outcome]:
    """The latest state of each fit. One that stands on what has `changed` is left out.

    `wanted` has the keys of the measures that count.
    """
    found: dict[Key, Outcome] = {}
    for record in records:
        outdated = record.outdated(changed)
        failed = {position for errors in record.errors.values() for position in errors}
        measures = len(record.values.keys() & wanted - outdated)
        for position, key in enumerate(record.keys):
            is_ok = position not in failed
            has_map = bool(record.starts) and record.starts[position] >= 0
            if FITS in outdated:
                found.pop(key, None)
            elif record.clusters:
                found[key] = Outcome(is_ok and record.clusters[position] > 0, measures, has_map)
            elif old := found.get(key):
                total = old.measures + measures
                found[key] = Outcome(old.is_ok and is_ok, total, old.has_map or has_map)
    return found


def records_of(records: Iterable[Record], keys: Container[Key]) -> Iterator[Record]:
    """The whole history of these fits, in its order."""
    for record in records:
        if positions := [position for position, key in enumerate(record.keys) if key in keys]:
            yield record.subset(positions)


def copy_entries(names: Iterable[str], source: Path, target: Path) -> None:
    """Copy the files of a store that the target lacks. They never change, so a link will do.

    One that the source has lost is passed over, since `run` builds it again.
    """
    for name in names:
        file = source / name
        if file.parent == source and file.is_file() and not (target / name).exists():
            target.mkdir(exist_ok=True)
            try:
                os.link(file, target / name)
            except OSError:
                with suppress(FileNotFoundError):
                    replace_file(target / name, file.read_bytes())


def add_records(records: Iterable[tuple[Path, Record]], target: Path) -> None:
    """Append records, each with the run that has its label maps. The caller holds the lock."""
    with closing(JournalWriter(target)) as journal:
        waiting = []
        for source, record in records:
            copy_entries(filter(None, [record.labels]), source / LABELS, target / LABELS)
            waiting.append(record)
            if len(waiting) == _RECORDS_AT_ONCE:
                journal.append(waiting)
                waiting = []
        journal.append(waiting)


def lent_records(
    lenders: list[Path], borrower: Path, is_wanted: Callable[[Key], bool]
) -> Iterator[tuple[Path, Record]]:
    """The records of wanted fits that the borrower lacks and a lender has.

    A failure is not lent, since it may come from a setting that is in no key, such as `timeout`.
    """
    held = {key for record in read_journal(borrower) for key in record.keys} if lenders else set()
    for lender in lenders:
        outcomes = outcomes_of(read_journal(lender), {}, set()).items()
        keys = {key for key, each in outcomes if each.is_ok and is_wanted(key)} - held
        held |= keys
        for record in records_of(read_journal(lender) if keys else (), keys):
            yield lender, record
