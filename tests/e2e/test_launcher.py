"""tools/bazel on a machine that has never run it."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from benchplan._environments.layout import DIGEST
from tests.support.bazel import (
    QUICK_BAZELRC,
    ROOT,
    SYSTEM_PYTHON,
    Workspace,
    copy_checkout,
    wait_for,
)

LAUNCHER = ROOT / "tools/bazel"


def test_under_bazelisk_it_hands_over(tmp_path):
    env = {"PATH": os.defpath, "BAZEL_REAL": shutil.which("printf"), "HOME": str(tmp_path)}
    assert subprocess.check_output([LAUNCHER, "<%s>", "a b", ""], env=env) == b"<a b><>"
    assert list(tmp_path.iterdir()) == []


def test_without_python_it_says_how_to_get_it(tmp_path):
    for name in ("bash", "readlink", "cksum", "cut", "mkdir", "flock", "rm"):
        (tmp_path / name).symlink_to(shutil.which(name))
    env = {"PATH": str(tmp_path), "HOME": str(tmp_path)}
    done = subprocess.run([LAUNCHER, "version"], env=env, capture_output=True, text=True)
    assert done.returncode == 2
    assert "Python 3.10 or later is needed" in done.stderr


def test_an_ordinary_user_with_an_empty_cache_after_an_interrupted_and_a_racing_start(tmp_path):
    # Not tmp_path, which only its owner may enter.
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        source = copy_checkout(home / "a checkout")
        user = {}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            subprocess.run(["chown", "-R", f"{nobody.pw_uid}:{nobody.pw_gid}", home], check=True)
        network = {k: v for k, v in os.environ.items() if "CERT" in k or "PROXY" in k.upper()}
        env = {"HOME": name, "XDG_CACHE_HOME": f"{name}/cache", "LANG": "C.UTF-8", **network}
        env["_BENCHPLAN_BAZELRC"] = str(source / QUICK_BAZELRC)
        env["PATH"] = "/usr/bin:/bin"
        workspace = Workspace(
            source / "examples/minimal", source, env=env, start_new_session=True, **user
        )
        try:
            interrupted = workspace.start("version")
            wait_for(lambda: list(home.glob("cache/benchplan/tools/bazel-*/lib")), 600)
            os.killpg(interrupted.pid, signal.SIGKILL)
            interrupted.communicate()

            for racer in [workspace.start("--version") for _ in range(2)]:
                assert "bazel 7.7.1" in racer.communicate()[0]
            outcome = workspace.test()
            assert set(outcome.status.values()) == {"PASSED"}
            assert "private environment" not in workspace.printed("smoke/hello/cpu")
            assert "hello" in workspace.bazel("run", "//ci:smoke/hello/cpu").stdout
            assert not (home / ".cache/bazel").exists()

            # Another user's cache has the very same archive.
            (digest,) = home.glob(f"cache/benchplan/archives/*/{DIGEST}")
            bootstrap = [SYSTEM_PYTHON, "-BE", "-m", "benchplan._environments.bootstrap"]
            requirements = ROOT / "bazel/private/runtime/requirements.txt"
            subprocess.run([*bootstrap, requirements, tmp_path], cwd=ROOT / "harness", check=True)
            assert digest.read_text() == (tmp_path / DIGEST).read_text()
        finally:
            workspace.close()
