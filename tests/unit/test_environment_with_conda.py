"""Real conda packages, through the ordinary cache."""

import bz2
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchplan._environments import cache, conda
from benchplan._environments.build import archived
from benchplan._environments.layout import DIGEST
from benchplan._environments.recipe import Recipe
from tests.support.bazel import provision
from tests.support.environments import write_plan
from tests.support.wheels import make_tar, make_wheel

pytestmark = pytest.mark.slow

# libxml2 has a program, and a script in activate.d.
CONDA_FILE = """\
dependencies:
  - python=3.10
  - libxml2
  - pip: [tabulate==0.9.0]
variables: {GREETING: hello there}
"""
LOCK = Path("env.lock.json")


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locked")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        Path("env.yml").write_text(CONDA_FILE)
        write_plan("", conda_env="env.yml")
        subprocess.run([sys.executable, "-m", "benchplan", "lock", "plan.yml"], check=True)
    return folder


@pytest.fixture(autouse=True)
def workspace(locked, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(locked, tmp_path / "workspace"))


def test_the_lock_has_hashes_and_no_address():
    entry = json.loads(LOCK.read_text())["environments"]["default"]
    assert [pin["name"] for pin in entry["pip"]] == ["tabulate"]
    assert {len(pin["sha256"]) for pin in entry["conda"] + entry["pip"]} == {64}
    assert "/" not in LOCK.read_text()


def test_programs_variables_pip_packages_and_wheels_work_together(benchplan, tmp_path):
    code = "import ssl, sys, tabulate\ndef main(): print(sys.version[:4], tabulate.__version__)"
    files = {"demo.py": code, "demo-1.0.data/data/lib/demo.txt": ""}
    scripts = {"demo": "demo:main"}
    wheel = make_wheel(tmp_path, "demo", files, requires=["tabulate"], console_scripts=scripts)
    script = """
        demo
        echo "$GREETING"
        echo '<a>xml</a>' | xmllint --xpath 'string(a)' -
        echo cell | tabulate --format plain
        case "$XML_CATALOG_FILES" in *"$CONDA_PREFIX"*) echo activated; esac
        cd "$(python -c 'import sys; print(sys.prefix)')"
        ls lib/demo.txt lib/libz.so.1
    """
    arguments = write_plan(script, conda_env="env.yml", wheels=[wheel.name])
    result = benchplan(*arguments, "--package", wheel)
    assert result.code == 0, result.out + result.err
    assert {"3.10 0.9.0", "hello there", "xml", "cell", "activated"} <= {*result.out.splitlines()}


def test_without_wheels_python_is_the_environments_own(benchplan):
    probe = "import os, sys, sysconfig; print(sys.prefix == os.environ['CONDA_PREFIX'] == "
    probe += "sysconfig.get_config_var('INCLUDEDIR').rpartition('/')[0])"
    result = benchplan(*write_plan(f'python -c "{probe}"', conda_env="env.yml"))
    assert "True" in result.out.splitlines(), result.out + result.err


@pytest.mark.parametrize(("kind", "message"), [("conda", "locked hash"), ("pip", "HASHES")])
def test_a_tampered_hash_is_refused(benchplan, kind, message):
    lock = json.loads(LOCK.read_text())
    lock["environments"]["default"][kind][0]["sha256"] = "0" * 64
    LOCK.write_text(json.dumps(lock))
    result = benchplan(*write_plan("true", conda_env="env.yml"))
    assert result.code == 2 and message in result.err


def test_a_conda_program_builds_the_same_bytes_and_leaves_the_home_alone(tmp_path, monkeypatch):
    """tests/e2e/test_launcher.py compares two builds that have Python and pip packages."""
    program = provision("conda_prefix", "micromamba", "micromamba") / "bin/micromamba"
    downloads = cache.cache_root() / cache.DOWNLOADS
    home = tmp_path / "home"
    (home / ".conda").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    # An ordinary prefix is registered, which shows that this is the file to watch.
    ordinary = tmp_path / "ordinary"
    subprocess.run([program, "create", "--yes", "--offline", "--prefix", ordinary], check=True)
    registry = home / ".conda/environments.txt"
    assert registry.read_text().split() == [str(ordinary)]

    recipe = Recipe(channels=["conda-forge"], conda=["libxml2"])
    digests = []
    monkeypatch.delenv("CONDA_EXE", raising=False)
    monkeypatch.setenv("PATH", os.defpath)
    for name, tool in {"by rattler": "", "by micromamba": str(program)}.items():
        monkeypatch.setenv("MAMBA_EXE", tool)
        root = tmp_path / name
        root.mkdir()
        for shared in (downloads, downloads.with_suffix(".lock"), downloads.parent / "installers"):
            (root / shared.name).symlink_to(shared)
        monkeypatch.setenv("BENCHPLAN_CACHE", str(root))
        built = archived(recipe, root.name, tmp_path)
        assert built.is_relative_to(root)
        digests.append((built / DIGEST).read_text())
    assert digests[0] == digests[1]
    assert list(downloads.rglob("libxml2-*.conda"))  # Only micromamba keeps the packed files.
    assert registry.read_text().split() == [str(ordinary)]


@pytest.mark.parametrize(
    "setting",
    [
        "channel_alias: {}",
        "custom_channels: {{conda-forge: '{}'}}",
        "mirrored_channels: {{conda-forge: ['{}/conda-forge']}}",
    ],
)
def test_without_a_conda_program_the_users_mirror_is_still_used(setting, tmp_path, monkeypatch):
    folder = tmp_path / "mirror/conda-forge/noarch"
    folder.mkdir(parents=True)
    name = "only-in-this-mirror"
    record = {"name": name, "version": "1", "build": "0", "build_number": 0, "depends": []}
    package = folder / f"{name}-1-0.tar.bz2"
    members = {"info/index.json": json.dumps(record).encode(), "info/files": b"ours", "ours": b""}
    package.write_bytes(bz2.compress(make_tar(tmp_path / "package.tar", members).read_bytes()))
    (folder / "repodata.json").write_text(json.dumps({"packages": {package.name: record}}))
    (tmp_path / "condarc").write_text(setting.format((tmp_path / "mirror").as_uri()))
    monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
    for variable in ("PATH", "MAMBA_EXE", "CONDA_EXE"):
        monkeypatch.setenv(variable, "/nowhere")
    conda.create(tmp_path / "prefix", ["conda-forge"], [name], cache.cache_root())
    assert (tmp_path / "prefix/ours").exists()
