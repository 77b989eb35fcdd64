"""What a case must have had judged before it can pass."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from benchplan._model.own_series import OWN_UNITS

Kind = Literal[
    "launch",
    "timing",
    "correctness",
    "outputs",
    "named_outputs",
    "output",
    "row",
    "metrics",
    "direction",
    "tolerance",
    "limits",
    "quarantine",
]

_NO_MATCH = "the pattern {subject!r} in `{kind}` matches no series; correct it, or remove it"
_UNMEASURED = (
    "{subject!r} in `{kind}` was not judged: this platform does not measure it, or a `!` pattern "
    "leaves it out; name it only where it can be judged"
)
_UNMET: dict[Kind, str] = {
    "launch": "the workload was never launched",
    "timing": "timing was not judged: the workload's time is missing, or `metrics` selects none",
    "correctness": (
        "`compare: outputs` compared nothing; write outputs and set `outputs` or `precision`, "
        "give a check or an accuracy table, or use `compare: no`"
    ),
    "outputs": "the outputs were not held against the {subject}",
    "named_outputs": (
        "`outputs` compared nothing; call `bench.output`, or write .npy, .npz or .safetensors "
        "files with values into {{results}}/outputs"
    ),
    "output": "the pattern {subject!r} in `outputs` matches no output; correct it, or remove it",
    "row": "the row of {subject} was not judged",
    "metrics": _NO_MATCH,
    "direction": _NO_MATCH,
    "tolerance": _NO_MATCH.replace("no series", "no series that `metrics` selects"),
    "limits": _NO_MATCH,
    "quarantine": _NO_MATCH,
}


class Obligation(Struct, frozen=True):
    """One that no judge discharges is an error.

    Attributes:
        subject: The reference of `outputs`, the model of a `row`, or the text of a pattern.
        required: False for a pattern that is meant for other cases too. It is only warned of.
    """

    kind: Kind
    subject: str = ""
    required: bool = True

    @property
    def option(self) -> str:
        """The option that gives this pattern."""
        return "outputs" if self.kind == "output" else self.kind

    @property
    def unmet(self) -> str:
        """What to tell the user if it is left over."""
        if self.subject in OWN_UNITS and self.kind in ("metrics", "tolerance", "limits"):
            return _UNMEASURED.format(kind=self.kind, subject=self.subject)
        return _UNMET[self.kind].format(kind=self.kind, subject=self.subject)


LAUNCH = Obligation("launch")
TIMING = Obligation("timing")
NAMED_OUTPUTS = Obligation("named_outputs")
# Any output, check or accuracy row discharges it.
CORRECTNESS = Obligation("correctness")
