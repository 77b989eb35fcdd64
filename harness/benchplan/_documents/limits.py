"""Bounds far above real use, beyond which a file is refused before it costs time or memory."""

MAX_FILE_BYTES = 8 * 2**20
MAX_DEPTH = 64
# Sizes count values, and long text as one more value for each CHARACTERS_PER_VALUE.
CHARACTERS_PER_VALUE = 64
MAX_EXPANDED_VALUES = 2_000_000
