"""The limits on input, in one place. Each is far above what users bring, and input past it is refused at once."""

SCRIPT_BYTES = 100 << 20
ENVIRONMENT_BYTES = 2 << 20
ATTRIBUTE_BYTES = 1 << 20
JOB_NAME_LENGTH = 236
QUEUE_NAME_LENGTH = 15
CHUNKS = 1_000_000
MPI_RANKS = 10_000_000
ARRAY_INDEX = 2_000_000_000
OCCURRENCES = 10_000
CONNECTIONS_PER_USER = 2_000
NUMBER = 2**63 - 1
