"""Reads arrays from files of any size, and compares them. Only these modules import NumPy."""

import os

# We multiply no matrix, and the threads that OpenBLAS starts would spin beside the next launch.
_THREADS = "OPENBLAS_NUM_THREADS"
if _THREADS not in os.environ:
    os.environ[_THREADS] = "1"
    try:
        import numpy  # noqa: F401
    finally:
        del os.environ[_THREADS]
