"""Writes a plan's repository: a file for each case, and a table for Starlark to wire tests.

So a plan can name any file of the workspace, in any package, with no `exports_files`.
"""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchplan._base.digests import file_digest, value_digest
from benchplan._base.errors import InputError
from benchplan._base.markup import warn
from benchplan._bazel.doctor import write_needs
from benchplan._bazel.environments import SideEnvironments
from benchplan._bazel.handover import experiments_of
from benchplan._bazel.host import keyed_variables, write_host_variables
from benchplan._bazel.runfiles import COMMIT_ROOT, ROLE_PREFIXES
from benchplan._bazel.scheduling import Scheduling, long_timeouts, timeout_of
from benchplan._bazel.starlark import write_starlark
from benchplan._documents.workspace import watch_entry
from benchplan._formats.goldens import golden_files
from benchplan._model.case import Case
from benchplan._model.case_id import axis_label, is_label, slug
from benchplan._model.codec import encode
from benchplan._model.experiment import Experiment
from benchplan._model.side import Side
from benchplan._plan.files import Tree
from benchplan._plan.plan import Plan

GOLDEN_VARIABLE = "BENCHPLAN_GOLDEN"


def write_repository(name: str, plan: Plan, folder: Path, watched: set[Path]) -> list[str]:
    """Returns the names of the variables that it read."""
    experiments = experiments_of(plan)
    environments = SideEnvironments(name, experiments, watched)
    writer = _Writer(plan, folder, Sources(folder, watched), environments)
    tests = list(map(writer.add, experiments))
    warnings = [*plan.warnings, *environments.warnings]
    for line in [*warnings, *long_timeouts(plan)]:
        warn(line)
    (folder / "warnings.txt").write_bytes(os.fsencode("".join(f"{w}\n" for w in warnings)))
    index = {"plan": str(plan.path), "cases": writer.index}
    (folder / "index.json").write_text(json.dumps(index))
    platforms = {case.platform.name: case for case in plan.cases}
    table = {
        "tests": tests,
        "selections": writer.selections,
        "installations": writer.installations,
        "target_sets": writer.target_sets,
        "platforms": {name: _platform_row(case) for name, case in platforms.items()},
        "needs": write_needs(folder, plan.cases),
        **suite_table(plan),
    }
    write_starlark(folder, table, writer.groups, environments.requests)
    return write_host_variables(folder, (case.platform for case in platforms.values()))


class _Writer:
    """Cases that need the same wheels, files or targets share them under one key."""

    def __init__(
        self, plan: Plan, folder: Path, sources: Sources, environments: SideEnvironments
    ) -> None:
        self._folder, self._sources, self._environments = folder, sources, environments
        self._checkout = Tree(Path(), plan, sources.watched)
        goldens = [plan.golden]
        if outside := os.environ.get(GOLDEN_VARIABLE):
            goldens.insert(0, Path(outside))
            if not goldens[0].is_dir():
                # The tree's own goldens would stand in, however old they are.
                remedy = "fetch the goldens there, or leave the variable out"
                raise InputError(f"{GOLDEN_VARIABLE}={outside} is not a folder; {remedy}")
        self._goldens = [Tree(root, plan, sources.watched) for root in goldens]
        self._scheduling = Scheduling()
        self._trees: dict[str, str] = {}
        self._digest = functools.cache(file_digest)
        self.groups: dict[str, list[str]] = {}
        self.selections: dict[str, dict[str, Any]] = {}
        self.installations: dict[str, dict[str, str]] = {}
        self.target_sets: dict[str, dict[str, list[str]]] = {}
        self.index: list[dict[str, Any]] = []
        for part in ("cases", "trees"):
            (folder / part).mkdir()

    def add(self, experiment: Experiment) -> dict[str, Any]:
        """Writes the case's file, and returns its row of the table."""
        case, sides = experiment.case, experiment.sides
        trees = {"golden": self._golden_tree(experiment)}
        helpers, environments = {}, {}
        for name, side in sides.items():
            role = ROLE_PREFIXES[name]
            trees |= {f"{name}_{part}": key for part, key in self._side_trees(side).items()}
            if environment := self._environments.name_for(side):
                environments[f"{role}environment"] = environment
            if side.build.wheels:
                helpers[f"{role}wheels"] = self._installation(case, side, environment)
        trees = {role: key for role, key in trees.items() if key}
        stamps = [self.installations[key]["selection"] for key in helpers.values()]
        if targets := self._target_set(experiment):
            stamps.append(targets)
        described = encode(case)
        content: dict[str, Any] = {
            "case": {**described, "pipelines": []},  # Joining a pipeline must rerun nothing.
            "environments": environments,
            "trees": {role: [key, self._trees[key]] for role, key in trees.items()},
        }
        if experiment.against_commit:
            placeless = {name: _without_places(side) for name, side in sides.items()}
            content["experiment"] = {**encode(experiment), **encode(placeless), "case": None}
            content["inputs"] = {name: _described_inputs(side) for name, side in sides.items()}
        content["digests"] = _digests(content)
        file = f"cases/{value_digest(case.label)[:24]}.json"
        (self._folder / file).write_text(json.dumps(content))
        self.index.append({"case": described, "digests": content["digests"], "stamps": stamps})
        return {
            "name": case.label,
            "platform": case.platform.name,
            "case": file,
            "trees": sorted(set(trees.values())),
            "environments": environments,
            "installations": helpers,
            "targets": targets,
            "timeout": timeout_of(experiment),
            "tags": self._scheduling.tags(experiment),
            "shards": case.shards,
            "pass_env": case.pass_env,
        }

    def _tree(self, files: dict[str, Path], role: str = "") -> str:
        """Returns the key of a filegroup whose manifest says where each file belongs.

        Files without a `role` go by their content, so that equal ones of two commits are one input.
        """
        links = {
            path: self._sources.link(f"{role or self._digest(source)}:{path}", source)
            for path, source in sorted(files.items())
        }
        key = f"tree_{value_digest(links)[:24]}" if links else ""
        if links and key not in self._trees:
            (self._folder / f"trees/{key}.json").write_text(json.dumps(links))
            self._trees[key] = self._sources.digest(links)
            self.groups[key] = [f"trees/{key}.json", *links.values()]
        return key

    def _side_trees(self, side: Side) -> dict[str, str]:
        if not side.is_of_commit:
            return {"files": self._tree(self._checkout.matching(side.declared_paths), "workspace")}
        inputs = {at: file for files in _inputs(side).values() for at, file in files.items()}
        archives = {label: path for label, path in side.bundles.items() if not path.is_dir()}
        parts = {"files": side.files, "bundles": archives, "inputs": inputs}
        return {part: self._tree(files) for part, files in parts.items()}

    def _golden_tree(self, experiment: Experiment) -> str:
        def find(name: str) -> dict[str, Path]:
            return next(filter(None, (tree.at([name]) for tree in self._goldens)), {})

        files = {}
        for shard in range(experiment.case.shards):
            for name in golden_files(experiment, shard, lambda name: bool(find(name))).values():
                files.update(find(name))
        return self._tree(files, "golden")

    def _installation(self, case: Case, side: Side, environment: str) -> str:
        build, variant, files, role = side.build, case.platform.variant, [], side.build.package
        if side.is_of_commit:
            files, role = side.packages, value_digest(list(map(self._digest, side.packages)))
        elif os.path.isabs(build.package):
            watch_entry(Path(build.package), self._sources.watched)
            files = list(filter(Path.is_file, [Path(build.package)]))
        elif build.package and not is_label(build.package):
            files = list(self._checkout.matching([build.package]).values())
        own = not side.is_of_commit and not build.package
        selection = {
            "wheels": build.wheels,
            "variant": variant if own else None,
            "copts": case.sampling.copts,
            "label": build.package if is_label(build.package) else "",
            "files": [
                self._sources.link(f"package:{role}:{n}", file, True)
                for n, file in enumerate(files)
            ],
        }
        selection_key = f"wheels_{value_digest(selection)[:12]}"
        self.selections[selection_key] = selection
        installation = {"selection": selection_key, "environment": environment}
        key = f"installed_{value_digest(installation)[:12]}"
        self.installations[key] = installation
        return key

    def _target_set(self, experiment: Experiment) -> str:
        sides = [side for side in experiment.sides.values() if not side.is_of_commit]
        labels = {label for side in sides for label in side.labels}
        labels.update(filter(None, [experiment.criteria.golden_label]))
        if not labels:
            return ""
        row = {"labels": sorted(labels), "copts": experiment.sampling.copts}
        key = f"targets_{value_digest(row)[:12]}"
        self.target_sets[key] = row
        return key


def _inputs(side: Side) -> dict[str, dict[str, Path]]:
    """Returns the files of each label that is data of another repository, by their locations."""
    return {
        label: {str(file.relative_to(at)): file for file in sorted(at.rglob("*")) if file.is_file()}
        for label, at in side.bundles.items()
        if at.is_dir()
    }


def _described_inputs(side: Side) -> dict[str, object]:
    return {
        label: {"executable": "", "files": list(files), "runfiles": list(files)}
        for label, files in _inputs(side).items()
    }


def _digests(content: dict[str, Any]) -> list[str]:
    """Returns a digest of a case file without its goldens, and one of its goldens."""
    trees = {role: tree for role, tree in content["trees"].items() if role != "golden"}
    return [value_digest({**content, "trees": trees}), value_digest(content["trees"].get("golden"))]


def _without_places(side: Side) -> Side:
    """Where a commit is kept on this machine must be in no cache key. Its trees stand for that."""
    root = COMMIT_ROOT if side.is_of_commit else Path()
    built = {label: side.built[label] for label in side.bundles}
    return replace(
        side, root=root, environment_root=Path(), files={}, packages=[], bundles={}, built=built
    )


def _platform_row(case: Case) -> dict[str, Any]:
    platform = case.platform
    return {
        "slug": slug(platform.name),
        "default": case.runs_by_default,
        "system": platform.system,
        "pool": platform.pool or platform.name,
        "exec_properties": platform.exec_properties,
        "host_settings": keyed_variables(platform),
    }


class Sources:
    """Adds to `watched` each file that it links."""

    def __init__(self, repository: Path, watched: set[Path]) -> None:
        self.watched = watched
        self._repository = repository
        self._digests: dict[str, str] = {}
        (repository / "files").mkdir()

    def link(self, role: str, source: Path, keep_name: bool = False) -> str:
        """Returns the link's name. It depends on `role` alone, not on where the workspace is."""
        name = f"files/{value_digest(role)[:24]}"
        if keep_name:
            name += f"/{source.name}"
        if name not in self._digests:
            (self._repository / name).parent.mkdir(exist_ok=True)
            (self._repository / name).symlink_to(source)
            self._digests[name] = file_digest(source)
            self.watched.add(source)
        return name

    def digest(self, links: Mapping[str, str]) -> str:
        return value_digest([self._digests[name] for name in links.values()]) if links else ""


def suite_table(plan: Plan) -> dict[str, dict[str, list[str]]]:
    """Returns the tests of each suite, each pipeline and each group.

    A group is a suite/workload/platform that is not itself a test, or one value of an axis.
    """
    suites: dict[str, list[str]] = {}
    pipelines: dict[str, list[str]] = {}
    groups: dict[str, list[str]] = {}
    values: dict[str, list[str]] = {}
    for case in plan.cases:
        suites.setdefault(slug(case.id.suite), []).append(case.label)
        for pipeline in {slug(name) for name in case.pipelines}:
            pipelines.setdefault(pipeline, []).append(case.label)
        if (group := case.id.group_label) != case.label:
            groups.setdefault(group, []).append(case.label)
        for axis in case.id.axes:
            values.setdefault(axis_label(*axis), []).append(case.label)
    groups |= {name: values[name] for name in sorted(values.keys() - {*suites, *pipelines})}
    return {"suites": suites, "pipelines": dict(sorted(pipelines.items())), "groups": groups}
