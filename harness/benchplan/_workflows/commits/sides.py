"""Makes the side that a commit gives a case, for `compare`, `bisect`, `explain` and `shell`."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import IO, Literal

from msgspec import Struct
from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._base.scratch import scratch_folder
from benchplan._documents.workspace import inside_root
from benchplan._environments.lock import recipe_for
from benchplan._model.case import LAYOUT_FLAGS, Case
from benchplan._model.side import ENVIRONMENT, KEY_DIGITS, WHEELS, Side, lies_in
from benchplan._plan.files import Tree
from benchplan._plan.loader import load_plan
from benchplan._plan.plan import Plan
from benchplan._wheels.package import select, wheels_content
from benchplan._workflows.commits import git
from benchplan._workflows.commits.builders import (
    PLACEHOLDER,
    BazelBuilder,
    Products,
    built_by,
    prebuilt,
)
from benchplan._workflows.commits.installed import guard_folder
from benchplan._workflows.commits.store import CommitStore, NotBuiltError, Revision

# How much a side takes from the checkout: nothing; its command and the files that this names; or
# also its environment, and the files that git does not track.
Loan = Literal["nothing", "command", "environment"]
_ELF = b"\x7fELF"


class Sourcing(Struct, frozen=True):
    """Where sides come from. Each is a flag of `compare` and of `bisect`."""

    build: str = ""
    packages: str = ""
    from_checkout: list[str] = []
    same_environment: bool = False


class Commits:
    """Those of the workspace that is the current folder. Builds print to `log`, or to stderr.

    If `untracked_is_new`, a file that is not yet added to git is part of the change under test.
    """

    def __init__(
        self,
        plan: Plan,
        sourcing: Sourcing,
        store: CommitStore,
        bazel: BazelBuilder | None = None,
        log: IO[str] | None = None,
        untracked_is_new: bool = True,
    ) -> None:
        self.plan, self.checkout = plan, Tree(Path(), plan)
        self._sourcing, self._store, self._bazel, self._log = sourcing, store, bazel, log
        self._untracked_is_new = untracked_is_new
        self._guards: dict[str, Path | None] = {}
        self._plans: dict[Revision, Plan | str] = {}
        self._laid_over = list(map(_workspace_path, sourcing.from_checkout))

    def check(self, cases: list[Case]) -> None:
        """Raises InputError if the flags cannot give these cases' builds."""
        sourcing = self._sourcing
        for case in cases:
            name, labels = case.id.name, Side.of(case, case.treatment).labels
            if not case.platform.is_linux:
                raise InputError(
                    f"{name} is for {case.platform.system}; workloads run on Linux only"
                )
            if labels and not self._bazel:
                raise InputError(f"only Bazel builds {labels[0]}; use `bazel run //PACKAGE:...`")
            if case.treatment.wheels and not (self._bazel or sourcing.build or sourcing.packages):
                raise InputError(
                    f"{name} installs wheels; say how to get them, with --build or --packages"
                )
            if labels and sourcing.build and not case.treatment.wheels:
                raise InputError(
                    f"{name} has no `wheels`, so --build would do nothing; leave it out"
                )
            self._refuse_the_checkout(case)
        if sourcing.packages and PLACEHOLDER not in sourcing.packages:
            raise InputError(f"--packages must differ by commit; put {PLACEHOLDER} in it")
        if sourcing.packages and not any(case.treatment.wheels for case in cases):
            raise InputError("no case has `wheels`, so --packages would do nothing; leave it out")

    def _refuse_the_checkout(self, case: Case) -> None:
        """A full path into the checkout would give every commit the checkout's files."""
        side, name = Side.of(case, case.treatment), case.id.name
        passed = side.paths_in(os.environ.get(variable, "") for variable in side.pass_env)
        for path in sorted(filter(os.path.isabs, side.named_paths | passed)):
            real = Path(os.path.realpath(path))
            if real.is_relative_to(self._top) and os.path.exists(real) and git.is_tracked(real):
                raise InputError(
                    f"{name} names {path}, so both sides would use your checkout's files; "
                    f"write it as `{os.path.relpath(real, side.cwd)}`"
                )
        is_on_our_path = not (self._bazel or side.environment or side.build.wheels)
        runner = side.build.runner
        if (is_on_our_path or os.path.isabs(runner)) and (program := shutil.which(runner)):
            folder = Path(os.path.realpath(os.path.dirname(program)))
            # The programs of a Python environment are not the checkout's, wherever it lies.
            is_installed = (folder / "python").exists()
            if os.path.isabs(program) and folder.is_relative_to(self._top) and not is_installed:
                own = os.path.relpath(folder / os.path.basename(program), side.cwd)
                raise InputError(
                    f"{name} runs {program}, so both sides would run your checkout's program; "
                    f"write it as `{os.path.join(os.curdir, own)}`"
                )

    def revision(self, commit: str) -> Revision:
        return Revision.of(commit, self._laid_over)

    def working_copy(self) -> Revision:
        """Returns the checkout as it stands, less what git ignores."""
        changed = git.edited_files() | git.untracked_files()
        return Revision.of(git.resolve("HEAD"), {*changed, *self._laid_over}, "your checkout")

    def plan_at(self, revision: Revision) -> Plan | str:
        """Returns that commit's plan, or why there is none."""
        if revision not in self._plans:
            root, path = self._store.sources(revision), Path(os.path.relpath(self.plan.path))
            self._plans[revision] = f"it has no {path}"
            try:
                if (root / path).is_file():
                    self._plans[revision] = load_plan(path, root)
            except InputError as error:
                self._plans[revision] = f"its plan does not load ({str(error).splitlines()[0]})"
        return self._plans[revision]

    def case_at(self, revision: Revision, case: Case) -> Case | None:
        """Returns the case as that commit's plan has it, by its name or by a former one."""
        plan = self.plan_at(revision)
        if isinstance(plan, str):
            return None
        if found := plan.counterpart(case):
            return found
        gone = (old for old in plan.cases if not self.plan.counterpart(old))
        return next((old for old in gone if _runs_alike(old, case)), None)

    def sides(self, revision: Revision, cases: list[Case], loan: Loan) -> dict[str, Side | str]:
        """Returns each case's side, or why there is none, by its label.

        A case that the commit's plan lacks takes the checkout's command. Raises NotBuiltError if
        the commit does not build.
        """
        found: dict[str, Side | str] = {}
        # The checkout's `layout` counts for every commit.
        for layout in dict.fromkeys(case.sampling.layout for case in cases):
            alike = [case for case in cases if case.sampling.layout == layout]
            found |= self._sides(revision, alike, loan, LAYOUT_FLAGS[layout])
        return {case.label: found[case.label] for case in cases}

    def _sides(
        self, revision: Revision, cases: list[Case], loan: Loan, copts: list[str]
    ) -> dict[str, Side | str]:
        sources, outlines = self._store.sources(revision), {}
        for case in cases:
            theirs = self.case_at(revision, case)
            planned = theirs if theirs and loan == "nothing" else case
            side = replace(Side.of(planned, planned.treatment), root=sources)
            outlines[case.label] = planned, self._with_environment(side, case, theirs, loan)
        products, built = self._build(revision, outlines.values(), copts)
        trees = {root: Tree(root, self.plan) for root in (sources, built or sources)}
        sides: dict[str, Side | str] = {}
        for case in cases:
            planned, side = outlines[case.label]
            tree = trees[built if built and not side.build.wheels else sources]
            side = self._with_files(
                side, case, tree, "command" if planned is case and loan == "nothing" else loan
            )
            side = self._with_guards(side)
            packages = self._packages(revision, planned, products, built)
            try:
                sides[case.label] = _with_products(side, packages, products)
            except InputError as error:
                sides[case.label] = str(error)
        return sides

    def _with_environment(self, side: Side, case: Case, theirs: Case | None, loan: Loan) -> Side:
        """A new case takes the commit's own copy of its environment's file, if there is one."""
        environment = (theirs or case).environment
        is_absent = not theirs and environment and not (side.root / environment.file).exists()
        if self._sourcing.same_environment or loan == "environment" or is_absent:
            return replace(side, environment=case.environment)
        return replace(side, environment=environment, environment_root=side.root)

    def _build(
        self, revision: Revision, outlines: Collection[tuple[Case, Side]], copts: list[str]
    ) -> tuple[Products, Path | None]:
        """Returns what Bazel made, and the workspace that the user's command left."""
        sourcing, products, built = self._sourcing, Products(), None
        sides = [side for _, side in outlines]
        variants = {case.platform.variant for case, side in outlines if side.build.wheels}
        if self._bazel:
            labels = {label for side in sides for label in side.labels}
            by_bazel = set() if sourcing.build or sourcing.packages else variants
            products = self._bazel.build(revision, labels, by_bazel, copts)
        if sourcing.build:
            whole = not all(side.build.wheels for side in sides)
            built = built_by(sourcing.build, copts, revision, self._store, self._log, whole)
        return products, built

    def _packages(
        self, revision: Revision, case: Case, products: Products, built: Path | None
    ) -> list[Path]:
        if not case.treatment.wheels:
            return []
        if self._sourcing.packages:
            return prebuilt(self._sourcing.packages, revision)
        if not built:
            return products.packages.get(case.platform.variant, [])
        if wheels := sorted(built.glob("dist/*.whl")):
            return wheels
        raise NotBuiltError(f"--build left no wheel in dist/ at {revision.name}")

    def _with_files(self, side: Side, case: Case, tree: Tree, loan: Loan) -> Side:
        """`tree` is the commit's workspace, after its build if that makes the program."""
        if tree.root != side.root:
            made = sorted(name for name in tree.at(["."]) if not os.path.lexists(side.root / name))
            libraries = [*side.build.libraries, *(n for n in made if ".so" in Path(n).suffixes)]
            side = replace(side, build=replace(side.build, libraries=libraries))
        ours = self.checkout.matching(side.declared_paths)
        if not self._bazel:
            ours |= self.checkout.at(side.named_paths)
        # What git does not know has no other version, such as a data set that a job downloads.
        is_new = self._untracked_is_new and loan != "environment"
        known = self.known_to_git(ours)
        unknown = ours.keys() - (known if is_new else _among(ours, self._tracked))
        shared = {name: ours[name] for name in unknown if not _is_program(name, ours[name], side)}
        files = shared | self._files_in(tree, side)
        if tree.root == side.root:
            self._refuse_unbuilt(side, unknown - files.keys() - known)
        # The rules for judging are the checkout's.
        lent = {case.reading.format, *([case.accuracy.expected_status] if case.accuracy else [])}
        if loan != "nothing":
            lent |= side.command_paths
        files |= {name: ours[name] for name in known if lies_in(name, lent)}
        return replace(side, files=files)

    def _with_guards(self, side: Side) -> Side:
        """Only without Bazel does a side run on a Python that the user installs things into."""
        build, environment = side.build, side.environment
        if self._bazel or build.wheels or (environment and not os.path.isabs(environment.file)):
            return side
        is_python = os.path.basename(build.runner).startswith("python")
        python = environment.file if environment else build.runner if is_python else "python3"
        if python not in self._guards:
            store = self._store.folder
            self._guards[python] = guard_folder(python, [self._top, store], store / "guards")
        if not (folder := self._guards[python]):
            return side
        template = str(folder).replace("{", "{{").replace("}", "}}")
        path = ":".join(filter(None, [build.env.get("PYTHONPATH"), template]))
        return replace(side, build=replace(build, env={**build.env, "PYTHONPATH": path}))

    def _files_in(self, tree: Tree, side: Side) -> dict[str, Path]:
        """Without Bazel, a case that does not declare its script may use any file."""
        declared = tree.matching(side.declared_paths)
        if self._bazel:
            return declared
        scripts = (tree.at(side.command_paths) | self.checkout.at(side.command_paths)).keys()
        known = declared.keys() | self.checkout.matching(side.declared_paths).keys()
        declares = bool(scripts - set(side.setup) or side.build.wheels or side.cwd != ".")
        if declares and scripts <= known:
            return declared | tree.at(side.named_paths)
        return tree.at(["."]) | declared

    def _refuse_unbuilt(self, side: Side, programs: set[str]) -> None:
        """The checkout's build on both sides would hide every change."""
        for name in sorted(programs):
            if not side.build.wheels or lies_in(name, side.named_paths):
                raise InputError(
                    f"{name} is a program that git ignores, so another commit has none; "
                    "say how to make it with --build or, if it is not under test, add "
                    f"--from-checkout {name}"
                )

    @cached_property
    def _tracked(self) -> set[str]:
        return git.tracked_files()

    @cached_property
    def _not_ignored(self) -> set[str]:
        return self._tracked | git.untracked_files()

    @cached_property
    def _top(self) -> Path:
        return git.top()

    def known_to_git(self, names: Iterable[str]) -> set[str]:
        """Returns those of these files of the checkout that git does not ignore."""
        return _among(names, self._not_ignored)


def with_digests(side: Side, version: str = "") -> Side:
    """Fills in those of its environment and its wheels. Raises InputError if it lacks either."""
    built = dict(side.built)
    if side.environment:
        built[ENVIRONMENT] = recipe_for(side.environment, side.environment_root).key()[:KEY_DIGITS]
    if side.build.wheels:
        with scratch_folder() as scratch:
            built[WHEELS] = wheels_content(
                select(side.packages, side.build.wheels, version, scratch)
            )
    return replace(side, built=built)


def _with_products(side: Side, packages: list[Path], products: Products) -> Side:
    if absent := [label for label in side.labels if label not in products.bundles]:
        raise InputError(f"it has no target {absent[0]}")
    bundles = {label: products.bundles[label] for label in side.labels}
    built = {label: products.digests[label] for label in side.labels}
    return with_digests(replace(side, packages=packages, bundles=bundles, built=built))


def _runs_alike(one: Case, other: Case) -> bool:
    """Whether the two have the same command, in the same surroundings."""
    return (
        one.treatment == other.treatment
        and one.platform.variant == other.platform.variant
        and Side.of(one, one.treatment) == Side.of(other, other.treatment)
    )


def _among(names: Iterable[str], listed: set[str]) -> set[str]:
    """Git lists a file by its own path, and not by one that leads through a link."""
    return {name for name in names if name in listed or _followed(name) in listed}


def _followed(path: str) -> str:
    return os.path.relpath(os.path.realpath(path))


def _workspace_path(text: str) -> str:
    path = inside_root(os.path.relpath(text))
    if path in (None, ".") or not os.path.lexists(text):
        raise InputError(f"--from-checkout: {text} is no file or folder inside this workspace")
    return str(path)


def _is_program(name: str, path: Path, side: Side) -> bool:
    if name == os.path.normpath(os.path.join(side.cwd, side.build.runner)):
        return True
    with contextlib.suppress(OSError), path.open("rb") as stream:
        return stream.read(len(_ELF)) == _ELF
    return False
