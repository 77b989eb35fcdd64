"""`benchplan list`."""

from __future__ import annotations

import argparse
import json
import shlex
from pathlib import Path
from typing import Any

from benchplan._base.errors import InputError
from benchplan._base.markup import printable, warn
from benchplan._cli._case_options import add_param_option, chosen_params
from benchplan._documents.diagnostics import quoted
from benchplan._documents.kinds import Setting
from benchplan._model.case import DEFAULT_VERSION, Case
from benchplan._model.case_id import shown_folder
from benchplan._model.codec import encode
from benchplan._model.side import command, fill
from benchplan._plan.axes import Selector
from benchplan._plan.loader import load_plan
from benchplan._plan.options import OPTIONS
from benchplan._plan.plan import Plan
from benchplan._report.wording import aligned

EXAMPLE = "benchplan list ci/plan.yml --pipeline nightly"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "plan", type=Path, metavar="PLAN", help="the plan; its paths start at the current folder"
    )
    parser.add_argument(
        "case",
        nargs="?",
        metavar="CASE",
        help="SUITE/WORKLOAD/PLATFORM or a label: show each option's value and the line it is from",
    )
    parser.add_argument("--pipeline", metavar="P", help="only the cases of this pipeline")
    parser.add_argument("--batch-size", type=int, metavar="N", help="only this batch size")
    parser.add_argument("--python", metavar="V", help="only this Python version")
    add_param_option(parser, "only this value of an axis")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each case")


def run(args: argparse.Namespace) -> int:
    plan = load_plan(args.plan, Path())
    cases = _selected(plan, args)
    for warning in plan.warnings:
        warn(warning)
    if args.json:
        lines = [json.dumps(_row(case)) for case in cases]
    elif args.case is not None:
        lines = _explanation(plan, cases[0])
    else:
        rows = [("LABEL", "BATCH", "PIPELINES", "RUNS"), *map(_summary, cases)]
        has_sizes = any(case.id.batch_size for case in cases)
        lines = aligned(rows if has_sizes else [(label, *rest) for label, _, *rest in rows])
    print(printable("\n".join(lines)))
    return 0


def _selected(plan: Plan, args: argparse.Namespace) -> list[Case]:
    pipelines = sorted({name for case in plan.cases for name in case.pipelines})
    if args.pipeline not in (None, *pipelines):
        known = f"choose from {', '.join(pipelines)}" if pipelines else "the plan has none"
        raise InputError.at(plan.path, None, f"unknown pipeline {quoted(args.pipeline)}; {known}")
    params = chosen_params(args)
    named = [] if args.case is None else [plan.select(args.case, params)]
    cases = [
        case
        for case in named or plan.cases
        if args.pipeline in (None, *case.pipelines) and (not params or case.id.has(params))
    ]
    if not cases:
        message = "no case matches; leave out --pipeline, --param, --batch-size or --python"
        raise InputError.at(plan.path, None, message)
    return cases


def _row(case: Case) -> dict[str, Any]:
    build = case.treatment
    minutes = case.timeout_minutes
    return {
        "suite": case.id.suite,
        "workload": case.id.workload,
        "platform": case.id.platform,
        "batch_size": case.id.batch_size,
        **({"python": case.id.python} if case.id.python else {}),
        **({"params": dict(case.id.axes)} if case.id.axes else {}),
        "pipelines": case.pipelines,
        "variant": case.platform.variant or None,
        "shards": case.shards,
        "timeout_minutes": int(minutes) if minutes == int(minutes) else minutes,
        "soft_fail": case.criteria.soft_fail,
        "conda_env": None,
        **({case.environment.provider: case.environment.file} if case.environment else {}),
        "cwd": case.cwd,
        "wheels": [wheel.format(version=DEFAULT_VERSION) for wheel in build.wheels],
        "command": command(case, build),
        "env": case.platform.variables | {key: fill(text) for key, text in build.env.items()},
    }


def _summary(case: Case) -> tuple[str, ...]:
    if not case.platform.is_linux:
        runs = f"never ({case.platform.system})"
    else:
        runs = "by default" if case.runs_by_default else "when enabled (GPU)"
    return case.label, str(case.id.batch_size or "-"), ",".join(case.pipelines) or "-", runs


def _explanation(plan: Plan, case: Case) -> list[str]:
    facts = [
        ("case", case.id.name),
        ("label", case.label),
        ("folder", shown_folder(case.id.folder)),
        ("command", shlex.join(command(case, case.treatment))),
    ]
    if case.control:
        facts.append(("control", shlex.join(command(case, case.control))))
    if case.data:
        facts.append(("files", shlex.join(case.data)))
    return [*aligned(facts), "", *aligned([("OPTION", "FROM", "VALUE"), *explain(plan, case)])]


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
