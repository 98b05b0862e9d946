"""When two items are the same text, and the id of an item that came without one."""

import msgspec
from xxhash import xxh3_64_intdigest

from aldaemon.records import Annotation, Item


def content_digest(record: Item | Annotation) -> int | None:
    """Fingerprint a record's content, or return None if it brings none.

    Outer white space and the style of line ends do not count: tools and spreadsheets change them.
    """
    if record.tokens is not None:
        content = " ".join(record.tokens).encode()
    elif record.vector is not None:
        content = msgspec.msgpack.encode(record.vector)
    elif record.text is not None:
        content = record.text.strip().replace("\r\n", "\n").encode()
    else:
        return None
    # 64 bits make a quick key; two texts of a hundred million share one in 1 pool of 3,700.
    return xxh3_64_intdigest(content) - 2**63


def stable_id(record: Item | Annotation) -> str:
    """An id that depends on the content alone, so it survives reordering and other formats."""
    digest = content_digest(record)
    assert digest is not None
    return f"t{digest + 2**63:016x}"  # the letter keeps spreadsheets from seeing a number
