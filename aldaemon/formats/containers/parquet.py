"""Reads records from a Parquet file, a few mebibytes at a time."""

from contextlib import suppress
from typing import IO, Any

import msgspec

from aldaemon.config.limits import MAX_RECORD_BYTES, MEBIBYTE
from aldaemon.formats.containers import TOO_LONG, BadFile, Records, rejection
from aldaemon.formats.containers.decoding import too_large_unpacked, unpacked_limit

try:
    import pyarrow as arrow
    import pyarrow.parquet
except ImportError:
    raise BadFile(
        "reading Parquet needs an extra package: pip install 'aldaemon[parquet]'"
    ) from None

_BATCH_BYTES = 2 * MEBIBYTE


def parquet_records(stream: IO[bytes]) -> Records:
    """A record's line is its row, counted from 1."""
    try:
        yield from _records(stream)
    except (arrow.ArrowException, OSError, ValueError, TypeError, KeyError, OverflowError) as error:
        raise BadFile(f"this is not a usable Parquet file: {str(error)[:200]}") from None


def _records(stream: IO[bytes]) -> Records:
    limit = unpacked_limit(stream.seek(0, 2))
    file = _opened(stream)
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    if sum(group.total_byte_size for group in groups) > limit:
        raise too_large_unpacked(limit)
    line = size = 0
    for number, group in enumerate(groups):
        if not group.num_rows:
            continue
        if (row_size := _row_size(stream, file, number)) > MAX_RECORD_BYTES:
            raise BadFile(f"at row {line + 1} or after it, {TOO_LONG}")
        rows = min(max(_BATCH_BYTES // (row_size + 1), 1), 4096)
        for batch in file.iter_batches(rows, row_groups=[number], use_threads=False):
            if (size := size + batch.nbytes) > limit:
                raise too_large_unpacked(limit)
            # A round trip through JSON turns decimals, bytes and NaN into plain values.
            for source in map(msgspec.json.encode, _plain(batch).to_pylist()):
                line += 1
                if len(source) > MAX_RECORD_BYTES:
                    yield rejection(line, TOO_LONG)
                else:
                    yield line, msgspec.json.decode(source)
    if line != file.metadata.num_rows:
        raise BadFile(
            f"the file is damaged: it has {line:,} of its {file.metadata.num_rows:,} rows"
        )


def _opened(stream: IO[bytes], **options: Any) -> Any:
    return pyarrow.parquet.ParquetFile(stream, buffer_size=MEBIBYTE, pre_buffer=False, **options)


def _row_size(stream: IO[bytes], file: Any, number: int) -> int:
    """Estimate a row's size in memory. Repeated values take almost no room in the file."""
    group = file.metadata.row_group(number)
    if (size := group.total_byte_size // group.num_rows) > MAX_RECORD_BYTES:
        return int(size)
    names = [field.name for field in file.schema_arrow if _holds_bytes(field.type)]
    peek = _opened(stream, metadata=file.metadata, read_dictionary=names)
    # Read first: on damaged metadata this raises, whereas group.column() aborts the process.
    first = next(peek.iter_batches(1, row_groups=[number], use_threads=False), None)
    if first is None:
        raise BadFile("the file is damaged: a group of its rows is missing")
    values = sum(group.column(place).num_values for place in range(group.num_columns))
    strings = (first[name].dictionary.cast(arrow.large_binary()).to_pylist() for name in names)
    longest = sum(max(map(len, column), default=0) for column in strings)
    return int(max(size, 8 * values // group.num_rows, longest))


def _holds_bytes(kind: Any) -> bool:
    return kind in (arrow.string(), arrow.large_string(), arrow.binary(), arrow.large_binary())


def _plain(batch: Any) -> Any:
    """Turn times, which Python may hold less precisely, and byte strings into text."""
    for number, field in enumerate(batch.schema):
        if arrow.types.is_temporal(field.type) or arrow.types.is_binary(field.type):
            with suppress(arrow.ArrowInvalid):
                batch = batch.set_column(number, field.name, batch[number].cast(arrow.string()))
    return batch
