import os
import shutil
import signal
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import benchplan
from benchplan._base.digests import file_digest
from benchplan._base.errors import InputError
from benchplan._environments import archive, build, store
from benchplan._environments.archive import pack, unpack
from benchplan._environments.build import padded_prefix
from benchplan._environments.layout import ARCHIVE, DIGEST, PREFIX_LENGTH
from tests.support.environments import (
    acquired,
    make_archive,
    start_acquiring,
    with_mount,
    without_root,
)
from tests.support.wheels import make_tar

pytestmark = pytest.mark.slow

FILES = {"bin/tool": b"#!/bin/sh\necho '<prefix>'\n", "lib/a": b"one", "lib/big": bytes(300_000)}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    root = tmp_path / "the caché"
    root.mkdir()
    monkeypatch.setenv("BENCHPLAN_CACHE", str(root))
    return root


@pytest.fixture
def folder(tmp_path, cache):
    return make_archive(tmp_path / "archive", FILES)


@pytest.fixture
def scratch(tmp_path):
    return tmp_path / "scratch"


def assert_whole(prefix):
    found = {str(p.relative_to(prefix)): p.read_bytes() for p in prefix.rglob("*") if p.is_file()}
    assert found == {k: v.replace(b"<prefix>", os.fsencode(prefix)) for k, v in FILES.items()}
    assert subprocess.check_output([prefix / "bin/tool"]) == os.fsencode(f"{prefix}\n")


def test_text_and_binaries_are_relocated(tmp_path, cache, scratch):
    files = {"etc/text": b"a=<prefix>/x:<prefix>\n", "lib/so": b"\0<prefix>/a:<prefix>/b\0tail"}
    prefix = store.acquire(make_archive(tmp_path / "archive", files), scratch)
    path = os.fsencode(prefix)
    assert prefix.is_relative_to(cache)
    assert (prefix / "etc/text").read_bytes() == b"a=%s/x:%s\n" % (path, path)
    string = (b"%s/a:%s/b" % (path, path)).ljust(2 * PREFIX_LENGTH + 5, b"\0")
    assert (prefix / "lib/so").read_bytes() == b"\0" + string + b"\0tail"


@pytest.mark.parametrize(
    "head",
    [
        b"#!<prefix>/bin/python3.12\n",
        b"#!/usr/bin/env python3.12\n",
        b"#!/bin/sh\n'''exec' \"<prefix>/bin/python\" \"$0\" \"$@\"\n' '''\n",
        b"#!/bin/sh\n'''exec' <prefix>/bin/python \"$0\" \"$@\" #'''\n",
    ],
)
def test_python_scripts_run_on_the_python_that_sees_the_wheels(tmp_path, cache, scratch, head):
    prefix = store.acquire(make_archive(tmp_path / "a", {"bin/tool": head + b"pass\n"}), scratch)
    assert (prefix / "bin/tool").read_bytes() == b"#!/usr/bin/env python\npass\n"


def test_links_into_the_prefix_follow_it_and_others_stay(tmp_path):
    with padded_prefix(tmp_path / "work") as built:
        (built / "lib").mkdir(parents=True)
        for name, target in {"in": built / "x", "top": built, "out": "/etc/OpenCL"}.items():
            (built / "lib" / name).symlink_to(target)
        pack(built, tmp_path / ARCHIVE)
    unpack(tmp_path / ARCHIVE, tmp_path / "new")
    links = {link.name: os.readlink(link) for link in tmp_path.glob("new/lib/*")}
    assert links == {"in": "../x", "top": "..", "out": "/etc/OpenCL"}


def test_an_archive_keeps_no_trace_of_where_it_was_built(tmp_path):
    def build(name):
        files = {
            **FILES,
            "conda-meta/history": name.encode(),
            "lib/a.dist-info/RECORD": b"../../bin/tool,sha256=%s,1\n" % name.encode(),
            "lib/commented.py": b"# <prefix>",
            "lib/__pycache__/commented.cpython-312.pyc": b"hash of " + name.encode(),
        }
        return (make_archive(tmp_path / name, files) / ARCHIVE).read_bytes()

    assert build("one") == build("with space") == build("long" * 60)


@pytest.mark.parametrize(
    "members",
    [
        {"../outside": b""},
        {"/outside": b""},
        {"link": (tarfile.SYMTYPE, ".."), "link/outside": b""},
        {"outside": (tarfile.SYMTYPE, "../outside"), "./outside": b""},
    ],
)
def test_a_member_that_would_leave_the_prefix_is_refused(tmp_path, members):
    with pytest.raises(InputError, match="outside its folder"):
        unpack(make_tar(tmp_path / ARCHIVE, members), tmp_path / "prefix")
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize(
    "hook",
    ["archive._write", "os.replace", "store.cache.prune"],
    ids=["among the files", "before the marker", "after the marker"],
)
def test_the_run_after_a_kill_is_right(folder, cache, scratch, hook):
    before = f"{hook} = lambda *_: os.kill(os.getpid(), 9)"
    killed = start_acquiring(folder, scratch, before)
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL
    prefix = store.acquire(folder, scratch)
    assert prefix.is_relative_to(cache)
    assert_whole(prefix)


def test_racing_on_a_cold_cache_unpacks_once(folder, cache, scratch):
    before = """
import time
real = archive.unpack
def slowly(*args):
    print("unpacking", file=sys.stderr); time.sleep(0.1); real(*args)
archive.unpack = slowly
print(flush=True); sys.stdin.read()
"""
    racers = [start_acquiring(folder, scratch, before) for _ in range(8)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
        racer.stdin = None
    outs, errs = zip(*(racer.communicate() for racer in racers), strict=True)
    assert len(set(outs)) == 1 and "".join(errs) == "unpacking\n"
    assert_whole(Path(outs[0].strip()))


def overwrite(path):
    path.chmod(0o644)
    path.write_bytes(b"two")
    path.chmod(0o444)


DAMAGE = {
    "changed file": lambda prefix: overwrite(prefix / "lib/a"),
    "deleted file": lambda prefix: (prefix / "lib/a").unlink(),
    "added file": lambda prefix: (prefix / "lib/new").touch(),
    "changed mode": lambda prefix: (prefix / "bin/tool").chmod(0o444),
    "deleted folder": shutil.rmtree,
    "a file for the folder": lambda prefix: (shutil.rmtree(prefix), prefix.touch()),
    "garbage marker": lambda prefix: prefix.with_suffix(".ready").write_bytes(b"\xff{"),
    "marker of another type": lambda prefix: prefix.with_suffix(".ready").write_text("[1]"),
    "deleted locks": lambda prefix: [prefix.with_suffix(s).unlink() for s in (".use", ".fill")],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_copy_is_replaced(folder, scratch, damage):
    prefix, _ = acquired(folder, scratch)
    DAMAGE[damage](prefix)
    assert store.acquire(folder, scratch) == prefix
    assert_whole(prefix)


def test_a_moved_cache_is_relocated_again(folder, cache, scratch, tmp_path, monkeypatch):
    acquired(folder, scratch)
    monkeypatch.setenv("BENCHPLAN_CACHE", str(cache.rename(tmp_path / "moved")))
    assert_whole(store.acquire(folder, scratch))


def test_a_folder_that_a_workload_closed_is_replaced_without_root(folder, scratch):
    prefix, _ = acquired(folder, scratch, after="(prefix / 'lib').chmod(0)")
    assert acquired(folder, scratch, wrapper=without_root()) == (prefix, "")
    assert_whole(prefix)


def test_a_changed_copy_in_use_is_left_alone_and_not_shared(folder, scratch, capsys):
    shared = store.acquire(folder, scratch)
    overwrite(shared / "lib/a")
    private = store.acquire(folder, scratch)
    assert private.is_relative_to(scratch) and "still in use" in capsys.readouterr().err
    assert_whole(private)
    assert (shared / "lib/a").read_bytes() == b"two"


@pytest.mark.parametrize("name", [ARCHIVE, DIGEST])
@pytest.mark.parametrize("share", [0, 0.2, 0.99])
def test_a_cut_off_archive_is_refused_and_leaves_no_copy(folder, cache, scratch, name, share):
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: int(len(content) * share)])
    with pytest.raises(InputError, match="cut off or damaged"):
        store.acquire(folder, scratch)
    assert not list(cache.rglob("*.ready"))


@pytest.mark.parametrize("how", ["mount", "permissions"])
@pytest.mark.parametrize("warm", [False, True])
def test_a_read_only_cache_serves_what_it_has(folder, cache, scratch, how, warm):
    wrapper = with_mount("-o", "bind,ro", cache, cache) if how == "mount" else without_root()
    if warm:
        acquired(folder, scratch)
    closed = [cache, *cache.glob("environments")] if how == "permissions" else []
    for path in closed:
        path.chmod(0o555)
    prefix, warning = acquired(folder, scratch, wrapper=wrapper)
    for path in closed:
        path.chmod(0o755)
    assert prefix.is_relative_to(cache if warm else scratch)
    assert ("BENCHPLAN_CACHE" in warning) != warm
    assert_whole(prefix)


def test_a_full_cache_gives_a_private_copy_and_is_left_clean(folder, cache, scratch):
    wrapper = with_mount("-t", "tmpfs", "-o", "size=64k", "tmpfs", cache)
    after = "assert not [p for p in store.cache.cache_root().glob('*/*') if p.is_dir()]"
    prefix, warning = acquired(folder, scratch, wrapper=wrapper, after=after)
    assert prefix.is_relative_to(scratch) and "No space left" in warning
    assert_whole(prefix)


def test_no_room_anywhere_is_an_error_that_the_next_run_survives(folder, scratch):
    before = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))"
    _, err = start_acquiring(folder, scratch, before).communicate()
    assert "InputError: the environment cannot be unpacked" in err
    assert_whole(store.acquire(folder, scratch))


def test_a_cache_path_too_long_for_binaries_gives_a_private_copy(
    folder, cache, scratch, monkeypatch
):
    monkeypatch.setenv("BENCHPLAN_CACHE", str(cache / ("x" * 240)))
    assert store.acquire(folder, scratch).is_relative_to(scratch)


def test_bazels_own_copy_is_used_only_where_no_workload_can_write(folder, cache, scratch):
    beside = store.unpack_beside(folder)
    sandbox = with_mount("-o", "bind,ro", folder, folder)
    assert acquired(folder, scratch, wrapper=sandbox)[0] == beside
    assert acquired(folder, scratch)[0].is_relative_to(cache)


def test_bazels_copies_share_files_with_each_other_but_not_with_one_that_can_be_written(
    folder, scratch, tmp_path
):
    copies = [store.unpack_beside(shutil.copytree(folder, tmp_path / name)) for name in "ab"]
    assert (copies[0] / "lib/a").samefile(copies[1] / "lib/a")
    overwrite(store.acquire(folder, scratch) / "lib/a")
    for prefix in copies:
        assert_whole(prefix)


@pytest.mark.parametrize("count", [2, 7])
def test_an_archive_travels_in_parts(folder, scratch, tmp_path, monkeypatch, count):
    whole = (folder / ARCHIVE).read_bytes()
    monkeypatch.setattr(archive, "PART_BYTES", -(-len(whole) // count))
    sent = tmp_path / "sent"
    sent.mkdir()
    assert_whole(build._export(folder, sent))
    files = sorted(sent.glob(f"{ARCHIVE}*"))
    assert (len(files), b"".join(map(Path.read_bytes, files))) == (count, whole)
    middle = files[1].rename(tmp_path / "lost")
    with pytest.raises(InputError, match="cut off or damaged"):
        store.acquire(sent, scratch)
    middle.rename(files[1])
    assert_whole(store.acquire(sent, scratch))


def test_a_changed_master_is_not_passed_on(folder, tmp_path):
    other = shutil.copytree(folder, tmp_path / "other")
    overwrite(store.unpack_beside(folder) / "lib/a")
    assert_whole(store.unpack_beside(other))


@pytest.mark.parametrize("obstacle", ["no cache", "no links"])
def test_bazels_copy_is_unpacked_where_it_cannot_be_linked(folder, cache, monkeypatch, obstacle):
    def refuse(*_):
        raise PermissionError

    if obstacle == "no cache":
        cache.rmdir()
    else:
        monkeypatch.setattr(os, "link", refuse)
    prefix = store.unpack_beside(folder)
    assert (prefix / "lib/a").stat().st_nlink == 1
    assert_whole(prefix)


def test_the_launchers_part_runs_from_a_zip_with_the_standard_library_alone(folder, tmp_path):
    package = Path(benchplan.__file__).parent
    with zipfile.ZipFile(tmp_path / "harness.zip", "w") as archive:
        for path in package.rglob("*.py"):
            archive.write(path, path.relative_to(package.parent))
    program = (
        "import sys, pathlib; sys.path.insert(0, 'harness.zip');"
        "from benchplan._environments.store import acquire;"
        "print(acquire(*map(pathlib.Path, sys.argv[1:])))"
    )
    command = [sys.executable, "-I", "-S", "-c", program, folder, "scratch"]
    prefix = Path(subprocess.check_output(command, cwd=tmp_path, text=True).strip())
    assert prefix.name == file_digest(folder / ARCHIVE)[:20]
    assert_whole(prefix)
