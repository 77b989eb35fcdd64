"""A loaded plan."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._documents.diagnostics import nearest, quoted
from benchplan._model.case import Case
from benchplan._model.case_id import flag_for
from benchplan._model.labels import is_label, slug
from benchplan._plan.matrix import Cell


@dataclass(frozen=True)
class Plan:
    """A plan without errors.

    Attributes:
        warnings: Each a line of the form `file:line: warning: message`.
        golden: The folder of goldens, which need not exist.
        case_rate: Each case's share of `run_false_alarm_rate`.
        origins: For each case's label, the settings that it came from.
    """

    path: Path
    cases: list[Case]
    warnings: list[str]
    golden: Path
    case_rate: float
    origins: dict[str, Cell] = field(default_factory=dict, repr=False, compare=False)

    def select(self, name: str, params: dict[str, str] | None = None) -> Case:
        """Returns the one case that `SUITE/WORKLOAD/PLATFORM` or a label, and `params`, mean."""
        named, params = self._named(name), params or {}
        found = [case for case in named if case.id.has(params)]
        if len(found) == 1:
            return found[0]
        choices = []
        for param in named[0].id.params:
            values = list(dict.fromkeys(case.id.params[param] for case in found or named))
            if len(values) > 1 or params.get(param, values[0]) not in values:
                flag = flag_for(param)
                choices.append(f"{flag} {' or '.join(values)}" if any(values) else f"no {flag}")
        problem = f"is {len(found)} cases" if found else "has no such batch size or Python"
        raise InputError.at(
            self.path, None, f"{quoted(name)} {problem}; give {', and '.join(choices)}"
        )

    def _named(self, name: str) -> list[Case]:
        if found := [case for case in self.cases if case.id.name == name]:
            return found
        label = slug(name.partition(":")[2] if is_label(name) and ":" in name else name)
        if found := [case for case in self.cases if label in (case.label, case.id.label())]:
            return found
        near = " or ".join(map(quoted, nearest(name, {case.id.name for case in self.cases}, 3)))
        advice = f"did you mean {near}?" if near else "`benchplan list` shows them all"
        raise InputError.at(self.path, None, f"no case is named {quoted(name)}; {advice}")
