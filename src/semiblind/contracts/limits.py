"""Input past one of these limits is refused at once. Each lies well above real use."""

MAX_MESSAGE_BYTES = 512 * 1024
MAX_MODEL_BYTES = 950_000
MAX_RECORD_BYTES = 980_000
"""Of a value that a worker writes. With its key, it stays under Kafka's usual 1,000,000."""
MAX_ID_CHARS = 200
MAX_APS = 256
MAX_BEAMS = 4096
MAX_CANDIDATES = 256
MAX_DECIBELS = 1000.0
MAX_METRES = 1e8
MAX_SECONDS = 1e11

TOLERATED_SHARE = 0.1
TOLERATED_AUDITS = 2
"""An accuracy is withheld when more than this share of audits, and more than this many, are
missing or in doubt. They may all be hits or all misses, so the rest would mislead."""
