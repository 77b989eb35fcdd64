"""A loaded plan."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._documents.diagnostics import nearest, quoted
from benchplan._model.case import Case
from benchplan._model.case_id import flag_for, is_label, slug
from benchplan._plan.platforms import Cell
from benchplan._plan.waivers import WaiverFile

_SHOWN_VALUES = 20


@dataclass(frozen=True)
class Plan:
    """A plan without errors.

    Attributes:
        path: Its file, from `root`. So are the paths in its cases, waivers and warnings.
        warnings: Each a line of the form `file:line: warning: message`.
        golden: The folder of goldens, joined to `root` already. It need not exist.
        case_rate: Each case's share of `run_false_alarm_rate`.
        waivers: All that lie beside it. Each case has its own as well.
        origins: For each case's label, the settings that it came from.
    """

    path: Path
    root: Path
    cases: list[Case]
    warnings: list[str]
    golden: Path
    case_rate: float
    waivers: list[WaiverFile] = field(default_factory=list)
    origins: dict[str, Cell] = field(default_factory=dict, repr=False, compare=False)

    def select(self, name: str, params: dict[str, str] | None = None) -> Case:
        """Returns the one case that `SUITE/WORKLOAD/PLATFORM` or a label, and `params`, mean."""
        found = self.matching(name, params or {})
        if len(found) > 1:
            problem = f"{quoted(name)} is {len(found)} cases; give {_choices(found, {})}"
            raise InputError.at(self.path, None, problem)
        return found[0]

    def matching(self, name: str, params: dict[str, str]) -> list[Case]:
        """The same for one case or more."""
        named = self._named(name)
        if found := [case for case in named if case.id.has(params)]:
            return found
        by_axes = named[0].id.axes or params.keys() - named[0].id.params.keys()
        problem = f"has no such {'combination' if by_axes else 'batch size or Python'}"
        raise InputError.at(
            self.path, None, f"{quoted(name)} {problem}; give {_choices(named, params)}"
        )

    def choose(self, names: list[str]) -> list[Case]:
        """The same for several names, or for all cases. A name may stop at a suite or workload."""
        chosen = set()
        for name in names:
            start = f"{slug(name).rstrip('/')}/"
            under = [case for case in self.cases if case.label.startswith(start)]
            chosen |= {case.label for case in under or self._named(name)}
        return [case for case in self.cases if case.label in chosen or not names]

    def counterpart(self, case: Case) -> Case | None:
        """Returns this plan's version of another commit's case."""
        return self._by_identity.get(case.id) or self._by_identity.get(case.label)

    @cached_property
    def _by_identity(self) -> dict[object, Case]:
        return {key: case for case in self.cases for key in (case.id, case.label)}

    def _named(self, name: str) -> list[Case]:
        if found := [case for case in self.cases if case.id.name == name]:
            return found
        label = slug(name.partition(":")[2] if is_label(name) and ":" in name else name)
        if found := [case for case in self.cases if label in (case.label, case.id.group_label)]:
            return found
        near = " or ".join(map(quoted, nearest(name, {case.id.name for case in self.cases}, 3)))
        advice = f"did you mean {near}?" if near else "`benchplan list` shows them all"
        raise InputError.at(self.path, None, f"no case is named {quoted(name)}; {advice}")


def _choices(cases: list[Case], asked: dict[str, str]) -> str:
    """Words the flags that tell `cases` apart, and those of `asked` that fit none of them."""
    choices = []
    for param in {**cases[0].id.params, **asked}:
        values = list(dict.fromkeys(case.id.params.get(param, "") for case in cases))
        if len(values) > 1 or asked.get(param, values[0]) not in values:
            more = ["..."] if len(values) > _SHOWN_VALUES else []
            flag = " ".join(flag_for(param, " or ".join(values[:_SHOWN_VALUES] + more)))
            choices.append(flag if any(values) else f"no {flag.rstrip('= ')}")
    return ", and ".join(choices)
