"""What profiling both sides of a case has shown. It never bears on a verdict."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from benchplan._model.codec import Finite
from benchplan._model.direction import SPEED

# Beside report.json, with a folder for each side.
PROFILES_FOLDER = "profiles"

_LEADS = 3

PartKind = Literal["function", "operator", "kernel"]


class Part(Struct, frozen=True):
    """Where time goes. Its seconds leave out those of the other parts that it calls.

    Attributes:
        place: A function's file or library, or the series in which an operator or kernel ran.
        control: Seconds; None without a control. In a series, they are for one call of it.
        share: What it adds to the control's whole time, as a share of that; without a control,
            its share of the treatment's.
        calls: The control's and the treatment's, in one call of the series; empty if not counted.
    """

    name: str
    kind: PartKind
    place: str
    control: Finite | None
    treatment: Finite
    share: Finite
    calls: list[Finite] = []

    @property
    def change(self) -> str:
        if self.control and self.treatment:
            return SPEED.say(self.treatment / self.control)
        return "gone" if self.control else "new"


class Difference(Struct, frozen=True):
    """A circumstance in which the sides differ. A side that lacks it has empty text."""

    kind: Literal["package", "variable", "command", "device"]
    name: str
    control: str
    treatment: str


class KernelCode(Struct, frozen=True):
    """What one kernel's machine code takes.

    Attributes:
        spills: The instructions that load or store local memory, which is where registers spill.
        stack_bytes: The local memory of one thread.
        shared_bytes: The shared memory of one block, without what its launch adds.
    """

    registers: int
    spills: int
    stack_bytes: int
    shared_bytes: int
    instructions: int


class KernelChange(Struct, frozen=True):
    """A CUDA kernel whose machine code differs. A side that lacks it has None."""

    name: str
    architecture: str
    control: KernelCode | None
    treatment: KernelCode | None


class Explanation(Struct, frozen=True):
    """`parts` are ranked, with the largest share first. `profiler` is empty if none worked."""

    profiler: str = ""
    parts: list[Part] = []
    differences: list[Difference] = []
    notes: list[str] = []
    kernels: list[KernelChange] = []

    @property
    def leads(self) -> list[str]:
        """The first few findings, each as a line, for where there is no room for a table."""
        leads = [_lead(part) for part in self.parts[:_LEADS] if part.share > 0] or self.notes
        if names := list(dict.fromkeys(kernel.name for kernel in self.kernels)):
            others = f" and of {len(names) - 1} more" if names[1:] else ""
            return [*leads, f"the machine code of {names[0]}{others} differs"]
        return leads


def _lead(part: Part) -> str:
    name = f"{part.name} in {part.place}"
    if part.control is None:
        return f"{name} takes {part.share:.0%} of the time"
    return f"{name} is {part.change}, which adds {part.share:.0%} to the time"
