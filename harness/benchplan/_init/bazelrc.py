"""The flags that make runs optimized, fresh or remote. None is needed to pass."""

from __future__ import annotations

from pathlib import Path

from benchplan._init.edits import Changes, existing_text

_OPTIMIZED = """\
# Compiles C++ with optimization, so that benchmarks time what you ship.
build --compilation_mode=opt
"""
_SHARDING = """\
# Lets `bazel run` take a sharded case; it then runs every shard in turn.
run --test_sharding_strategy=disabled
"""
_REMOTE_MARK = "--define=benchplan_remote=1"
_CONFIGS = {
    "fresh": """\
# Measure again, such as after a new driver.
common:fresh --nocache_test_results
""",
    "remote": rf"""# Add --remote_executor=grpc://HOST:PORT to run benchmarks on remote workers.
common:remote {_REMOTE_MARK}
common:remote --remote_default_exec_properties=Pool=cpu
common:remote --incompatible_strict_action_env
common:remote --nozip_undeclared_test_outputs
common:remote --remote_download_regex=.*/test\\.(outputs/.*|log|xml)
common:remote --noremote_upload_local_results
common:remote --experimental_remote_cache_eviction_retries=2
common:remote --remote_timeout=600
common:remote --keep_going --jobs=8
""",
}


class Bazelrc:
    """A workspace's .bazelrc, with the files that it imports from the workspace."""

    def __init__(self, root: Path) -> None:
        self._path = root / ".bazelrc"
        self._seen: set[Path] = set()
        self._flags: dict[str, list[str]] = {}
        self._read(self._path)

    def _read(self, path: Path) -> None:
        self._seen.add(path.resolve())
        for line in existing_text(path).replace("\r\n", "\n").replace("\\\n", "").split("\n"):
            command, *words = [word.strip("'\"") for word in line.partition("#")[0].split()] or [""]
            if command not in ("import", "try-import"):
                self._flags.setdefault(command, []).extend(words)
            elif (name := " ".join(words)).startswith("%workspace%/"):
                imported = self._path.parent / name.removeprefix("%workspace%/")
                if imported.is_file() and imported.resolve() not in self._seen:
                    self._read(imported)

    def _always(self, *commands: str) -> list[str]:
        return [flag for command in commands for flag in self._flags.get(command, [])]

    @property
    def disables_bzlmod(self) -> bool:
        off = {"--noenable_bzlmod", *(f"--enable_bzlmod={no}" for no in ("false", "no", "0"))}
        return bool(off.intersection(self._always("common", "build")))

    def _chooses_mode(self) -> bool:
        flags = self._always("common", "build", "test")
        return any(flag.partition("=")[0] in ("-c", "--compilation_mode") for flag in flags)

    def add_flags(self, changes: Changes) -> None:
        has_sharding = any(flag.startswith("--test_sharding_str") for flag in self._always("run"))
        sections = [] if has_sharding else [_SHARDING]
        if not self._chooses_mode():
            sections.insert(0, _OPTIMIZED)
        for config, text in _CONFIGS.items():
            commands = [command for command in self._flags if command.endswith(f":{config}")]
            if not commands:
                sections.append(text)
            elif config == "remote" and "benchplan_remote=1" not in " ".join(
                self._always(*commands)
            ):
                changes.notes.append(
                    f"Your --config=remote is kept. Add `common:remote {_REMOTE_MARK}` to it, "
                    "so that workers are not sent this machine's device settings."
                )
        changes.additions[self._path] = "\n".join(sections)
