import os
import pwd
from pathlib import Path

import pytest

from benchplan._base.locks import exclusive
from benchplan._environments.cache import cache_root
from benchplan._environments.store import acquire
from tests.support.environments import acquired, make_archive, start_acquiring

SIZE = 1000


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHPLAN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def archives(tmp_path):
    return [make_archive(tmp_path / name, {"data": name.encode() * SIZE}) for name in "abc"]


@pytest.mark.slow
def test_prune_removes_first_what_was_used_longest_ago(benchplan, archives, tmp_path):
    prefixes = [acquired(folder, tmp_path)[0] for folder in [*archives, archives[0]]][:3]
    assert benchplan("prune", "--keep-gb", 2.5 * SIZE / 1e9).code == 0
    assert [prefix.exists() for prefix in prefixes] == [True, False, True]


def test_prune_spares_what_is_in_use_until_its_user_dies(benchplan, archives, tmp_path):
    user = start_acquiring(archives[0], tmp_path, after="sys.stdin.read()")
    prefix = Path(user.stdout.readline().strip())
    benchplan("prune")
    assert (prefix / "data").exists()
    user.kill()
    user.communicate()
    benchplan("prune")
    assert not prefix.exists()


def test_prune_spares_what_is_being_unpacked_and_clears_it_after_a_kill(
    benchplan, archives, tmp_path
):
    before = "archive._write = lambda *args: (print(args[2], flush=True), sys.stdin.read())"
    filler = start_acquiring(archives[0], tmp_path, before)
    prefix = Path(filler.stdout.readline().strip()).parent
    benchplan("prune")
    assert prefix.exists()
    filler.kill()
    filler.communicate()
    benchplan("prune", "--keep-gb", 100)
    assert not prefix.exists()


def test_the_bound_evicts_only_what_is_idle(archives, tmp_path, monkeypatch):
    in_use, idle = acquire(archives[0], tmp_path), acquired(archives[1], tmp_path)[0]
    monkeypatch.setenv("BENCHPLAN_CACHE_GB", "0")
    newest = acquire(archives[2], tmp_path)
    assert [prefix.exists() for prefix in (in_use, idle, newest)] == [True, False, True]


@pytest.mark.parametrize(
    ("name", "lock"),
    [
        ("downloads", "downloads.lock"),
        ("solving", "solving.lock"),
        ("controls/0a/checkout", "controls/0a/lock"),
    ],
)
def test_prune_removes_downloads_and_controls_once_idle(benchplan, cache, tmp_path, name, lock):
    for folder in (cache / name, cache / "tools", tmp_path / "outside"):
        folder.mkdir(parents=True)
        (folder / "file").write_bytes(bytes(SIZE))
    (cache / name / "bazel-out").symlink_to(tmp_path / "outside")
    with exclusive(cache / lock):
        benchplan("prune")
    benchplan("prune", "--keep-gb", 1)
    assert (cache / name / "file").exists()
    benchplan("prune")
    assert sorted(tmp_path.rglob("file")) == [cache / "tools/file", tmp_path / "outside/file"]


def test_prune_of_no_cache_makes_none(benchplan, cache):
    assert benchplan("prune").out == f"{cache}: freed 0.00 GB, kept 0.00 GB\n"
    assert not cache.exists()


@pytest.mark.parametrize("size", ["-1", "nan", "much"])
def test_prune_refuses_what_is_no_size(benchplan, size):
    result = benchplan("prune", f"--keep-gb={size}")
    assert result.code == 2 and "--keep-gb" in result.err


def test_where_the_cache_is(monkeypatch, cache):
    monkeypatch.setenv("XDG_CACHE_HOME", "/xdg")
    monkeypatch.setenv("HOME", "/home/a")
    monkeypatch.delenv("TEST_TMPDIR", raising=False)
    assert cache_root() == cache
    monkeypatch.delenv("BENCHPLAN_CACHE")
    assert cache_root() == Path("/xdg/benchplan")
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert cache_root() == Path("/home/a/.cache/benchplan")
    monkeypatch.setenv("TEST_TMPDIR", "/home/a")
    assert cache_root() == Path(pwd.getpwuid(os.getuid()).pw_dir, ".cache/benchplan")
