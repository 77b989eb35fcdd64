"""A `py_binary` of another commit, laid out as rules_python 2 does it."""

from pathlib import Path

import pytest

from benchplan._bazel.bundles import Built, unpack_bundles, write_bundle

LINK = "_main/bench.venv/bin/python3"


def runfiles_tree(folder, library):
    files = {"toolchain/bin/python3": "program", "toolchain/lib/os.py": library, "_main/bench": "x"}
    tree = folder / "bench.runfiles"
    for name, text in files.items():
        for root in (folder / "real", tree):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "real" / name).write_text(text)
        (tree / name).symlink_to(folder / "real" / name)
    (tree / LINK).parent.mkdir(parents=True)
    (tree / LINK).symlink_to("../../../toolchain/bin/python3")
    return tree


@pytest.mark.parametrize(("library", "shared"), [("ours", True), ("older", False)])
def test_its_python_lies_in_its_own_toolchain_which_is_ours_only_if_equal(
    tmp_path, library, shared
):
    ours = runfiles_tree(tmp_path / "new", "ours")
    theirs = runfiles_tree(tmp_path / "old", library)
    write_bundle(tmp_path / "bundle.tar", Built(theirs, ["_main", "toolchain"], [], "_main/bench"))
    unpack_bundles({"//:bench": tmp_path / "bundle.tar"}, tmp_path / "control", ours / "_main")

    # Python finds its standard library from where its program really is.
    python = Path(tmp_path, "control", LINK).resolve()
    assert (python.parents[1] / "lib/os.py").read_text() == library
    assert (python == (ours / LINK).resolve()) == shared
