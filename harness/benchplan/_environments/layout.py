"""Names shared by the code that builds, packs and uses environments.

The launcher imports this module, `store`, `cache` and `unpack` with the worker's own Python, so
those, and what they import, must keep running on Python 3.8.
"""

ARCHIVE = "environment.tar.gz"
DIGEST = "environment.sha256"
# The folder, beside an archive, in which Bazel's fetch leaves an unpacked copy.
BESIDE = "unpacked"
MANIFEST = "benchplan-environment.json"
# In a prefix that only stands for a Python on the worker: a file with that one's path.
WORKER_PYTHON = "benchplan-interpreter.txt"

# Conda reserves 255 bytes for the prefix inside binaries. An environment is installed at a path of
# this length, which packing swaps for PLACEHOLDER; any path that is no longer then fits.
PREFIX_LENGTH = 250
PLACEHOLDER = b"/benchplan-prefix".ljust(PREFIX_LENGTH, b"_")
RELOCATE_HEADER = "BENCHPLAN.relocate"

# Raise this when the same recipe should give another archive.
REVISION = 3
