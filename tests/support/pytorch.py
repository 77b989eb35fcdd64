"""The one PyTorch that all tests share. Each further installation would cost a minute."""

import subprocess
from pathlib import Path

from tests.support.bazel import ROOT

_PROVIDE = (
    "source tools/lib/provision.sh && "
    "conda_prefix pytorch python=3.12 numpy 'pytorch-cpu=2.13.0=cpu_generic*'"
)


def pytorch_python():
    """Returns a Python with only PyTorch for the CPU and NumPy. Install nothing into it."""
    prefix = subprocess.check_output(["bash", "-c", _PROVIDE], cwd=ROOT, text=True).strip()
    return Path(prefix, "bin/python")
