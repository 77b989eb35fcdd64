"""Outputs: what a plan asks of them, and how a launch's differ from their references."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from benchplan._model.codec import StoredFormat

# In `{results}`, and the first also in a case's folder of goldens.
OUTPUTS_FOLDER, REFERENCES_FOLDER = "outputs", "references"
# In `{results}`. It has those two in a folder for each checked call of a series but the first.
CALLS_FOLDER = "calls"

# Beside a case's goldens.
DTYPES_FILE = "dtypes.json"

# `optional` judges those that are there.
Demand = Literal["required", "optional", "ignored"]
Against = Literal["computed", "golden", "control"]


class Closeness(Struct, frozen=True):
    """What a plan allows an output. A tolerance of None follows its dtype.

    Attributes:
        mismatch: The share of its elements that may lie outside the tolerances.
    """

    rtol: float | None = None
    atol: float | None = None
    mismatch: float = 0.0


class Dtypes(Struct):
    """Those of the outputs that have a computed reference, by name, as `accept` saw them."""

    dtypes: dict[str, str]


DTYPES = StoredFormat(Dtypes)


class Layout(Struct, frozen=True):
    dtype: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.dtype} {list(self.shape)}"


class Element(Struct, frozen=True):
    index: list[int]
    expected: str
    got: str


class Difference(Struct):
    """How the elements of an output differ from those of a reference.

    Attributes:
        atol: The plan's, or else the default for the `worst` element.
        count: How many lie outside `rtol` and `atol`. `worst` is the one that is furthest off.
        new_nonfinite: How many of those are NaN or infinite.
        has_numbers: The reference holds a finite element.
        largest: The largest finite magnitude in the reference.
        has_nonzero: The output holds a finite number other than 0.
    """

    rtol: float
    atol: float
    mismatch: float
    count: int = 0
    worst: Element | None = None
    new_nonfinite: int = 0
    has_numbers: bool = False
    largest: float = 0.0
    has_nonzero: bool = False


class OutputComparison(Struct, frozen=True):
    """One output against one reference.

    Attributes:
        name: With its parameters, as in `softmax [n=256]`.
        got: None if the output is missing.
        difference: None if the layouts do not fit.
    """

    name: str
    against: Against
    wanted: Layout
    got: Layout | None = None
    difference: Difference | None = None


class OutputSummary(Struct):
    """What one launch showed of the treatment's outputs.

    Attributes:
        names: Those that the launch wrote into `outputs`; None if it is the control's.
        new: Those of the treatment that the control lacks.
        problem: Why a file could not be read, which ended the comparisons.
        has_files: The launch left an output, whether or not that can be read.
    """

    names: list[str] | None = None
    comparisons: list[OutputComparison] = []
    new: list[str] = []
    problem: str = ""
    problem_is_golden: bool = False
    has_files: bool = False


class OutputResult(Struct, frozen=True):
    """A row of a report. docs/formats.md has the meaning of each field."""

    name: str
    against: Against
    passed: bool
    dtype: str = ""
    shape: list[int] = []
    differing: int | None = None


def output_key(name: str) -> tuple[str, frozenset[str]]:
    """Equal for one output, in whichever order its parameters were given."""
    bare, _, params = name.partition(" [")
    return bare, frozenset(params.removesuffix("]").split(", "))


def output_matches(name: str, pattern: str) -> bool:
    """Whether a pattern fits the output's name, with or without its parameters."""
    bare, _ = output_key(name)
    return any(text == pattern or fnmatchcase(text, pattern) for text in (bare, name))
