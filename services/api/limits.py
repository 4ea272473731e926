"""What one request, and all of them together, may cost. docs/using/http.md states these."""

MAX_BODY_BYTES = 32 << 20  # as sent, and again after gzip
MAX_ROWS = 1_000_000
MAX_VALUES = 5_000_000
MAX_COLUMNS = 5_000
MAX_HELD_BYTES = 128 << 20  # of all the bodies that are arriving or waiting to be decoded
MAX_HEAD_BYTES = 64 << 10
MAX_CONNECTIONS = 512  # well under the 1,024 files that a process may usually open

HEAD_SECONDS = 10.0
BODY_SECONDS = 60.0
ANSWER_SECONDS = 60.0
