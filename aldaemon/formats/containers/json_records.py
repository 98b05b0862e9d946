"""Reads records from JSON lines, JSON documents and entries of the inbound stream."""

import io
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, Any

import msgspec

from aldaemon.config.limits import (
    MAX_NESTING,
    MAX_RECORD_BYTES,
    MAX_RECORD_PARTS,
    MAX_STREAM_ENTRY_BYTES,
    MEBIBYTE,
)
from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers import TOO_LONG, BadFile, Records, in_mebibytes, rejection
from aldaemon.formats.containers.decoding import check_line, opened_text

TOO_DEEP = f"the record is nested deeper than the limit of {MAX_NESTING} levels"
_TOO_MANY_PARTS = f"the record holds more than the limit of {MAX_RECORD_PARTS:,} lists and objects"
_NOT_IN_LINES = "each line should hold a whole record; name a JSON document .json, not .jsonl"
# APIs and people wrap a list of records in an object with one of these keys.
_WRAPPERS = ("tasks", "items", "records", "annotations", "data", "rows", "examples", "results")
_SPACE = re.compile(r"[ \t\r\n]*")

_decode = msgspec.json.Decoder().decode
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
# This finds where a value ends. It discards the objects, which saves time and memory.
_scan = json.JSONDecoder(object_pairs_hook=len, parse_int=len, strict=False).raw_decode


def decoded(text: str) -> Any:
    """Decode one JSON value, within the limits on a record."""
    parts = 0
    if len(text) > 2 * MAX_NESTING:
        if len(text) > MAX_RECORD_BYTES:
            raise BadRecord(TOO_LONG)
        if (parts := text.count("[") + text.count("{")) > MAX_RECORD_PARTS:
            raise BadRecord(TOO_DEEP if text.count("[" * MAX_NESTING) else _TOO_MANY_PARTS)
    try:
        value = _decode(text)
    except RecursionError:
        raise BadRecord(TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        check_line(text, None)
        cause = str(error).removeprefix("JSON is malformed: ")
        raise BadRecord(f"this is not valid JSON: {cause}") from None
    if parts > MAX_NESTING:
        _check_depth(value)
    return value


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [part for part in level if isinstance(part, list | dict)]
        if not level:
            return
        level = [v for part in level for v in (part.values() if isinstance(part, dict) else part)]
    raise BadRecord(TOO_DEEP)


def not_an_object(value: object) -> str:
    return f"a record should be a JSON object, got {short_repr(value)}"


def line_records(lines: Iterable[str]) -> Records:
    """Each line stands alone, so the end of a file reads the same with or without its start."""
    for number, line in enumerate(lines, 1):
        try:
            # Files that were joined end to end keep their byte-order marks.
            value = decoded(line if line[0] == "{" else line.lstrip("\ufeff"))
        except BadRecord as error:
            if line.strip() in ("[", "{"):
                yield rejection(number, _NOT_IN_LINES, line)
            elif line.strip().strip("\ufeff\x1a") or len(line) > MAX_RECORD_BYTES:
                yield rejection(number, error, line)
            continue
        if type(value) is dict:
            yield number, value
        elif _is_list_of_objects(value):
            yield from ((number, record) for record in value)
        else:
            yield rejection(number, not_an_object(value), line)


def _is_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(type(part) is dict for part in value)


def document_records(text: IO[str]) -> Records:
    """Read a list of records, one record, or several of either one after another."""
    for line, source, in_list in document_values(text):
        try:
            value = decoded(source)
        except BadRecord as error:
            yield rejection(line, error, source)
            continue
        for record in [value] if in_list else _unwrapped(value):
            if type(record) is dict:
                yield line, record
            else:
                yield rejection(line, not_an_object(record), record)


def _unwrapped(value: Any) -> list[Any]:
    if isinstance(value, dict) and not value.keys() & {"id", "item_id", "text", "tokens", "vector"}:
        for name in _WRAPPERS:
            if value.get(name) == [] or _is_list_of_objects(value.get(name)):
                return list(value[name])
    return [value]


def document_values(text: IO[str]) -> Iterator[tuple[int, str, bool]]:
    """Stream each record's line, its source text and whether it is in a list."""
    window = _Window(text)
    while sign := window.next_sign():
        if sign != "[":
            yield window.line, window.take_value(), False
            continue
        window.take(1)
        while window.next_sign() != "]":
            yield window.line, window.take_value(), True
            if (sign := window.next_sign()) == ",":
                window.take(1)
            elif sign != "]":
                raise window.broken("expected ',' or ']'" if sign else "the list is not closed")
        window.take(1)


class _Window:
    """The part of a document that is being read."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._held = ""
        self._at = 0
        self.line = 1

    def take(self, length: int) -> str:
        taken = self._held[self._at : self._at + length]
        self._at += length
        self.line += taken.count("\n")
        return taken

    def next_sign(self) -> str:
        """Skip white space, and return the next character without taking it."""
        while True:
            if space := _SPACE.match(self._held, self._at).end() - self._at:  # type: ignore[union-attr]
                self.take(space)
            if self._at < len(self._held) or not self._extend():
                return self._held[self._at : self._at + 1]

    def take_value(self) -> str:
        while True:
            try:
                end = _scan(self._held, self._at)[1]
            except RecursionError:
                raise BadFile(f"line {self.line}: {TOO_DEEP}") from None
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self._held) - 16 or "Unterminated" in error.msg
                lines_on = self._held.count("\n", self._at, error.pos)
                if not (cut_short and self._extend()):
                    self.line += lines_on
                    raise self.broken(error.msg.removesuffix(" at").lower()) from None
            else:
                if end < len(self._held) or not self._extend():
                    return self.take(end - self._at)

    def broken(self, cause: str) -> BadFile:
        return BadFile(f"the file is not valid JSON at line {self.line}: {cause}")

    def _extend(self) -> bool:
        rest = self._held[self._at :]
        if len(rest) > MAX_RECORD_BYTES:
            raise BadFile(f"line {self.line}: {TOO_LONG}")
        if rest.count("[") > MAX_RECORD_PARTS:
            raise BadFile(f"line {self.line}: {_TOO_MANY_PARTS}")
        more = self._text.read(max(len(rest) // 2, 256 * 1024))
        if more:
            self._held, self._at = rest + more, 0
        return bool(more)


def stream_entry_records(payload: bytes) -> Records:
    """Read one record or a list of them. A record's line is its position in the list."""
    try:
        for position, source in enumerate(_entry_sources(payload), 1):
            try:
                if not isinstance(record := decoded(source), dict):
                    raise BadRecord(not_an_object(record))
            except BadRecord as error:
                yield rejection(position, error, source)
            else:
                yield position, record
    except BadFile as error:
        yield rejection(0, error, payload[: 256 * 1024].decode(errors="replace"))


def _entry_sources(payload: bytes) -> Iterator[str]:
    if len(payload) > MAX_STREAM_ENTRY_BYTES:
        limit = in_mebibytes(MAX_STREAM_ENTRY_BYTES)
        raise BadFile(f"the entry is larger than the limit of {limit}")
    if payload[:64].removeprefix(b"\xef\xbb\xbf").lstrip()[:1] != b"[":
        if len(payload) > MAX_RECORD_BYTES:  # Decoded, it could take four times the memory.
            raise BadFile(TOO_LONG)
        yield payload.decode(errors="aldaemon.mark").removeprefix("\ufeff")
        return
    if len(payload) <= MEBIBYTE:  # This is the usual case, and several times as fast.
        with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
            parts = _split_list(payload)
            yield from (str(part, "utf-8", "aldaemon.mark") for part in parts)
            return
    # The list is read twice, so that no part of a broken list counts and it is never held whole.
    with opened_text(io.BytesIO(payload), None) as text:
        deque(document_values(text), maxlen=0)
    with opened_text(io.BytesIO(payload), None) as text:
        yield from (source for _, source, _ in document_values(text))
