import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from types import SimpleNamespace

import pytest
import yaml

from benchplan import __version__
from benchplan._base.errors import InputError
from benchplan._init import editing
from tools.build_release import CHECKOUT, release

PREFIX = f"rules_benchplan-{__version__}"


def test_the_module_and_the_package_have_one_version():
    assert editing.read(CHECKOUT / "MODULE.bazel").find("module", version=__version__)


def test_a_folder_outside_git_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    shutil.copy(CHECKOUT / "MODULE.bazel", tmp_path)
    with pytest.raises(InputError, match="release from a clone"):
        release(tmp_path, tmp_path / "dist")
    assert not (tmp_path / "dist").exists()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A release of a small clone, in which one file is edited, one deleted and one untracked."""
    clone = tmp_path_factory.mktemp("clone")
    for name in ("harness", "bazel", "tools", "examples/minimal", "tests/stored"):
        litter = shutil.ignore_patterns("__pycache__", "*.egg-info", "bazel-*")
        shutil.copytree(CHECKOUT / name, clone / name, ignore=litter)
    for name in ("MODULE.bazel", "BUILD.bazel", "pyproject.toml", "LICENSE"):
        shutil.copy(CHECKOUT / name, clone)
    for name in ("README.md", "deleted"):
        (clone / name).write_text("as added")
    subprocess.run(["git", "init", "-q"], cwd=clone, check=True)
    subprocess.run(["git", "add", "."], cwd=clone, check=True)
    (clone / "README.md").write_text("as edited")
    (clone / "deleted").unlink()
    (clone / "untracked").touch()
    before = set(clone.rglob("*"))
    out = tmp_path_factory.mktemp("dist")
    done = subprocess.run(
        [sys.executable, "-B", clone / "tools/build_release.py", out],
        env={**os.environ, "PYTHONPATH": str(clone / "harness")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(
        clone=clone,
        done=done,
        litter=set(clone.rglob("*")) - before,
        archive=out / f"{PREFIX}.tar.gz",
        wheel=out / f"benchplan-{__version__}-py3-none-any.whl",
    )


@pytest.mark.slow
def test_the_archive_is_the_working_tree_without_tests(built):
    with tarfile.open(built.archive) as tar:
        assert tar.extractfile(f"{PREFIX}/README.md").read() == b"as edited"
        assert tar.getmember(f"{PREFIX}/tools/bazel").mode == 0o755
        tops = {name.split("/")[1] for name in tar.getnames()}
    assert {"MODULE.bazel", "LICENSE", "bazel", "harness"} <= tops
    assert not tops & {"tests", "deleted", "untracked"}
    assert "does not track untracked" in built.done.stderr
    assert built.litter == set()


@pytest.mark.slow
def test_the_wheel_holds_every_module_and_data_file(built):
    harness = built.clone / "harness"
    files = {str(p.relative_to(harness)) for p in harness.glob("benchplan/**/*") if p.is_file()}
    assert {name.rpartition(".")[2] for name in files} >= {"css", "j2", "js", "json", "typed"}
    with zipfile.ZipFile(built.wheel) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == files


@pytest.mark.slow
def test_times_and_permissions_change_no_byte(built, tmp_path):
    for path in built.clone.glob("harness/**/*.py"):
        os.utime(path, (1e9, 1e9))
        path.chmod(0o600)
    umask = os.umask(0o077)
    try:
        again = release(built.clone, tmp_path)
    finally:
        os.umask(umask)
    assert [path.read_bytes() for path in again] == [
        built.archive.read_bytes(),
        built.wheel.read_bytes(),
    ]


@pytest.mark.slow
def test_the_snippet_is_what_init_writes(built, benchplan, tmp_path):
    assert benchplan("init", tmp_path, "--from", built.archive).code == 0
    snippet = built.done.stdout[built.done.stdout.index("bazel_dep") :]
    assert "sha256-" in snippet
    assert (tmp_path / "MODULE.bazel").read_text().startswith(snippet)


@pytest.mark.slow
def test_the_registry_templates_fit_the_archive(built):
    source = json.loads((CHECKOUT / ".bcr/source.template.json").read_text())
    presubmit = yaml.safe_load((CHECKOUT / ".bcr/presubmit.yml").read_text())
    prefix = source["strip_prefix"].format(VERSION=__version__)
    assert source["url"].rpartition("/")[2].format(VERSION=__version__) == built.archive.name
    with tarfile.open(built.archive) as tar:
        assert tar.getmember(f"{prefix}/{presubmit['bcr_test_module']['module_path']}/MODULE.bazel")
