"""Bounds far above real use, beyond which a plan is refused before it costs time or memory."""

MAX_RESOLVED_VALUES = 20_000_000
MAX_CASES = 100_000
# A name becomes a file name, which has 255 bytes at most, and Bazel adds endings to it.
MAX_NAME_BYTES = 200
# Bazel's own limit on `shard_count`.
MAX_SHARDS = 50
