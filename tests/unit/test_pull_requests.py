"""`benchplan compare --against` on ordinary pull requests. Workloads report fixed times."""

import json
import os
import shlex
import subprocess
import venv
from pathlib import Path

import pytest

from tests.support.bazel import commit_all, git
from tests.support.plans import kinds
from tests.support.wheels import make_wheel

pytestmark = pytest.mark.slow

# Says each `NAME=TIME` of kernel.sh that matches $1, times the tuning and $SCALE.
SCRIPT = """\
for line in $(cat kernel.sh); do
  case ${line%=*} in $1)
    time=$((${line#*=} * $(cat tuning/* 2>/dev/null || echo 1) * ${SCALE:-1}))
    echo '{"metric": "'${line%=*}'", "unit": "ms", "value": '$time'}'
  esac
done
"""
WHEEL = "kernel-1.0-py3-none-any.whl"
BUILD = f"--build=mkdir dist && cp {WHEEL} dist"


class Repository:
    """Has the branch `main`, and a pull request checked out once `branch` is called."""

    def __init__(self, benchplan):
        self.benchplan = benchplan
        self.workloads, self.platform = {"w": {}}, {}
        self.write({"work.sh": SCRIPT, "kernel.sh": "sort=10 scan=20", "README": "Kernels."})

    def write(self, files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        suite = {
            "platforms": {"cpu": {"pipelines": ["ci"]}},
            "runner": "sh",
            "args": ["work.sh", "*"],
            "data": ["work.sh", "kernel.sh"],
            "format": "json",
            "compare": "timing",
            "workloads": self.workloads,
        }
        plan = {"PLATFORMS": {"cpu": self.platform}, "SUITES": {"s": suite}}
        Path("plan.yml").write_text(json.dumps(plan))

    def set(self, name="w", **options):
        self.workloads.setdefault(name, {}).update(options)
        self.write({})

    def branch(self):
        self.base = commit_all(".")
        git(".", "branch", "--force", "base")
        return self

    def compare(self, *flags, against="base"):
        done = self.benchplan("compare", "plan.yml", "--against", against, *flags)
        folder = Path("benchplan-report")
        done.outcome = json.loads((folder / "compare.json").read_text())
        if (folder / "results.json").exists():
            rows = json.loads((folder / "results.json").read_text())["results"]
            done.rows = {row["report"]["workload"]: row["report"] for row in rows}
            page = (folder / "report.html").read_text().replace("<wbr>", "")
            summary = (folder / "summary.md").read_text().replace("\\", "")
            done.everywhere = lambda text: all(text in shown for shown in (done.out, summary, page))
        return done


@pytest.fixture
def repository(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHPLAN_CACHE", str(tmp_path / "cache"))
    return Repository(bench.benchplan)


def slowdowns(done, name="w"):
    rows = done.rows[name]["comparisons"]
    return {row["name"]: round(row["slowdown"], 6) for row in rows if row["slowdown"]}


def test_falling_behind_a_faster_base_is_green_and_not_timed(repository):
    repository.branch().write({"kernel.sh": "sort=5 scan=20"})
    git(".", "branch", "--force", "base", commit_all("."))
    git(".", "checkout", "--quiet", "--detach", repository.base)
    repository.write({"README": "Better words."})
    commit_all(".")
    before = git(".", "status", "--porcelain")
    done = repository.compare()
    assert (done.code, done.outcome["control_commit"]) == (0, repository.base)
    assert ("note", "identical") in kinds(done.rows["w"])
    assert done.everywhere(f"Compared with {repository.base[:12]}")
    assert git(".", "status", "--porcelain") == before

    done = repository.compare("--exact", "s/w")
    assert (done.code, done.outcome["outcome"], slowdowns(done)["sort"]) == (1, "slower", 2)
    _, *again = shlex.split(done.rows["w"]["reproduce"])
    assert repository.benchplan(*again).code == 1


def test_a_shallow_clone_is_told_what_to_fetch(repository, tmp_path, monkeypatch):
    repository.branch().write({"README": "One."})
    git(".", "branch", "--force", "base", commit_all("."))
    git(".", "checkout", "--quiet", "-b", "topic", repository.base)
    repository.write({"README": "Another."})
    commit_all(".")
    git(".", "clone", "--quiet", "--depth=1", Path.cwd().as_uri(), str(tmp_path / "shallow"))
    monkeypatch.chdir(tmp_path / "shallow")
    for fetched in (False, True):
        if fetched:
            git(".", "fetch", "--quiet", "--depth=1", "origin", "base:refs/remotes/origin/base")
        done = repository.compare(against="origin/base")
        assert (done.code, done.outcome["outcome"]) == (2, "error")
        assert "git fetch --unshallow origin" in done.err
    subprocess.run(done.err.split("`")[1], shell=True, check=True)
    assert repository.compare(against="origin/base").code == 0


def test_new_series_and_cases_are_green_and_listed(repository):
    repository.branch().write({"kernel.sh": "sort=10 scan=20 fold=5"})
    repository.set("fold", args=["work.sh", "fold"])
    repository.set("sort", args=["work.sh", "sort"])
    done = repository.compare()
    assert (done.code, done.outcome["outcome"]) == (0, "passed")
    assert slowdowns(done, "sort") == {"sort": 1}
    assert ("note", "new_case") in kinds(done.rows["fold"])
    assert done.everywhere("the case is new")


def test_a_new_case_must_itself_run(repository):
    repository.branch().write({"new.sh": "exit 3"})
    repository.set("new", args=["new.sh"], data=["new.sh"])
    assert repository.compare().outcome["cases"]["s/new/cpu"] == "error"


@pytest.mark.parametrize(
    ("kernel", "pattern"), [("order=10 scan=20", "*"), ("sort=16 scan=20", "scan")]
)
def test_a_renamed_or_trimmed_series_is_red_until_it_is_waived(repository, kernel, pattern):
    repository.branch().write({"kernel.sh": kernel})
    repository.set(args=["work.sh", pattern])
    done = repository.compare()
    assert done.code == 1
    assert "sort" in done.rows["w"]["reason"]
    _, *waive = shlex.split(done.rows["w"]["reason"].split("`")[1])
    assert repository.benchplan(*waive).code == 0
    assert repository.compare().code == 0


def test_a_waiver_holds_while_the_base_gives_the_same_side(repository):
    repository.branch().write({"kernel.sh": "sort=20 scan=20"})
    assert repository.compare().code == 1
    repository.benchplan("waive", "plan.yml", "s/w/cpu", "--results=benchplan-report", "--reason=r")
    for files, code in [({"README": "More."}, 0), ({"kernel.sh": "sort=10  scan=20"}, 1)]:
        git(".", "stash", "--quiet", "--include-untracked")
        repository.write(files)
        repository.branch()
        git(".", "checkout", "--quiet", "stash", "--", "kernel.sh")
        git(".", "checkout", "--quiet", "stash^3", "--", "waivers")
        git(".", "reset", "--quiet")
        assert repository.compare().code == code


@pytest.mark.parametrize("committed", [True, False])
def test_the_control_does_not_get_a_file_that_the_change_adds(repository, committed):
    repository.set(data=["work.sh", "kernel.sh", "tuning"])
    repository.write({"tuning/.keep": ""})
    repository.branch().write({"tuning/h100": "2"})
    if committed:
        commit_all(".")
    done = repository.compare()
    assert (done.code, slowdowns(done)) == (1, {"sort": 2, "scan": 2})
    assert done.everywhere("these files differ: tuning/h100")


@pytest.mark.parametrize("change", ["data", "env", "setup"])
def test_a_wheels_case_has_the_bases_data_variables_and_setup(repository, change):
    make_wheel(Path(), "kernel", {"kernel.py": ""})
    repository.platform["setup"] = "setup.sh"
    repository.write({"setup.sh": "true", "work.sh": f"python -c 'import kernel'\n{SCRIPT}"})
    repository.set(wheels=[WHEEL])
    repository.branch()
    assert "--build or --packages" in repository.compare().err
    assert ("note", "identical") in kinds(repository.compare(BUILD).rows["w"])
    if change == "env":
        repository.set(env={"SCALE": "10"})
    else:
        files = {
            "data": {"kernel.sh": "sort=100 scan=200"},
            "setup": {"setup.sh": "export SCALE=10"},
        }
        repository.write(files[change])
    done = repository.compare(BUILD)
    assert (done.code, slowdowns(done)["sort"]) == (1, 10)


def test_a_renamed_runner_is_still_timed(repository):
    repository.branch().write({"bench.sh": f"SCALE=3\n{SCRIPT}"})
    Path("work.sh").unlink()
    repository.set(args=["bench.sh", "*"], data=["bench.sh", "kernel.sh"])
    assert slowdowns(repository.compare())["sort"] == 3


def test_a_renamed_case_keeps_its_base(repository):
    repository.branch().workloads = {"renamed": {}}
    repository.write({"work.sh": f"SCALE=2\n{SCRIPT}"})
    done = repository.compare()
    assert slowdowns(done, "renamed")["sort"] == 2
    assert "it was renamed from s/w/cpu" in done.out
    assert "no longer measured" not in done.out


@pytest.mark.parametrize("folder", ["tables", "../tables"])
def test_each_side_has_its_own_files_behind_a_link(repository, monkeypatch, folder):
    git(".", "init", "--quiet")
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    repository.set(data=["work.sh", "kernel.sh", "tuning"])
    repository.write({"work.sh": SCRIPT, "kernel.sh": "sort=10", f"{folder}/a": "1"})
    Path("tuning").symlink_to(folder)
    commit_all("..")
    git(".", "branch", "base")
    repository.write({f"{folder}/a": "2", f"{folder}/b": "0"})
    assert slowdowns(repository.compare()) == {"sort": 20}


@pytest.mark.parametrize("way", ["args", "env", "pass_env", "runner"])
def test_a_full_path_into_the_checkout_is_refused(repository, monkeypatch, way):
    here = os.getcwd()
    Path("work.sh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{here}:{os.environ['PATH']}")
    monkeypatch.setenv("SOURCES", f"/opt:{here}")
    options = {
        "args": [f"{here}/work.sh", "*"],
        "env": {"PYTHONPATH": here},
        "pass_env": ["SOURCES"],
        "runner": "work.sh",
    }
    repository.set(**{way: options[way]})
    done = repository.branch().compare()
    assert (done.code, "so both sides would" in done.err) == (2, True)


def test_a_path_that_the_build_wrote_into_a_program_serves_neither_side(repository):
    repository.set(args=["made.sh"], data=["kernel.sh"])
    repository.branch().write({"kernel.sh": "sort=20 scan=20"})
    done = repository.compare("""--build=echo "cd '$PWD' && sh work.sh sort" > made.sh""")
    assert (done.code, "work.sh" in done.rows["w"]["reason"]) == (1, True)


def test_a_partial_clone_fetches_the_files_of_the_base(repository, tmp_path, monkeypatch):
    repository.branch().write({"kernel.sh": "sort=30 scan=20"})
    commit_all(".")
    git(".", "config", "uploadpack.allowFilter", "true")
    git(".", "clone", "--quiet", "--filter=blob:none", Path.cwd().as_uri(), str(tmp_path / "part"))
    monkeypatch.chdir(tmp_path / "part")
    assert slowdowns(repository.compare(against="origin/base"))["sort"] == 3


def test_the_reports_folder_keeps_what_else_it_holds(repository):
    repository.write({"benchplan-report/cases/mine.txt": "Kept."})
    assert repository.branch().compare().code == 0
    assert Path("benchplan-report/cases/mine.txt").exists()


def test_changed_rules_and_deleted_cases_are_listed(repository):
    repository.set("gone")
    repository.branch().write({"kernel.sh": "sort=12 scan=20"})
    del repository.workloads["gone"]
    repository.set(tolerance="50%", limits={"sort": {"max": "1 s"}})
    done = repository.compare()
    assert done.code == 0
    for text in ("no longer measured: s/gone/cpu", "changed from 5% to 50%", "to sort max 1 s"):
        assert done.everywhere(text)


@pytest.mark.parametrize("broken", ["work.sh", "kernel.sh", "plan.yml"])
def test_a_change_that_mends_a_broken_base_passes(repository, broken):
    working = Path(broken).read_text()
    Path(broken).write_text("exit 3 [")
    repository.branch().write({broken: working, "README": "Mended."})
    done = repository.compare()
    assert (done.code, done.outcome["outcome"]) == (0, "passed"), done.out


def test_a_base_whose_plan_does_not_load_still_shows_a_slowdown(repository):
    Path("plan.yml").write_text("[")
    repository.branch().write({"kernel.sh": "sort=30 scan=20"})
    done = repository.compare()
    assert (done.code, slowdowns(done)["sort"]) == (1, 3)
    assert done.everywhere("its plan does not load")


def test_a_control_that_fails_only_now_and_then_is_no_new_case(repository, tmp_path):
    repository.write({"work.sh": f"mkdir '{tmp_path}/once' 2>/dev/null && exit 3\n{SCRIPT}"})
    repository.branch().write({"work.sh": f"SCALE=2\n{SCRIPT}"})
    done = repository.compare()
    assert (done.code, "the control failed" in done.rows["w"]["reason"]) == (1, True)


def test_each_side_runs_the_library_of_its_own_build(repository):
    source = '#include <stdio.h>\nint t();\nint main() { printf("%s", "{\\"metric\\": \\"t\\", ");'
    source += 'printf("\\"unit\\": \\"ms\\", \\"value\\": %d}\\n", t()); }'
    build = (
        "--build=mkdir out && cc -shared -fPIC t.c -o out/libt.so && cc main.c -o out/main -Lout "
        '-lt -Wl,--disable-new-dtags,-rpath,"$PWD/out"'
    )
    repository.write({"main.c": source, "t.c": "int t() { return 1; }", ".gitignore": "out\n"})
    repository.set(runner="out/main", args=[], data=[])
    repository.branch().write({"t.c": "does not compile"})
    good = repository.base
    done = repository.compare(build)
    assert (done.code, done.outcome["outcome"]) == (1, "not_built")

    # A base that does not build gives way to its parent.
    repository.branch().write({"t.c": "int t() { return 4; }"})
    done = repository.compare(build)
    assert (done.outcome["control_commit"], slowdowns(done)) == (good, {"t": 4})
    done = repository.compare(build, "--exact")
    assert (done.code, done.outcome["outcome"]) == (2, "control_not_built")

    subprocess.run(build.removeprefix("--build="), shell=True, check=True)
    done = repository.compare()
    assert (done.code, "out/main is a program that git ignores" in done.err) == (2, True)


def test_a_data_set_that_git_ignores_and_files_from_the_checkout_go_to_both_sides(repository):
    repository.set(data=["work.sh", "kernel.sh", "tuning"])
    repository.write({".gitignore": "tuning\n", "tuning/set": "7"})
    repository.branch().write({"work.sh": f"SCALE=2\n{SCRIPT}", "kernel.sh": "sort=30 scan=20"})
    assert slowdowns(repository.compare())["scan"] == 2
    done = repository.compare("--from-checkout", "work.sh")
    assert slowdowns(done) == {"sort": 3, "scan": 1}
    assert done.rows["w"]["comparisons"][0]["reference"] == 140


def test_prebuilt_packages_must_be_those_of_the_checkout(repository, tmp_path):
    repository.write({"work.sh": f"SCALE=$(python -c 'import kernel')\n{SCRIPT}"})
    repository.set(wheels=[WHEEL])
    make_wheel(tmp_path / repository.branch().base, "kernel", {"kernel.py": "print(1)"})
    repository.write({"README": "Slower."})
    flag = f"--packages={tmp_path}/{{commit}}"
    assert "README has changed since HEAD" in repository.compare(flag).err
    make_wheel(tmp_path / commit_all("."), "kernel", {"kernel.py": "print(5)"})
    assert slowdowns(repository.compare(flag))["sort"] == 5


def test_a_copy_that_pip_installed_from_the_checkout_stands_for_neither_side(
    repository, tmp_path, monkeypatch
):
    venv.create(tmp_path / "venv", symlinks=True)
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    editable = {
        "kernel.pth": os.path.abspath("src"),
        "kernel-1.dist-info/METADATA": "Name: kernel\nVersion: 1\n",
        "kernel-1.dist-info/RECORD": "kernel.pth,,\n",
        "kernel-1.dist-info/direct_url.json": json.dumps({"url": Path.cwd().as_uri()}),
    }
    repository.write({str(site / name): text for name, text in editable.items()})
    monkeypatch.setenv("PATH", f"{tmp_path}/venv/bin:{os.environ['PATH']}")
    script = f"SCALE=$(python3 -c 'import kernel') || exit 1\n{SCRIPT}"
    repository.write({"work.sh": script, "src/kernel/__init__.py": "print(1)"})
    repository.set(data=[])
    repository.branch().write({"src/kernel/__init__.py": "print(2)"})
    origin = site / "kernel-1.dist-info/direct_url.json"
    for flags in ([], [f"""--build=echo '{{"url": "file://'$PWD'"}}' > {origin}"""]):
        done = repository.compare(*flags)
        assert (done.code, "installed from your checkout" in done.rows["w"]["reason"]) == (1, True)
    repository.set(env={"PYTHONPATH": "src"})
    assert slowdowns(repository.compare())["sort"] == 2


@pytest.mark.parametrize(("module", "status"), [("kernel", "PASS"), ("src.kernel", "ERROR")])
def test_wheels_that_were_never_imported_are_an_error(bench, module, status):
    wheel = make_wheel(Path("dist"), "kernel", {"kernel.py": ""})
    Path("src").mkdir()
    Path("src/kernel.py").touch()
    done = bench.plan(f"python -c 'import {module}'", wheels=[WHEEL]).run("--package", wheel)
    assert (done.status, "never imported" in done.report["reason"]) == (status, status == "ERROR")


def test_flags_of_the_other_form_are_refused(repository):
    repository.branch()
    done = repository.benchplan("compare", "plan.yml", "--against=base", "--tolerance=0.5")
    assert (done.code, "set that in the plan" in done.err) == (2, True)
    assert "add --against" in repository.benchplan("compare", "plan.yml", "x", "--exact").err
    assert "no case is named" in repository.compare("s/x").err
