"""Turns a cell of the matrix into cases: fills placeholders and finds the files that they use."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.document import Node
from benchplan._documents.kinds import Context, Setting, Settings, value_of
from benchplan._documents.workspace import Workspace, inside_root
from benchplan._environments.providers import PROVIDERS
from benchplan._formats.format import FORMATS, is_user_file
from benchplan._model.case import Accuracy, Build, Case, Environment, Reading, Sampling
from benchplan._model.case_id import CaseId, is_label
from benchplan._plan import criteria, placeholders, plaidml
from benchplan._plan.options import OPTIONS
from benchplan._plan.platforms import Cell
from benchplan._plan.reading import require_options
from benchplan._plan.values import PACKAGE

_PROVIDER_OPTIONS = list(PROVIDERS)
_BUILT_PROVIDERS = [name for name, provider in PROVIDERS.items() if not provider.on_worker]
_FORMATS = FORMATS.all()
_TARGETS = {name: key.target.rpartition(".") for name, key in OPTIONS.items() if key.target}
_SOURCES = {
    "python": "set the option python",
    "script": "only a workload from the suite's scripts has one",
    "arch": "give the platform a variant that has an arch",
}


def resolve(
    cell: Cell, const: Settings, workspace: Workspace, diagnostics: Diagnostics
) -> Iterator[Case]:
    first: Case | None = None
    for case_id in cell.ids:
        resolver = _Resolver(cell, case_id, workspace, diagnostics)
        case = resolver.case(case_id.label(cell.varying), const, first)
        if first is None and case_id.axes:
            resolver.refuse_idle_axes()
        first = first or case
        yield case


class _Resolver:
    def __init__(
        self, cell: Cell, case_id: CaseId, workspace: Workspace, diagnostics: Diagnostics
    ) -> None:
        self._cell = cell
        self._id = case_id
        self._options = cell.options
        self._declared = cell.membership.declared
        self._platform = self._declared.platform
        self._workspace = workspace
        self._diagnostics = diagnostics
        self._cwd = value_of(cell.options, "cwd") or "."
        self._data: dict[str, None] = {}
        self._absent: list[str] = []
        self._templates: list[str] = []
        self._values = {
            **case_id.params,
            "workload": cell.workload,
            "suite": cell.suite,
            "platform": self._platform.name,
            "script": cell.script and posixpath.relpath(f"/{cell.script}", f"/{self._cwd}"),
        }

    def case(self, label: str, const: Settings, first: Case | None) -> Case:
        """`first` is the cell's first case. What no placeholder can change is taken from it."""
        cell, options = self._cell, self._options
        fields: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for name, setting in options.items():
            if name in _TARGETS and setting.value is not None:
                part, _, field = _TARGETS[name]
                fields[part][field] = setting.value
        self._check_requirements()
        self._gather_data()
        treatment = self._build({})
        control = self._control_settings(treatment)
        control_build = None if control is None else self._build(control)
        if goldens := self._filled_text(options, "golden_outputs"):
            fields["criteria"]["golden_label"] = goldens
        if self._platform.gpu:  # A fallback to the CPU must not pass for a measurement.
            fields["reading"].setdefault("profiler_time", "device")
        format_name = value_of(options, "format", plaidml.DEFAULT_FORMAT)
        format = _FORMATS.get(format_name) or FORMATS.get(format_name)
        require_options(options, format, self._diagnostics)
        if first and not goldens:
            rules = first.criteria
        else:
            rules = criteria.resolve_criteria(cell, format, control, const, fields["criteria"])
        case = Case(
            id=self._id,
            platform=self._platform,
            label=label,
            treatment=treatment,
            control=control_build,
            pipelines=cell.membership.pipelines[self._id.batch_size],
            cwd=self._cwd,
            data=list(self._data),
            absent_data=self._absent,
            environment=self._environment(),
            reading=Reading(
                format=format_name,
                files=self._filled(options, "result_files"),
                profiler_row=self._filled_text(options, "profiler_row"),
                metrics=first.reading.metrics if first else criteria.judged_metrics(cell, format),
                **fields["reading"],
            ),
            sampling=Sampling(
                conversing=format.conversing, driver=format.driver, **fields["sampling"]
            ),
            accuracy=self._accuracy() if format.has_models else None,
            criteria=rules,
            **fields[""],
        )
        if first is None:
            criteria.refuse_idle_options(case, cell, format, self._diagnostics)
        return case

    def refuse_idle_axes(self) -> None:
        """Call it after `case`. Such an axis would claim to cover what was never measured."""
        used = {name for text in self._templates for name in placeholders.names_in(text)}
        matrix = self._options["matrix"]
        for name, values in matrix.value.items():
            if name in used or name in self._cell.overridden:
                continue
            if name in OPTIONS:
                message = f"the option {quoted(name)} stands among the axes; indent it less"
                self._diagnostics.error(matrix.line, message)
            elif len(values) > 1:
                problem = f"the axis {quoted(name)} does not reach {quoted(self._cell.workload)}"
                advice = f"put '{{{name}}}' into its args or env, or give it a matrix of its own"
                self._diagnostics.error(matrix.line, f"{problem}, so cases repeat; {advice}")

    def _check_requirements(self) -> None:
        options, error = self._options, self._diagnostics.error
        if "runner" not in options:
            workload = quoted(self._cell.workload)
            error(self._cell.line, f"{workload} has no runner; give one to it or to its suite")
        if 0 < len(self._platform.devices) < value_of(options, "device_count", 1):
            devices = f"the devices of {quoted(self._platform.name)}"
            error(options["device_count"].line, f"'device_count' exceeds {devices}; declare more")

    def _environment(self) -> Environment | None:
        options, error = self._options, self._diagnostics.error
        # A value of None has been reported as wrong already.
        given = [
            name for name in _PROVIDER_OPTIONS if name in options and options[name].value != ""
        ]
        if len(given) > 1:
            message = f"{' and '.join(given)} both give the environment; set one of them to ''"
            error(options[given[-1]].line, message)
        if self._id.python and not set(given) & set(_BUILT_PROVIDERS):
            wanted = " or ".join(_BUILT_PROVIDERS)
            error(options["python"].line, f"'python' needs a {wanted} in which to install it")
        extras = tuple(sorted(value_of(options, "extras", ())))
        if extras and posixpath.basename(value_of(options, "requirements", "")) != "pyproject.toml":
            advice = f"give {quoted(self._cell.workload)} one in 'requirements', or 'extras: []'"
            error(options["extras"].line, f"'extras' needs a pyproject.toml; {advice}")
        if not given or options[given[0]].value is None:
            return None
        return Environment(given[0], options[given[0]].value, self._id.python, extras)

    def _accuracy(self) -> Accuracy:
        options = self._options
        return Accuracy(
            models=self._filled(options, "models", final=True) or [self._id.workload],
            device=value_of(options, "accuracy_device", ""),
            expected_status=value_of(options, "expected_status", ""),
            column=value_of(options, "expected_column", ""),
        )

    def _control_settings(self, treatment: Build) -> Settings | None:
        control = value_of(self._options, "control", False)
        if not isinstance(control, str):
            return None if control is False else control
        line = self._options["control"].line
        if not treatment.wheels or is_label(treatment.runner):
            return {"runner": Setting(control, line)}
        package = PACKAGE.read(Node(control, line), "control", Context(self._diagnostics))
        return {"package": Setting(package, line)}

    def _build(self, control: Settings) -> Build:
        """Returns the treatment, changed as `control` says."""
        options = self._options | control if control else self._options
        env = {
            name: self._fill(layer, "env", text)
            for layer in (self._declared.settings, self._options, control)
            for name, text in value_of(layer, "env", {}).items()
        }
        arch = {} if self._declared.arch is None else {"arch": self._declared.arch}
        libraries = value_of(options, "libraries", [])
        for library in libraries:
            if not is_label(library):
                self._use(options, "libraries", library)
        package = value_of(control, "package", "")
        if package and not is_label(package):
            self._expect(control, "package", package)
        return Build(
            runner=self._runner(options),
            args=self._arguments(options),
            env=env,
            wheels=[
                self._fill(options, "wheels", wheel, arch)
                for wheel in value_of(options, "wheels", ())
            ],
            libraries=libraries,
            package=package,
        )

    def _runner(self, options: Settings) -> str:
        runner: str = value_of(options, "runner", "")
        if is_label(runner) or posixpath.isabs(runner):
            return runner
        if "/" in runner:
            self._use(options, "runner", posixpath.join(self._cwd, runner))
        elif " " in runner:
            message = f"the runner {quoted(runner)} is taken as one program; move the rest to args"
            self._diagnostics.error(options["runner"].line, message)
        return runner

    def _arguments(self, options: Settings) -> list[str]:
        if self._cell.script and "args" not in options:
            options = options | {"args": Setting(["{script}"], self._cell.line)}
        words = []
        for key in ("prepend_args", "args", "append_args"):
            for layer in (self._cell.membership.settings, options):
                if key in layer:
                    words += self._filled(layer, key)
        return plaidml.translate_arguments(self._platform, words)

    def _gather_data(self) -> None:
        options = self._options
        self._expect(options, "cwd", self._cwd)
        # Here a script's path starts where the rest of the entry does.
        from_root = self._values | {"script": self._cell.script}
        for text in value_of(options, "data", ()):
            entry = self._fill(options, "data", text, from_root, final=True)
            if is_label(entry):
                self._data[entry] = None
            else:
                self._use(options, "data", entry)
        if self._cell.script:
            self._data[self._cell.script] = None
        if self._platform.setup and not posixpath.isabs(self._platform.setup[0]):
            self._use(self._declared.settings, "setup", self._platform.setup[0])
        if path := value_of(options, "expected_status"):
            self._use(options, "expected_status", path)
        if is_user_file(path := value_of(options, "format", "")):
            self._use(options, "format", path)

    def _use(self, settings: Settings, key: str, path: str) -> None:
        """Adds a file to the case's data."""
        if (normal := inside_root(path)) is None:
            message = f"{quoted(key)} leads to {quoted(path)}; stay inside the workspace root"
            self._diagnostics.error(settings[key].line, message)
        else:
            self._data[normal] = None
            if not (key == "data" and self._workspace.glob(normal)):
                self._expect(settings, key, normal)
                self._absent += [] if self._workspace.exists(normal) else [normal]

    def _expect(self, settings: Settings, key: str, path: str) -> None:
        if not self._workspace.exists(path):
            self._diagnostics.warning(settings[key].line, missing(key, path))

    def _filled(self, settings: Settings, key: str, final: bool = False) -> list[str]:
        return [
            self._fill(settings, key, text, final=final) for text in value_of(settings, key, ())
        ]

    def _filled_text(self, settings: Settings, key: str) -> str:
        return self._fill(settings, key, value_of(settings, key, ""), final=True)

    def _fill(
        self,
        settings: Settings,
        key: str,
        text: str,
        values: dict[str, str] | None = None,
        final: bool = False,
    ) -> str:
        if "{" not in text and "}" not in text:
            return text
        self._templates.append(text)
        try:
            return placeholders.fill(text, self._values if values is None else values, final=final)
        except placeholders.Unfilled as error:
            name = error.args[0]
            where = self._platform.name if name == "arch" else self._cell.workload
            remedy = _SOURCES.get(name, "add that axis to its matrix")
            message = f"{{{name}}} has no value for {quoted(where)}; {remedy}"
            self._diagnostics.error(settings[key].line, message)
            return text


def missing(key: str, path: str) -> str:
    return f"{quoted(key)}: {quoted(path)} is missing; paths start at the workspace root"
