"""The kernels as last released: the control that a slower `minikernels` fails against.

To accept a change of speed, copy its module from `minikernels` over the one here.
"""

from __future__ import annotations

from minikernels.backend import Backend


def load(name: str, device_type: str) -> Backend:
    if name == "opencl":
        from kernelbench.released.opencl import OpenCL

        return OpenCL(device_type)
    if (name, device_type) != ("numpy", "cpu"):
        raise ValueError(f"no {name} back end was released for the {device_type}")
    from kernelbench.released.vectorised import Vectorised

    return Vectorised()
