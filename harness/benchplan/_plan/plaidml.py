"""PlaidML's dialect: what its names and keys mean, translated once, when the plan is loaded."""

from __future__ import annotations

import re

from msgspec.structs import replace

from benchplan._documents.kinds import Settings, value_of
from benchplan._model.case import Platform

DEFAULT_FORMAT = "plaidml"
_DEFAULT_THRESHOLD = 0.8
_HOST_SETTINGS = ("PLAIDML_EXPERIMENTAL", "PLAIDML_DEVICE_IDS", "PLAIDML_DEVICE", "PLAIDML_TARGET")
_CUDA_MASK, _CUDA_ORDER = "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"
_NO_CUDA = re.compile(r"(?<![a-z])(no|non|not|without|wo)[\W_]*cuda")
_CUDA_WORD = re.compile(r"(?<![a-z])cuda(?![a-z])")
_DOUBTFUL_WORD = re.compile(r"(?<![a-z])(cpu|no|off|free|less|none|disabled|false)(?![a-z])")
# Its Stripe back end needs kernel timing.
_NOT_ON_STRIPE = "--no-kernel-timing"


def flops_of(platform: str, const: Settings) -> float | None:
    """The device is the fourth part of `framework-engine-api-device`, or the last of any other."""
    table: dict[str, float] = value_of(const, "gpu_flops", {})
    parts = platform.split("-")
    return next((table[part] for part in (*parts[3:4], parts[-1]) if part in table), None)


def translate_platform(platform: Platform, const: Settings) -> Platform:
    """Adds what the platform's name says. Raises ValueError if that is in doubt."""
    flops = flops_of(platform.name, const)
    platform = replace(
        platform,
        gpu=platform.gpu or (flops is not None and not platform.accelerator),
        flops=flops,
        variables={
            "PLAIDML_USE_STRIPE": "1" if _is_stripe(platform) else "0",
            "PLAIDML_EXPERIMENTAL": "0",
        },
        host_settings={name: name for name in _HOST_SETTINGS},
    )
    name = _NO_CUDA.sub("", platform.name)
    if "cuda" not in name or platform.accelerator not in ("", "nvidia"):
        return platform
    # A GPU platform need not run, and any other need not use a GPU: neither is a safe guess.
    if not platform.gpu and (_DOUBTFUL_WORD.search(name) or not _CUDA_WORD.search(name)):
        raise ValueError("may or may not need a GPU; give it `accelerator: nvidia` or `none`")
    return replace(
        platform,
        gpu=True,
        device_variable=platform.device_variable or _CUDA_MASK,
        variables={**platform.variables, _CUDA_ORDER: "PCI_BUS_ID", _CUDA_MASK: "0"},
        host_settings={
            **platform.host_settings,
            f"CUDA_{_CUDA_ORDER}": _CUDA_ORDER,  # Its agents set the doubled name.
            _CUDA_ORDER: _CUDA_ORDER,
            _CUDA_MASK: _CUDA_MASK,
        },
    )


def translate_arguments(platform: Platform, words: list[str]) -> list[str]:
    words = list(words)
    if _is_stripe(platform) and _NOT_ON_STRIPE in words:
        words.remove(_NOT_ON_STRIPE)
    return words


def criteria_defaults(options: Settings) -> dict[str, object]:
    """Returns the fields of `Criteria` whose defaults are different for PlaidML's format."""
    if value_of(options, "format", DEFAULT_FORMAT) != DEFAULT_FORMAT:
        return {"precision": "untested"}
    threshold = value_of(options, "perf_threshold", _DEFAULT_THRESHOLD)
    return {
        "precision": "high",
        "stored_tolerance": 1 / threshold - 1,
        "measures_again": False,
        # A workload that names no format may be any command at all.
        "results_optional": value_of(options, "compare") == "no",
    }


def _is_stripe(platform: Platform) -> bool:
    return "stripe" in platform.name
