import tarfile
import time
import zipfile

import pytest
from installer.sources import WheelFile

from benchplan._base.errors import InputError
from benchplan._wheels.package import select, write_package
from tests.support.wheels import make_tar, make_wheel

WHEEL = "demo-1.0-py3-none-any.whl"
ANY_VERSION = "demo-{version}-py3-none-any.whl"


def test_wheels_and_packages_are_the_same_on_another_day_and_in_another_order(
    tmp_path, monkeypatch
):
    files = {"demo/a.py": "a = 1", "demo/b.py": "b = 2"}
    packages = []
    for step, now in ((1, 1.6e9), (-1, 1.7e9)):
        monkeypatch.setattr(time, "time", lambda now=now: now)
        folder = tmp_path / str(now)
        wheels = [make_wheel(folder, name, dict([*files.items()][::step])) for name in "ab"]
        write_package(wheels[::step], folder / "pkg.tar.gz")
        packages.append([path.read_bytes() for path in (*wheels, folder / "pkg.tar.gz")])
    assert packages[0] == packages[1]


def test_a_wheel_has_a_true_record_and_marks_only_programs_executable(tmp_path):
    files = {"demo/a.py": "", "demo/tool": "#!/bin/sh", "demo/lib.so": b"\x7fELF"}
    with zipfile.ZipFile(make_wheel(tmp_path, "demo", files)) as archive:
        WheelFile(archive).validate_record()
        modes = [archive.getinfo(name).external_attr >> 16 & 0o777 for name in files]
    assert modes == [0o644, 0o755, 0o755]


@pytest.mark.parametrize(
    ("attributes", "named"),
    [
        ({"name": "two words"}, "two words"),
        ({"version": "latest"}, "latest"),
        ({"requires": ["numpy>>2"]}, "numpy>>2"),
        ({"python_requires": "3.10"}, "3.10"),
        ({"console_scripts": {"demo": "demo.main"}}, "demo.main"),
        ({"console_scripts": {"../demo": "demo:main"}}, "../demo"),
        ({"files": {"../a.py": ""}}, "../a.py"),
    ],
)
def test_a_bad_attribute_is_named_with_its_target(tmp_path, attributes, named):
    with pytest.raises(InputError, match=r"^//demo:wheel: ") as caught:
        make_wheel(tmp_path, **{"name": "demo", **attributes})
    assert named in str(caught.value)


def test_only_the_named_wheels_are_taken_and_in_the_plans_order(tmp_path):
    members = {"./dist/a-1-x.whl": b"a", "b-1-x.whl": b"b", "c-1-x.whl": b"c", "README": b""}
    package = make_tar(tmp_path / "pkg.tar.gz", members)
    chosen = select([package], ["b-{version}-x.whl", "a-1-x.whl"], "", tmp_path / "out")
    assert [path.read_bytes() for path in chosen] == [b"b", b"a"]
    assert sorted((tmp_path / "out").iterdir()) == sorted(chosen)


def test_a_missing_wheel_is_named_beside_those_present(tmp_path):
    package = make_tar(tmp_path / "pkg.tar.gz", {WHEEL: b""})
    with pytest.raises(
        InputError, match=rf"demo-2.0-.* is not in pkg.tar.gz, which holds: {WHEEL}"
    ):
        select([package], [ANY_VERSION], "2.0", tmp_path / "out")
    with pytest.raises(InputError, match="no package was given"):
        select([], [ANY_VERSION], "", tmp_path / "out")


def test_two_versions_need_a_choice(tmp_path):
    wheels = [make_wheel(tmp_path, "demo", version=version) for version in ("1.0", "1.0+cu12")]
    with pytest.raises(InputError, match=r"could be .* or .*; pass `version`"):
        select(wheels, [ANY_VERSION], "", tmp_path / "out")
    assert select(wheels, [ANY_VERSION], "1.0+cu12", tmp_path / "out")[0].name == wheels[1].name


def test_one_name_may_come_twice_only_with_the_same_bytes(tmp_path):
    same = make_tar(tmp_path / "same.tar", {f"a/{WHEEL}": b"1", f"b/{WHEEL}": b"1"})
    other = make_tar(tmp_path / "other.tar", {WHEEL: b"2"})
    assert select([same], [WHEEL], "", tmp_path / "out")[0].read_bytes() == b"1"
    with pytest.raises(InputError, match="two different wheels"):
        select([same, other], [WHEEL], "", tmp_path / "out")
    write_package([same, other, same], tmp_path / "all.tar.gz")
    with tarfile.open(tmp_path / "all.tar.gz") as tar:
        assert tar.getnames() == [f"2/{WHEEL}", WHEEL]


@pytest.mark.parametrize(
    "member",
    [
        {"../outside.whl": b""},
        {"a/../../outside": b""},
        {"..\\outside.whl": b""},
        {"/outside.whl": b""},
        {"link": (tarfile.SYMTYPE, "../outside")},
        {"a/link": (tarfile.SYMTYPE, "/outside")},
        {"a/link": (tarfile.LNKTYPE, "../outside")},
    ],
)
def test_a_tar_member_that_would_leave_its_folder_is_refused(tmp_path, member):
    package = make_tar(tmp_path / "pkg.tar.gz", {**member, WHEEL: b""})
    with pytest.raises(InputError, match=r"pkg\.tar\.gz: .* outside its folder"):
        select([package], [WHEEL], "", tmp_path / "a/out")
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == [package]


@pytest.mark.parametrize("link", [(tarfile.SYMTYPE, "../store/1"), (tarfile.LNKTYPE, "store/1")])
def test_a_link_within_the_package_is_followed(tmp_path, link):
    package = make_tar(tmp_path / "pkg.tar.gz", {"store/1": b"wheel", f"dist/{WHEEL}": link})
    assert select([package], [WHEEL], "", tmp_path / "out")[0].read_bytes() == b"wheel"


def test_a_folder_is_no_package(tmp_path):
    with pytest.raises(InputError, match=f"{tmp_path}: it is a folder; name the wheel"):
        select([tmp_path], [WHEEL], "", tmp_path / "out")


@pytest.mark.parametrize("target", ["absent", WHEEL])
def test_a_link_to_nothing_or_to_itself_is_refused(tmp_path, target):
    package = make_tar(tmp_path / "pkg.tar", {WHEEL: (tarfile.SYMTYPE, target)})
    with pytest.raises(InputError, match="leads nowhere"):
        select([package], [WHEEL], "", tmp_path / "out")


@pytest.mark.parametrize("name", ["pkg.tar.gz", "pkg.tar"])
def test_a_package_cut_anywhere_gives_a_message_or_the_whole_wheel(tmp_path, name):
    content = bytes(range(256)) * 12
    whole = make_tar(tmp_path / name, {WHEEL: content}).read_bytes()
    refused = 0
    for size in range(0, len(whole), len(whole) // 60):
        (tmp_path / name).write_bytes(whole[:size])
        try:
            (wheel,) = select([tmp_path / name], [WHEEL], "", tmp_path / "out")
        except InputError as error:
            assert name in str(error)
            refused += 1
        else:
            assert wheel.read_bytes() == content
    assert refused > 15
