"""Builds the release archive and the Python wheel, whose bytes depend on tracked files alone."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from benchplan._base.archives import add_member, reproducible_tar
from benchplan._base.errors import InputError, guarded
from benchplan._base.scratch import scratch_folder
from benchplan._init import editing
from benchplan._init.source import MODULE, local_archive

CHECKOUT = Path(__file__).resolve().parents[1]
_LEFT_OUT = (".ci/", ".github/", "tests/")
_EPOCH = 315532800  # 1980, the earliest time that ZIP can store.


def release(checkout: Path, out: Path) -> tuple[Path, Path]:
    """Returns the archive, and the wheel built from it outside the checkout."""
    version = editing.read(checkout / "MODULE.bazel").find("module")[0].keywords["version"]
    prefix = f"{MODULE}-{version}"
    names = [name for name in _git_files(checkout) if os.path.lexists(checkout / name)]
    for name in _git_files(checkout, "--others", "--exclude-standard"):
        print(f"warning: git does not track {name}, so it is left out", file=sys.stderr)
    with scratch_folder() as scratch:
        archive = scratch / f"{prefix}.tar.gz"
        with reproducible_tar(archive) as tar:
            for name in names:
                _add(tar, f"{prefix}/{name}", checkout / name)
        shutil.unpack_archive(archive, scratch, filter="data")
        wheel = _build_wheel(scratch / prefix, scratch / "wheel")
        out.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(archive, out)), Path(shutil.copy(wheel, out))


def _git_files(checkout: Path, *flags: str) -> list[str]:
    done = subprocess.run(["git", "-C", checkout, "ls-files", "-z", *flags], capture_output=True)
    if done.returncode or not (flags or done.stdout):
        message = f"git lists no files here; release from a clone\n{os.fsdecode(done.stderr)}"
        raise InputError.at(checkout, None, message.strip())
    names = set(os.fsdecode(done.stdout).split("\0"))
    return sorted(name for name in names if name and not name.startswith(_LEFT_OUT))


def _add(tar: tarfile.TarFile, name: str, source: Path) -> None:
    info = tarfile.TarInfo(name)
    info.mtime = _EPOCH
    if source.is_symlink():
        info.type, info.linkname = tarfile.SYMTYPE, os.readlink(source)
        tar.addfile(info)
    else:
        info.mode = 0o755 if source.stat().st_mode & 0o100 else 0o644
        add_member(tar, info, source)


def _build_wheel(sources: Path, out: Path) -> Path:
    done = subprocess.run(
        [sys.executable, "-I", "-m", "build", "--wheel", "--no-isolation", "-o", out, sources],
        env={**os.environ, "SOURCE_DATE_EPOCH": str(_EPOCH)},
        umask=0o022,
        capture_output=True,
        errors="replace",
    )
    if done.returncode:
        raise InputError(f"{done.stdout}{done.stderr}The wheel could not be built; see above.")
    return next(out.glob("*.whl"))


def _release_and_print(out: Path) -> int:
    archive, wheel = release(CHECKOUT, out)
    source = local_archive(archive)
    print(f"# Wrote {archive} and {wheel}.")
    print("# For MODULE.bazel; once the archive is published, put its URL in `urls`.")
    print(editing.call("bazel_dep", name=MODULE, dev_dependency=True), end="")
    print(editing.call(source.override, module_name=MODULE, **source.attributes), end="")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/release", description=__doc__)
    parser.add_argument(
        "out",
        nargs="?",
        type=Path,
        default=CHECKOUT / "dist",
        metavar="OUT_DIR",
        help="default: dist/",
    )
    args = parser.parse_args()
    return guarded(lambda: _release_and_print(args.out))


if __name__ == "__main__":
    raise SystemExit(main())
