"""NVIDIA's real compiler, and a stand-in for the device: see cuda_stand_in.c."""

import functools
import shutil
import subprocess
from pathlib import Path

from benchplan._base.digests import value_digest
from benchplan._environments import store
from benchplan._environments.cache import INSTALLERS, cache_root
from benchplan._environments.installers import install_pinned

_HERE = Path(__file__).parent
_PINS = _HERE.parents[1] / "tools/lib/nvcc.txt"


@functools.cache
def toolkit():
    """Returns the folder with nvcc's `bin`, `include` and `lib`, which it installs on first use."""
    pins, cache = _PINS.read_text().splitlines(), cache_root()
    entry = (cache / INSTALLERS).resolve() / f"nvcc-{value_digest(pins)[:12]}"
    return store.hold(entry, lambda folder: install_pinned(pins, folder, cache)) / "nvidia/cu13"


def build_stand_in(folder):
    """Returns the variables that give a program the stand-in, and Python a `torch` that uses it."""
    library = folder / "libcuda.so.1"
    flags = ["-shared", "-fPIC", "-w", f"-Wl,-soname,{library.name}"]
    subprocess.run(["cc", *flags, "-o", library, _HERE / "cuda_stand_in.c"], check=True)
    shutil.copy(_HERE / "torch_stand_in.py", folder / "torch.py")
    return {"LD_PRELOAD": str(library), "PYTHONPATH": str(folder)}
