"""What an environment can do with a GPU, told without importing anything of it."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec import Struct

from benchplan._base.errors import InputError
from benchplan._environments.lock import recipe_for
from benchplan._environments.recipe import Recipe
from benchplan._model.case import Environment

# Each gives a major version of CUDA and, if it can, a minor one. The surest come first.
_CUDA_VERSIONS = (
    r"\b(?:cuda-version|cudatoolkit|pytorch-cuda)[ =]+(\d+)(?:\.(\d+))?",
    r"\bnvidia[-_]cuda[-_]runtime(?:[-_]cu\d+)?[ =]+(\d+)\.(\d+)",
    r"(?:\+cu|/cu|[ =]cuda)(\d\d)(\d)(?!\d)",
    r"(?:[-_]cu|[-_\[]cuda)(\d\d)()(?!\d)",
)
_CPU_TORCH = r"(?m)^(?:\S+::)?(?:pytorch-cpu|cpuonly|pytorch[ =].*\bcpu|torch[ =@].*(?:\+|%2b)cpu)"
_TORCH = r"(?m)^(?:\S+::)?{}(?![\w-])"
# Without one of these, conda is told that there is no driver.
_GPU_WORDS = r"cuda|cudnn|cupy|nccl|-gpu\b|rocm|xpu"


class GpuStack(Struct, frozen=True):
    """What one environment file says.

    Attributes:
        cuda: The major version and, if it is known, the minor one; empty if it names no CUDA.
        cpu_torch: Its PyTorch is built for the CPU alone.
    """

    file: str
    cuda: list[int] = []
    cpu_torch: bool = False


def gpu_stack(environment: Environment, root: Path = Path()) -> GpuStack:
    try:
        recipe = recipe_for(environment, root)
    except (InputError, OSError):  # Checking the plan reports that.
        return GpuStack(environment.file)
    conda, pip = _lines(recipe, "conda"), _lines(recipe, "pip")
    both = f"{conda}\n{pip}"
    versions = (re.search(pattern, both) for pattern in _CUDA_VERSIONS)
    cuda = next(([int(part) for part in found.groups() if part] for found in versions if found), [])
    by_default = re.search(_TORCH.format("pytorch"), conda) and not re.search(_GPU_WORDS, conda)
    by_index = re.search(_TORCH.format("torch"), pip) and "/whl/cpu" in pip
    cpu_torch = bool(re.search(_CPU_TORCH, both) or by_default or by_index)
    return GpuStack(environment.file, cuda, cpu_torch)


def _lines(recipe: Recipe, kind: str) -> str:
    """Returns the pins, then what was asked for, one package on each line."""
    pins = [f"{p['name']} {p['version']} {p.get('build', '')}" for p in recipe.pins.get(kind, ())]
    return "\n".join([*pins, *getattr(recipe, kind)]).lower()
