"""One log for the daemon, its workers and their libraries: JSON lines, or text on a terminal."""

import logging
import os
import sys
import threading
from collections.abc import MutableMapping
from typing import Any

import msgspec
import structlog
from structlog.typing import EventDict, Processor

_JOURNAL_PRIORITIES = {"critical": 2, "error": 3, "warning": 4, "info": 6, "debug": 7}
_LONGEST_VALUE = 8000  # the journal splits lines at 48 KiB


def configure_logs(**context: str) -> None:
    """Send every log record, warning and uncaught exception to standard error."""

    def add_context(_: Any, __: str, entry: EventDict) -> EventDict:
        return {"event": entry["event"], **context, **entry}

    shared: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        add_context,
        structlog.processors.format_exc_info,
        _shorten,
    ]
    formatter = structlog.stdlib.ProcessorFormatter
    structlog.configure(
        processors=[*shared, formatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("aldaemon"),
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
    )
    render = (
        structlog.dev.ConsoleRenderer(repr_native_str=True) if sys.stderr.isatty() else _as_json
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        formatter(
            foreign_pre_chain=[_name_library_message, *shared],
            processors=[formatter.remove_processors_meta, render],
        )
    )
    handler.addFilter(lambda record: record.name == "aldaemon" or record.levelno >= logging.WARNING)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("aldaemon").setLevel(logging.INFO)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a full disk must not turn logging into an error
    sys.excepthook = lambda *exc_info: structlog.get_logger().critical("crashed", exc_info=exc_info)
    threading.excepthook = _crash_from_thread


def _crash_from_thread(failure: threading.ExceptHookArgs) -> None:
    # A process that lost a thread would look healthy and do nothing. A restart loses no label.
    structlog.get_logger().critical("crashed", exc_info=failure.exc_value)
    os._exit(70)


def _name_library_message(_: Any, __: str, entry: EventDict) -> EventDict:
    library = entry["_record"].name
    return {**entry, "event": "library_message", "library": library, "message": entry["event"]}


def _shorten(_: Any, __: str, entry: EventDict) -> EventDict:
    half = _LONGEST_VALUE // 2
    for key, value in entry.items():
        if isinstance(value, str):
            text = value.encode(errors="backslashreplace").decode()  # file names need not be UTF-8
            entry[key] = f"{text[:half]}…{text[-half:]}" if len(text) > _LONGEST_VALUE else text
    return entry


def _as_json(_: Any, __: str, entry: MutableMapping[str, Any]) -> str:
    line = msgspec.json.encode(entry, enc_hook=_plain).decode()
    return f"<{_JOURNAL_PRIORITIES[entry['level']]}>{line}" if _writes_to_journal() else line


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _writes_to_journal() -> bool:
    if "JOURNAL_STREAM" not in os.environ:
        return False
    stream = os.fstat(sys.stderr.fileno())
    return os.environ["JOURNAL_STREAM"] == f"{stream.st_dev}:{stream.st_ino}"
