"""Says where each of a case's options came from."""

from __future__ import annotations

import json
from typing import Any

from benchplan._documents.kinds import Setting
from benchplan._model.case import Case
from benchplan._model.codec import encode
from benchplan._plan.axes import Selector
from benchplan._plan.options import OPTIONS
from benchplan._plan.plan import Plan


def explain(plan: Plan, case: Case) -> list[tuple[str, str, str]]:
    """Returns each option's name, origin and value, and then the same for the case's platform."""
    cell = plan.origins[case.label]
    defaults = {name: key.default or "-" for name, key in OPTIONS.items()}
    defaults["precision"] = case.criteria.precision
    defaults["max_pairs"] = str(case.sampling.max_pairs)
    defaults["false_alarm_rate"] = f"{case.criteria.false_alarm_rate:g}"
    if cell.script:
        defaults["args"] = _shown(["{script}"])

    def row(name: str, setting: Setting) -> tuple[str, str, str]:
        return name, f"{plan.path}:{setting.line}", _shown(setting.value)

    rows = [
        row(name, cell.options[name]) if name in cell.options else (name, "default", default)
        for name, default in defaults.items()
    ]
    for prefix, settings in (
        ("platforms", cell.membership.settings),
        ("PLATFORMS", cell.membership.declared.settings),
    ):
        rows += [row(f"{prefix}.{name}", setting) for name, setting in settings.items()]
    return rows


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, str) and value and value == value.strip() and value.isprintable():
        return value
    return json.dumps(_plain(value), ensure_ascii=False)


def _plain(value: Any) -> Any:
    if isinstance(value, Setting):
        return _plain(value.value)
    if isinstance(value, Selector):
        return str(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else encode(value)
