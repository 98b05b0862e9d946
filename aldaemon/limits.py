"""The most that aldaemon accepts. Each is far above what a real project brings."""

MEBIBYTE = 2**20

MAX_RECORD_BYTES = 8 * MEBIBYTE
MAX_NESTING = 64
MAX_ID_LENGTH = 1000
MAX_LABELS = 5000
MAX_LABEL_LENGTH = 500
MAX_STREAM_ENTRY_BYTES = 32 * MEBIBYTE
