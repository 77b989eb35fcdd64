"""The series of an operator microbenchmark, alike whether read from logs or from summaries."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

CASE_HEADING = "case_name"
OPERATOR = "op_name"
BACKWARD = "backward"
# Of a table that is grouped by them.
INPUT_SHAPES = "input_shapes"
UNIT = "us"
END_TO_END = ("E2E forward", "E2E total")
# The summary's parameter columns, in the order of torch-xpu-ops.
PARAMETERS = (
    *("datatype", OPERATOR, "shape", "channels_last", "dim", "output_size", "P", "reduce"),
    *("kernel_size", "stride", "replacement", "num_samples", "scale_factor", "mode"),
    *("padding_mode", "align_corners", "shifts", "affine", "distinct_indices"),
)
_ALIASES = {"dims": "dim", "p": "P"}


def parameter_name(key: str) -> str:
    name = key.strip().lower()
    return _ALIASES.get(name, name)


def configuration(params: Mapping[str, str]) -> dict[str, str]:
    """Returns the parameters that forward, backward and end-to-end times share."""
    own = (OPERATOR, BACKWARD, INPUT_SHAPES)
    return {key: value for key, value in params.items() if key not in own}


def end_to_end_kind(name: str) -> str:
    """Returns the member of END_TO_END that a series is; empty for any other series."""
    return next((kind for kind in END_TO_END if name.endswith(f" {kind}")), "")


def family(name: str, params: Mapping[str, str]) -> Hashable:
    """Equal for an operator's row and for its end-to-end times."""
    kind = end_to_end_kind(name)
    return name[: -len(kind) - 1] if kind else name, frozenset(configuration(params).items())
