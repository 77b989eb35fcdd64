import base64
import hashlib
import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchplan._init import editing, source

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def rules(tmp_path):
    folder = tmp_path / "rules"
    put(folder, {"MODULE.bazel": 'module(name = "rules_benchplan")', "bazel/extensions.bzl": ""})
    return folder


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    (tmp_path / "workspace").mkdir()
    monkeypatch.chdir(tmp_path / "workspace")
    installed_from(monkeypatch, None)
    return tmp_path / "workspace"


def installed_from(monkeypatch, record):
    distribution = SimpleNamespace(read_text=lambda _: record and json.dumps(record))
    monkeypatch.setattr(source, "metadata", SimpleNamespace(distribution=lambda _: distribution))


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def snapshot(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def calls(file, function):
    return [call.keywords for call in editing.read(Path(file)).find(function)]


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", "-C", folder, *identity, *words], text=True).strip()


def test_the_plan_passes_and_has_no_warnings(benchplan, rules):
    assert benchplan("init", "--from", rules).out.endswith("Next: bazel test //ci:all\n")
    assert benchplan("check", "ci/plan.yml", "--strict").code == 0
    assert "PASS" in benchplan("run", "ci/plan.yml", "smoke/hello/cpu", "--out", "out").out


def test_the_plans_advice_works(benchplan, rules, root):
    benchplan("init", "--from", rules)
    plan = root / "ci/plan.yml"
    plan.write_text(
        plan.read_text().replace("# h100", "h100").replace("    compare: outputs\n", "")
    )
    assert benchplan("run", plan, "smoke/hello/cpu", "--out", "out").code == 1
    assert benchplan("accept", plan, "--results", "out").code == 0
    assert list(root.glob("ci/golden/**/baseline.json"))


def test_the_minimal_example_is_what_init_writes(benchplan, rules):
    folder = rules / "examples/minimal"
    assert benchplan("init", folder, "--from", "../rules").code == 0
    for name, content in snapshot(folder).items():
        assert not content or (CHECKOUT / "examples/minimal" / name).read_bytes() == content


def test_the_flags_are_ours_without_the_local_grids(benchplan, rules):
    benchplan("init", "--from", rules)
    ours, theirs = (
        {line for line in path.read_text().splitlines() if line.startswith(wanted)}
        for wanted in [("run ", "common:fresh", "common:remote")]
        for path in (CHECKOUT / ".bazelrc", Path(".bazelrc"))
    )
    assert theirs < ours
    assert all("executor" in line or "max_connections" in line for line in ours - theirs)


@pytest.mark.parametrize("file", ["MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_files_only_grow_and_only_once(benchplan, rules, root, file, newline):
    before = {file: b"# caf\xe9" + newline + b'x(name = "\\d")', ".bazelrc": b"build -k" + newline}
    put(root, before)
    (root / file).chmod(0o640)
    assert benchplan("init", "--from", rules).code == 0
    after = snapshot(root)
    assert set(after) == {*before, "ci", "ci/plan.yml", "ci/hello_bench.py", "ci/BUILD.bazel"}
    for name, content in before.items():
        assert after[name].startswith(content.rstrip() + newline * 2)
        assert set(b"\r\n").isdisjoint(after[name].replace(newline, b""))
    assert (root / file).stat().st_mode & 0o777 == 0o640
    for words in ([], ["--from", rules]):
        assert benchplan("init", *words).out.count("Kept ") == 4
        assert snapshot(root) == after


def test_a_second_plan_shares_the_extension(benchplan, rules):
    benchplan("init", "--from", rules)
    assert benchplan("init", "--package", "//tools/perf/").code == 0
    assert calls("MODULE.bazel", "benchplan.plan") == [
        {"name": "ci_plan", "file": "//ci:plan.yml"},
        {"name": "tools_perf_plan", "file": "//tools/perf:plan.yml"},
    ]
    assert len(calls("MODULE.bazel", "use_extension") + calls("MODULE.bazel", "bazel_dep")) == 2
    assert "@tools_perf_plan//" in Path("tools/perf/BUILD.bazel").read_text()
    clash = benchplan("init", "--package", "tools_perf")
    assert (clash.code, "is the name of //tools/perf:plan.yml" in clash.err) == (2, True)


def test_a_workspace_calls_each_setup_macro_once(benchplan, rules, root):
    # Bazel 7 leaves such a MODULE.bazel in every workspace.
    put(root, {"WORKSPACE": "py_repositories()\n", "MODULE.bazel": "# Bzlmod is the default.\n"})
    benchplan("init", "--from", "../rules")
    assert benchplan("init", "--package", ".").code == 0
    made = [call.function for call in editing.read(root / "WORKSPACE").calls]
    assert [name for name in made if name != "load"] == [
        *("py_repositories", "local_repository", "benchplan_dependencies"),
        *("benchplan_plan", "plan_environments", "benchplan_plan", "root_plan_environments"),
    ]
    assert calls("WORKSPACE", "benchplan_plan")[1] == {"name": "root_plan", "file": "//:plan.yml"}
    assert calls("MODULE.bazel", "bazel_dep") == []


@pytest.mark.parametrize(
    ("flags", "file"), [("", "MODULE.bazel"), ("common --noenable_bzlmod", "WORKSPACE")]
)
def test_with_both_files_the_one_that_bazel_reads_is_taken(benchplan, rules, root, flags, file):
    put(root, {"WORKSPACE": "x()", "MODULE.bazel": "module()", ".bazelrc": flags})
    assert f"Added to {file}\n" in benchplan("init", "--from", rules).out


def test_the_workspaces_own_names_are_respected(benchplan, root):
    dependency = 'bazel_dep(name = "rules_benchplan", version = "0.1.0", repo_name = "bp")'
    module = 'benchplan = 1\ninclude("//deps:a.MODULE.bazel")'
    put(root, {"MODULE.bazel": module, "deps/a.MODULE.bazel": dependency})
    assert benchplan("init").code == 0
    assert 'benchplan_ = use_extension("@bp//' in Path("MODULE.bazel").read_text()
    assert '"@bp//bazel:defs.bzl"' in Path("ci/BUILD.bazel").read_text()


def test_an_existing_plan_and_configs_are_kept(benchplan, rules, root):
    flags = "build:remote --remote_executor=x\nrun \\\n  --test_sharding_strategy=explicit\n"
    flags += "build -c dbg\ntest --test_summary=short\n"
    put(root, {"ci/plan.yml": "mine", ".bazelrc": "import %workspace%/b.rc\n", "b.rc": flags})
    done = benchplan("init", "--from", rules)
    assert "--define=benchplan_remote=1" in done.out
    assert Path("ci/plan.yml").read_text() == "mine"
    assert Path(".bazelrc").read_text().count(" --") == 1


def test_a_vendored_copy_is_kept_out_of_wildcards(benchplan, rules, root):
    shutil.copytree(rules, root / "third_party/rules")
    assert benchplan("init", "--from", "third_party/rules").code == 0
    assert Path(".bazelignore").read_text() == "third_party/rules\n"


def test_a_path_stays_text(benchplan, rules):
    odd = rules.rename(rules.with_name('a "b" \\n {é}'))
    assert benchplan("init", "--from", odd).code == 0
    assert calls("MODULE.bazel", "local_path_override")[0]["path"] == str(odd)
    assert "é" in Path("MODULE.bazel").read_text("utf-8")
    odd = odd.rename(odd.with_name("a\x1bb"))
    assert "control character" in benchplan("init", "../other", "--from", odd).err


@pytest.mark.parametrize(
    ("file", "rule"), [("MODULE.bazel", "archive_override"), ("WORKSPACE", "http_archive")]
)
def test_a_local_archive_is_pinned(benchplan, rules, root, file, rule):
    archive = root.parent / "a b.tgz"
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(rules, "top")
    put(root, {file: ""})
    assert benchplan("init", "--from", "../a b.tgz").code == 0
    (found,) = calls(file, rule)
    digest = base64.b64encode(hashlib.sha256(archive.read_bytes()).digest()).decode()
    assert (found["integrity"], found["strip_prefix"]) == (f"sha256-{digest}", "top")
    assert found["urls"] == repr([archive.as_uri()])
    archive.write_bytes(archive.read_bytes()[:100])
    assert "not a whole tar archive" in benchplan("init", "../other", "--from", archive).err


def test_a_releases_url_gives_its_prefix(benchplan):
    done = benchplan("init", "--from", "https://example.invalid/rules_benchplan-1.2.tar.gz?a=b")
    assert "integrity" in done.out
    assert calls("MODULE.bazel", "archive_override")[0]["strip_prefix"] == "rules_benchplan-1.2"


def test_a_git_revision_becomes_a_commit(benchplan, rules, root):
    git(rules, "init", "-q", "-b", "team/main")
    git(rules, "commit", "-q", "--allow-empty", "-m", "first")
    git(rules, "tag", "-a", "v1", "-m", "v1")
    git(rules, "commit", "-q", "--allow-empty", "-m", "second")
    new, old = git(rules, "log", "--format=%H").split()
    url = rules.as_uri()
    for index, (suffix, commit) in enumerate(
        [("", new), ("@team/main", new), ("@v1", old), (f"@{old}", old)]
    ):
        assert benchplan("init", index, "--from", f"git+{url}{suffix}").code == 0
        (found,) = calls(f"{index}/MODULE.bazel", "git_override")
        assert (found["remote"], found["commit"]) == (url, commit)
    assert "no branch or tag 'main'" in benchplan("init", "--from", f"git+{url}@main").err


@pytest.mark.parametrize("url", ["ssh://git@example.invalid/a.git", "git@example.invalid:a.git"])
def test_pips_record_stands_in_for_from(benchplan, monkeypatch, rules, url):
    installed_from(monkeypatch, {"url": url, "vcs_info": {"vcs": "git", "commit_id": "a" * 40}})
    assert benchplan("init", "git").code == 0
    assert calls("git/MODULE.bazel", "git_override")[0]["remote"] == url
    installed_from(monkeypatch, {"url": rules.as_uri(), "dir_info": {}})
    assert benchplan("init", "folder").code == 0
    assert calls("folder/MODULE.bazel", "local_path_override")[0]["path"] == str(rules)


@pytest.mark.parametrize(
    ("files", "words", "message"),
    [
        ({}, ["--from", ""], "--from git+URL[@REV]"),
        ({"MODULE.bazel": '# bazel_dep(name = "rules_benchplan")'}, ["--from", ""], "say where"),
        ({}, ["--from", "absent"], "no such folder or file"),
        ({}, ["--from", ".."], "has no MODULE.bazel of rules_benchplan"),
        ({}, ["--from", "git+../absent"], "git cannot read it"),
        ({}, ["--from", "https://example.invalid/main.zip"], "download it"),
        ({}, ["--from", "https://a:b@example.invalid/rules_benchplan-1.tar.gz"], "password"),
        ({}, ["--package", "../up"], "inside the workspace"),
        ({}, ["--package", 'a"b'], "inside the workspace"),
        ({"ci/BUILD": "filegroup(name = 'x')"}, [], "ci/BUILD: is there already"),
        ({"ci": "a script"}, [], "ci: is not a folder"),
        ({".bazelrc/x": ""}, [], ".bazelrc: is not a file"),
        ({"MODULE.bazel": "\nmodule(name = )"}, [], "MODULE.bazel:2: not valid Starlark"),
        ({".bazelrc": "build -k".encode("utf-16")}, [], "save it as UTF-8"),
        ({"MODULE.bazel": "", "src/a.c": ""}, ["src"], "lies inside the workspace"),
    ],
)
def test_a_refusal_writes_nothing(benchplan, rules, root, files, words, message):
    put(root, files)
    before = snapshot(root)
    done = benchplan("init", "--from", rules, *words)
    assert (done.code, done.out, snapshot(root)) == (2, "", before)
    assert message in done.err


def test_a_failed_write_undoes_the_earlier_ones(benchplan, rules, root, monkeypatch):
    put(root, {"MODULE.bazel": "module()"})
    before, real_open = snapshot(root), Path.open

    def open_on_a_full_disk(path, mode="r", *args, **keywords):
        if (path.name, mode) == (".bazelrc", "ab"):
            raise OSError(28, os.strerror(28))
        return real_open(path, mode, *args, **keywords)

    monkeypatch.setattr(Path, "open", open_on_a_full_disk)
    assert benchplan("init", "--from", rules).code == 2
    assert snapshot(root) == before
