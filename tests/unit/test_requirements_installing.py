"""The real uv, on local wheels. tests/e2e/test_environments.py builds whole environments."""

import json
import ssl
import subprocess
import sys
import threading
import venv
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from benchplan._base.digests import file_digest
from benchplan._base.errors import InputError
from benchplan._environments import own_python, uv
from benchplan._environments.cache import cache_root
from benchplan._environments.lock import recipe_for
from benchplan._model.case import Environment
from benchplan._plan.loader import load_plan
from tests.support.environments import write_plan
from tests.support.wheels import make_wheel

pytestmark = pytest.mark.slow

FILE, LOCK = Path("requirements.txt"), Path("requirements.lock.json")
PROJECT = """\
[project]
name = "team"
version = "1"
requires-python = ">=3.10"
dependencies = ["top"]

[tool.uv]
no-index = true
find-links = ["wheels"]
"""


def publish(name, version, **more):
    return make_wheel(Path("wheels"), name, {f"{name}.py": f"V = {version!r}"}, version, **more)


@pytest.fixture(autouse=True)
def top(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A virtual environment stands for the copy of Python, which takes a second each time.
    monkeypatch.setattr(own_python, "copy_into", lambda prefix: venv.create(prefix, symlinks=True))
    publish("base", "1")
    return publish("top", "1", requires=["base"])


@pytest.fixture
def installed(tmp_path_factory):
    """Installs a file, and returns the versions of `top` and `base`."""

    def install(file=FILE, extras=()):
        prefix = tmp_path_factory.mktemp("built") / "prefix"
        own_python.copy_into(prefix)
        recipe = recipe_for(Environment("requirements", str(file), extras=extras))
        uv.install(recipe, prefix, cache_root())
        probe = [prefix / "bin/python", "-c", "import top, base; print(top.V, base.V)"]
        return subprocess.check_output(probe, text=True).split()

    return install


def test_a_folder_of_wheels_a_single_wheel_and_constraints(top, installed):
    publish("base", "2")
    FILE.write_text("--no-index\n--find-links wheels\ntop")
    assert installed() == ["1", "2"]
    Path("limits.txt").write_text("base<2")
    FILE.write_text(f"--no-index\n-f wheels\n-c limits.txt\n./{top}")
    assert installed() == ["1", "1"]


def test_an_extra_index_is_searched_as_pip_would_and_so_is_pips_own(installed, monkeypatch):
    for index, version in {"main": "1", "extra": "2"}.items():
        for wheel in (publish("base", version), *Path("wheels").glob("top-*")):
            page = Path(index, wheel.name.partition("-")[0], "index.html")
            page.parent.mkdir(parents=True)
            page.write_text(f'<a href="{wheel.absolute().as_uri()}">{wheel.name}</a>')
    monkeypatch.setenv("PIP_INDEX_URL", Path("main").absolute().as_uri())
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    FILE.write_text("top")
    assert installed() == ["1", "1"]
    FILE.write_text(f"--extra-index-url {Path('extra').absolute().as_uri()}\ntop")
    assert installed() == ["1", "2"]


def test_pre_is_heeded_also_among_other_options_on_its_line(installed, benchplan):
    publish("base", "2rc1")
    FILE.write_text("--no-index -f wheels\ntop")
    assert installed() == ["1", "1"]
    FILE.write_text("--no-index --pre --prefer-binary -f wheels\ntop")
    assert installed() == ["1", "2rc1"]
    write_plan("true", requirements=str(FILE))
    assert benchplan("lock", "plan.yml").code == 0
    assert installed() == ["1", "2rc1"]


def test_a_trusted_host_needs_no_valid_certificate(installed, monkeypatch):
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(["openssl", "req", "-x509", *key, "-subj", "/CN=x"], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        FILE.write_text(f"--no-index\n-f https://{host}/wheels/\ntop")
        with pytest.raises(InputError):
            installed()
        FILE.write_text(f"--trusted-host {host}\n{FILE.read_text()}")
        assert installed() == ["1", "1"]
        server.shutdown()


def test_hashes_are_checked_and_needed_for_every_package(top, installed, benchplan, capfd):
    def line(wheel):
        return f"{wheel.name.partition('-')[0]}==1 --hash=sha256:{file_digest(wheel)}\n"

    head, base = "--no-index\n-f wheels\n", publish("base", "1")
    FILE.write_text(head + line(top) + line(base))
    assert installed() == ["1", "1"]
    write_plan("true", requirements=str(FILE))
    assert "needs no other lock" in benchplan("lock", "plan.yml").out and not LOCK.exists()
    wrong = line(top).replace("top", "base")
    for text, said in [(line(top) + wrong, "Hash mismatch"), (line(top), "no trusted hash")]:
        FILE.write_text(head + text)
        with pytest.raises(InputError, match="uv could not install"):
            installed()
        assert said in capfd.readouterr().err


def test_our_lock_holds_the_versions_and_hashes(top, installed, benchplan, monkeypatch, capfd):
    FILE.write_text(f"top @ {top}\n")
    monkeypatch.setenv("PIP_FIND_LINKS", str(Path("wheels").absolute()))
    monkeypatch.setenv("UV_OFFLINE", "1")
    write_plan("true", requirements=str(FILE))
    assert benchplan("lock", "plan.yml").out == f"Wrote {LOCK}\n"
    assert str(Path.cwd()) not in LOCK.read_text()
    publish("base", "2")
    assert installed() == ["1", "1"]

    lock = json.loads(LOCK.read_text())
    (entry,) = lock["environments"].values()
    assert all(pin["hashes"] for pin in entry["pip"])
    entry["pip"][0]["hashes"] = ["0" * 64]
    LOCK.write_text(json.dumps(lock))
    with pytest.raises(InputError):
        installed()
    assert "Hash mismatch" in capfd.readouterr().err

    monkeypatch.setattr(own_python, "minor_version", lambda: "3.99")
    held = f"holds a runner with Python 3.{sys.version_info.minor} on"
    assert held in benchplan("check", "plan.yml").err


def test_a_pylock(top, installed):
    packages = [
        f'[[packages]]\nname = "{wheel.name.partition("-")[0]}"\nversion = "1"\n'
        f'wheels = [{{path = "{wheel}", hashes = {{sha256 = "{file_digest(wheel)}"}}}}]\n'
        for wheel in (top, publish("base", "1"))
    ]
    head = 'lock-version = "1.0"\ncreated-by = "test"\n'
    Path("pylock.toml").write_text(head + "".join(packages), "utf-8-sig", newline="\r\n")
    assert installed("pylock.toml") == ["1", "1"]


def test_a_uv_project_is_locked_and_a_stale_lock_is_refused(installed, benchplan):
    Path("pyproject.toml").write_text(PROJECT)
    write_plan("true", requirements="pyproject.toml")
    assert benchplan("lock", "plan.yml").code == 0
    publish("base", "2")
    assert installed("pyproject.toml") == ["1", "1"]
    Path("pyproject.toml").write_text(PROJECT.replace('["top"]', '["top", "base>1"]'))
    with pytest.raises(InputError):
        installed("pyproject.toml")
    assert benchplan("lock", "plan.yml").code == 0
    assert installed("pyproject.toml") == ["1", "2"]


def test_a_uv_project_chooses_a_build_by_its_extra(installed, benchplan):
    publish("base", "2")
    extras = '[project.optional-dependencies]\ncpu = ["base==1"]\ncu128 = ["base==2"]\n'
    conflict = 'conflicts = [[{extra = "cpu"}, {extra = "cu128"}]]\n'
    Path("pyproject.toml").write_text(PROJECT + conflict + extras)
    write_plan("true", requirements="pyproject.toml", extras="cu128")
    assert benchplan("lock", "plan.yml").code == 0
    (case,) = load_plan(Path("plan.yml"), Path()).cases
    assert installed("pyproject.toml", case.environment.extras) == ["1", "2"]
    assert installed("pyproject.toml", ("cpu",)) == ["1", "1"]
    assert (
        recipe_for(case.environment).key()
        != recipe_for(Environment("requirements", "pyproject.toml")).key()
    )
    with pytest.raises(InputError):
        installed("pyproject.toml", ("cu218",))
