"""Writes a plan's repository: a file for each case, and a table for Starlark to wire tests."""

from __future__ import annotations

import functools
import json
import os
import sys
from pathlib import Path
from typing import Any

from benchplan._base.digests import file_digest, value_digest
from benchplan._bazel.control import Substitution, read_substitutions
from benchplan._bazel.doctor import write_needs
from benchplan._bazel.host import keyed_variables, write_host_variables
from benchplan._bazel.runfiles import case_digests
from benchplan._bazel.scheduling import Scheduling, long_timeouts, timeout_of
from benchplan._bazel.side_environments import SideEnvironments
from benchplan._bazel.sources import Sources
from benchplan._bazel.starlark import write_starlark
from benchplan._bazel.suites import suite_table
from benchplan._formats.goldens import golden_files
from benchplan._model.case import Build, Case
from benchplan._model.codec import encode
from benchplan._model.labels import is_label, slug
from benchplan._plan.plan import Plan
from benchplan._plan.waivers import waivers_folder
from benchplan._workflows.commits.files import declared_paths
from benchplan._workflows.commits.taken import Taken, built_labels, compared_labels, compares_files

GOLDEN_VARIABLE = "BENCHPLAN_GOLDEN"


def write_repository(name: str, plan: Plan, folder: Path, watched: set[Path]) -> list[str]:
    """Returns the names of the variables that it read."""
    substitutions = read_substitutions()
    environments = SideEnvironments(name, plan, substitutions, watched)
    writer = _Writer(plan, folder, Sources(folder, watched), environments)
    tests = [writer.add(substitutions.get(case.label, Substitution(case))) for case in plan.cases]
    warnings = [*plan.warnings, *environments.warnings]
    for line in [*warnings, *long_timeouts(plan)]:
        print(line, file=sys.stderr)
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
        self._root = Path.cwd()
        self._left_out = {plan.path.absolute(), plan.golden.absolute()}
        self._left_out.add(waivers_folder(plan.path).absolute())
        outside = os.environ.get(GOLDEN_VARIABLE)
        self._golden_roots = [plan.golden.absolute()]
        if outside:
            self._golden_roots.insert(0, self._root / outside)
            if not self._golden_roots[0].is_dir():
                print(f"warning: {GOLDEN_VARIABLE}={outside} is not a folder", file=sys.stderr)
        self._scheduling = Scheduling()
        self._trees: dict[str, str] = {}
        self._package_digest = functools.cache(file_digest)
        self.groups: dict[str, list[str]] = {}
        self.selections: dict[str, dict[str, Any]] = {}
        self.installations: dict[str, dict[str, str]] = {}
        self.target_sets: dict[str, list[str]] = {}
        self.index: list[dict[str, Any]] = []
        for part in ("cases", "trees"):
            (folder / part).mkdir()

    def add(self, item: Substitution) -> dict[str, Any]:
        """Writes the case's file, and returns its row of the table."""
        case, environment, control_environment = self._environments.settle(item)
        trees = {
            "workspace": "" if item.treatment and compares_files(case) else self._own_tree(case),
            "golden": self._golden_tree(case),
            **self._commit_trees("treatment", item.treatment),
            **self._commit_trees("control", item.control),
        }
        trees = {role: key for role, key in trees.items() if key}
        sides = {
            "wheels": (case.treatment, item.treatment, environment),
            "control_wheels": (case.control, item.control, control_environment or environment),
        }
        helpers = {
            role: self._installation(case, build, taken, installed_in)
            for role, (build, taken, installed_in) in sides.items()
            if build and build.wheels
        }
        stamps = [self.installations[key]["selection"] for key in helpers.values()]
        if targets := self._target_set(case, built_elsewhere=item.treatment is not None):
            stamps.append(targets)
        environments = {"environment": environment, "control_environment": control_environment}
        environments = {role: name for role, name in environments.items() if name}
        described = encode(case)
        content = {
            "case": {**described, "pipelines": []},  # Joining a pipeline must rerun nothing.
            "environments": environments,
            "trees": {role: [key, self._trees[key]] for role, key in trees.items()},
        }
        file = f"cases/{value_digest(case.label)[:24]}.json"
        (self._folder / file).write_text(json.dumps(content))
        self.index.append({"case": described, "digests": case_digests(content), "stamps": stamps})
        return {
            "name": case.label,
            "platform": case.platform.name,
            "case": file,
            "trees": sorted(set(trees.values())),
            "environments": environments,
            "installations": helpers,
            "targets": targets,
            "timeout": timeout_of(case),
            "tags": self._scheduling.tags(case),
            "shards": case.shards,
            "pass_env": case.pass_env,
        }

    def _tree(self, files: dict[str, Path], role: str) -> str:
        """Returns the key of a filegroup whose manifest says where each file belongs."""
        links = {
            path: self._sources.link(f"{role}:{path}", source)
            for path, source in sorted(files.items())
        }
        key = f"tree_{value_digest(links)[:24]}" if links else ""
        if links and key not in self._trees:
            (self._folder / f"trees/{key}.json").write_text(json.dumps(links))
            self._trees[key] = self._sources.digest(links)
            self.groups[key] = [f"trees/{key}.json", *links.values()]
        return key

    def _own_tree(self, case: Case) -> str:
        files = self._sources.expand_all(self._root, declared_paths(case), self._left_out)
        return self._tree(files, "workspace")

    def _golden_tree(self, case: Case) -> str:
        def find(name: str) -> dict[str, Path]:
            found = (self._sources.files_at(root, name) for root in self._golden_roots)
            return next(filter(None, found), {})

        files = {}
        for shard in range(case.shards):
            for name in golden_files(case, shard, lambda name: bool(find(name))).values():
                files.update(find(name))
        return self._tree(files, "golden")

    def _commit_trees(self, side: str, taken: Taken | None) -> dict[str, str]:
        parts = {"bundles": taken.bundles, "workspace": taken.files} if taken else {}
        roles = {f"{side}_{part}": files for part, files in parts.items()}
        return {
            role: self._tree({name: Path(path) for name, path in files.items()}, role)
            for role, files in roles.items()
        }

    def _installation(self, case: Case, build: Build, taken: Taken | None, environment: str) -> str:
        variant, files, role = case.platform.variant, [], build.package
        if taken:
            files = [Path(name) for name in taken.packages]
            # Named by content, so that equal builds of two commits are one input.
            role = value_digest([self._package_digest(file) for file in files])
        elif os.path.isabs(build.package):
            if self._sources.has(Path("/"), build.package[1:]):
                files = [Path(build.package)]
        elif build.package and not is_label(build.package):
            files = list(self._sources.expand_all(self._root, [build.package], set()).values())
        own = not taken and not build.package
        selection = {
            "wheels": build.wheels,
            "variant": variant if own else None,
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

    def _target_set(self, case: Case, built_elsewhere: bool) -> str:
        builds = [case.treatment, *([case.control] if case.control else [])]
        labels = {label for build in builds for label in built_labels(build)}
        labels.update(filter(is_label, [*case.data, case.criteria.golden_label]))
        if built_elsewhere:
            labels.difference_update(compared_labels(case))
        if not labels:
            return ""
        key = f"targets_{value_digest(sorted(labels))[:12]}"
        self.target_sets[key] = sorted(labels)
        return key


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
