"""Limits on input. Each maximum is far above what a real project needs."""

MEBIBYTE = 2**20

MAX_RECORD_BYTES = 8 * MEBIBYTE
MAX_NESTING = 64
MAX_ID_LENGTH = 1000
MAX_LABELS = 5000
MAX_LABEL_LENGTH = 500
MAX_STREAM_ENTRY_BYTES = 32 * MEBIBYTE
# Lists, objects or cells in one record. Each costs far more memory than its bytes in the file.
MAX_RECORD_PARTS = 500_000
MAX_COLUMNS = 16_384
# For CoNLL files, in which missing blank lines would join sentences.
MAX_SENTENCE_TOKENS = 100_000
# This also limits the decompressed size of a gzipped annotation file.
MAX_ANNOTATION_FILE_BYTES = 256 * MEBIBYTE
# The decompressed size, since a workbook's strings are all held in memory.
MAX_WORKBOOK_BYTES = 256 * MEBIBYTE
# A compressed file may expand this many times, or to UNPACKED_ALLOWANCE if that is more.
MAX_UNPACK_RATIO = 200
UNPACKED_ALLOWANCE = 64 * MEBIBYTE

# With fewer, chance alone would move mean confidence and kappa enough to stop a project.
FEWEST_CONFIDENCE_ITEMS = 200

# A file that is unchanged for this long is finished, so its last line needs no newline.
SETTLE_SECONDS = 3.0
