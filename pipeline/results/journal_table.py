"""The journal as one scored Arrow table, through a Parquet cache that can always be rebuilt."""

import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from fuzzsweep.datasets.files.writing import replace_file
from fuzzsweep.pipeline.results.journal import FITS, Record, read_segment, segments
from fuzzsweep.pipeline.results.manifest import Manifest
from fuzzsweep.pipeline.results.scores import CELLS_AT_ONCE, record_scores

_HERE = Path(__file__)
_CODE = (_HERE, _HERE.with_name("scores.py"), *_HERE.parents[2].glob("algorithms/scoring/*.py"))


def as_numbers(digests: Iterable[str]) -> NDArray[np.uint64]:
    return np.frombuffer(bytes.fromhex("".join(digests)), np.uint64)


def _columns(records: Sequence[Record], manifest: Manifest) -> Any:
    """A row for each fit of each record. `error NAME` is null where the measure is not held."""
    sizes = np.array([len(record.seed) for record in records], np.intp)
    starts, total = (sizes.cumsum() - sizes).tolist(), int(sizes.sum())
    outdated = [record.outdated(manifest.changed) for record in records]

    def by_fit(columns: Iterable[Sequence[Any]], otherwise: Any) -> NDArray[Any]:
        full = (column or [otherwise] * n for column, n in zip(columns, sizes, strict=True))
        return np.fromiter(chain.from_iterable(full), type(otherwise), total)

    def by_record(values: list[Any], kind: Any) -> Any:
        return pa.array(values, kind).take(np.arange(len(records)).repeat(sizes))

    def texts(by_position: Iterable[dict[int, str]], held: Any = ...) -> Any:
        column = np.full(total, None)
        column[held] = ""
        for start, found in zip(starts, by_position, strict=True):
            column[[start + position for position in found]] = list(found.values())
        return pa.array(column, pa.large_string())

    collapsed = [s + i for s, r in zip(starts, records, strict=True) for i in r.collapsed]
    versions = [", ".join(map(" ".join, sorted(r.versions.items()))) for r in records]
    output = texts(record.output for record in records).cast(pa.string())  # as Parquet returns it
    columns = {
        "scene": as_numbers(record.scene for record in records).repeat(sizes),
        "candidate": as_numbers(chain.from_iterable(record.candidate for record in records)),
        "seed": by_fit((record.seed for record in records), 0),
        "is_new": by_record([bool(record.clusters) for record in records], pa.bool_()),
        "outdated": by_record([FITS in each for each in outdated], pa.bool_()),
        "seconds": by_fit((record.seconds for record in records), np.nan),
        "clusters": by_fit((record.clusters for record in records), 0),
        "found": by_fit(
            ([r.found.get(*each) for each in enumerate(r.clusters)] for r in records), 0
        ),
        "collapsed": np.isin(np.arange(total), collapsed),
        "note": texts(record.notes for record in records),
        "output": output.dictionary_encode(),
        "labels": by_record([record.labels for record in records], pa.string()).dictionary_encode(),
        "start": by_fit((record.starts for record in records), -1),
        "versions": by_record(versions, pa.string()).dictionary_encode(),
    }
    tabular = [each.name for each in manifest.measures if each.origin == "table"]
    columns |= {f"score {name}": each for name, each in record_scores(records, tabular).items()}
    for measure in (each for each in manifest.measures if each.origin == "worker"):
        key = measure.key
        held = [
            key in r.values and key not in old for r, old in zip(records, outdated, strict=True)
        ]
        errors = (
            r.errors.get(key, {}) if has else {} for r, has in zip(records, held, strict=True)
        )
        columns[f"score {measure.name}"] = by_fit((r.values.get(key, ()) for r in records), np.nan)
        columns[f"error {measure.name}"] = texts(errors, np.array(held, bool).repeat(sizes))
        if measure.on_maps:
            details = [r.details.get(key, {}).get(i) for r in records for i in range(len(r.seed))]
            columns[f"details {measure.name}"] = pa.array(details, pa.large_list(pa.float64()))
    return pa.record_batch(columns)


def _in_lots(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Lists of about `CELLS_AT_ONCE` numbers; the last may be empty."""
    lot, cells = [], 0
    for record in records:
        lot.append(record)
        cells += sum(record.clusters) * sum(record.classes) + 20 * len(record.seed) + 500
        if cells > CELLS_AT_ONCE:
            yield lot
            lot, cells = [], 0
    yield lot


def table_of(records: Iterable[Record], manifest: Manifest) -> Any:
    return pa.Table.from_batches(_columns(lot, manifest) for lot in _in_lots(records))


def _stamp(segment: Path, manifest: Manifest) -> int:
    """A checksum of all that a segment's table depends on."""
    checksum = zlib.crc32(repr((manifest.measures, manifest.changed)).encode())
    for file in (segment, *sorted(_CODE)):
        with file.open("rb") as opened:
            while piece := opened.read(1 << 22):
                checksum = zlib.crc32(piece, checksum)
    return checksum


def _cached(segment: Path, folder: Path, manifest: Manifest) -> Any:
    """A cache is named after its own bytes too, since Parquet's checksums leave out the footer."""
    stamp = _stamp(segment, manifest)

    def name_for(content: bytes) -> str:
        return f"{segment.stem}-{stamp:08x}{zlib.crc32(content):08x}.parquet"

    caches = list(folder.glob(f"{segment.stem}-*.parquet"))
    for cache in caches:
        with suppress(OSError):
            if cache.name == name_for(content := cache.read_bytes()):
                return pq.ParquetFile(pa.BufferReader(content)).read()
    table, written = table_of(read_segment(segment), manifest), io.BytesIO()
    pq.write_table(table, written, use_dictionary=["output", "labels", "versions"])
    with suppress(OSError):  # a run that we may only read, or a full disk
        for cache in caches:
            cache.unlink()
        replace_file(folder / name_for(written.getvalue()), written.getvalue())
    return table


def journal_table(run: Path, manifest: Manifest) -> Any:
    """A row for each fit of each record, in the order of writing."""
    tables = [_cached(segment, run / "cache", manifest) for segment in segments(run)]
    return pa.concat_tables(tables or [table_of([], manifest)])
