"""Treatment against control, with real work that is really timed."""

import json
import shlex

from benchplan._base.digests import value_digest
from benchplan._environments.cache import cache_root
from tests.support.bazel import commit_all, git

KERNEL = """
import json, sys, time

def main():
    start = time.process_time()
    sum(number * number for number in range({size}))
    with open(sys.argv[1] + "/result.json", "w") as stream:
        json.dump({{"execution_duration": time.process_time() - start}}, stream)
"""
PLAN = """
PLATFORMS: {cpu: {}}
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci]}}
    runner: kernel
    args: ['{results}']
    wheels: ['kernel-{version}-py3-none-any.whl']
    compare: timing
    workloads:
      w: {control: {package: ':released'}}
"""
# Where every case is slower or untimed, half the pairs do.
BOLD_PLAN = PLAN.replace("    workloads:", "    false_alarm_rate: 5%\n    workloads:")
BUILD = """
[
    wheel(
        name = name,
        distribution = "kernel",
        srcs = [name + "/kernel.py"],
        strip_prefix = "ci/" + name,
        console_scripts = {"kernel": "kernel:main"},
    )
    for name in ["current", "released"]
]
py_binary(name = "tool", srcs = ["tool.py", "latency.py"])
plan_tests(name = "plan", plan = PLAN, package = ":current")
"""
NEW_TARGET = 'py_binary(name = "new", main = "tool.py", srcs = ["tool.py", "latency.py"])\n'
RENAMED = 'alias(name = "renamed", actual = ":current")\n'
OTHER_MODULE = """
bazel_dep(name = "other")
local_path_override(module_name = "other", path = "other")
"""
RECORD = """print('{"type": "net", "metric": "latency", "unit": "ms", "value": %d}' % VALUE)"""
FILES = {
    "ci/current/kernel.py": KERNEL.format(size=200_000),
    "ci/released/kernel.py": KERNEL.format(size=200_000),
    "ci/tool.py": "from ci.latency import VALUE\n" + RECORD,
    "ci/latency.py": "VALUE = 10",
    "script.py": "VALUE = 10\n" + RECORD,
}
TURNS = """
from benchplan import bench

print("said by the workload")
bench.time("squares", lambda: sum(number * number for number in range(%d)))
"""
CONTROLS = """\
      same_wheel: {control: {package: ':current'}}
      turns: {runner: python, args: [ci/turns.py], data: [ci/turns.py, ci/old.py], wheels: [],
              format: bench, control: {args: [ci/old.py]}}
      cpp: {runner: ':spin', args: ['20000'], wheels: [], format: bench, control: {args: ['10000']}}
      runfiles: {runner: '//ci/b:run', control: '//ci/a:run', wheels: [], format: json}
      library: {runner: ':one', libraries: [':one.so'], control: {libraries: [':two.so']},
                wheels: [], format: json}
"""
CONTROL_TARGETS = """
cc_binary(
    name = "spin",
    srcs = ["spin.cc"],
    copts = ["-std=c++17", "-O1"],
    deps = ["@rules_benchplan//cc:bench"],
)
[
    genrule(name = name, outs = [out], cmd = command, srcs = ["say"], executable = True)
    for name, out, command in [
        ("one", "first", "cp $< $@"),
        ("one.so", "lib1.so", "echo 1 > $@"),
        ("two.so", "lib2.so", "echo 2 > $@"),
    ]
]
"""
LATENCY = '{"type": "net", "metric": "latency", "unit": "ms", "value": %d}\n'
# One script in two packages, which differ only in the file beside it.
BESIDE = {
    "BUILD": """
        genrule(name = "copy", srcs = ["in"], outs = ["run.sh"], cmd = "cp $< $@", executable = 1)
        sh_binary(name = "run", srcs = ["run.sh"], data = ["said"], visibility = ["//ci:__pkg__"])
    """,
    "in": '#!/bin/sh\ncat "${0%/*}/said"\n',
}
CONTROL_FILES = {
    "ci/turns.py": TURNS % 20_000,
    "ci/old.py": TURNS % 10_000,
    "ci/say": f"#!/bin/sh\necho '{LATENCY % 1}'\n",
    "ci/spin.cc": """
        #include "benchplan/bench.h"
        int main(int, char** argv) {
          benchplan::bench::time("spin", [steps = std::stoi(argv[1])] {
            for (int step = 0; step < steps; ++step) benchplan::bench::do_not_optimize(step);
          });
        }
    """,
    **{f"ci/{package}/{name}": text for package in "ab" for name, text in BESIDE.items()},
    "ci/a/said": LATENCY % 1,
    "ci/b/said": LATENCY % 2,
}


def is_identical(report):
    return "identical" in [finding["kind"] for finding in report["findings"]]


def outcomes(workspace):
    return json.loads((workspace.root / "benchplan-report/compare.json").read_text())


def test_slower_builds_fail_and_only_the_treatments_own_bytes_go_untimed(consumer):
    files = {**FILES, **CONTROL_FILES, "ci/current/kernel.py": KERNEL.format(size=260_000)}
    outcome = consumer.reset(BOLD_PLAN + CONTROLS, BUILD + CONTROL_TARGETS, files).test(code=3)
    failed = {name for name, status in outcome.status.items() if status != "PASSED"}
    assert failed == {"s/w/cpu", "s/turns/cpu", "s/cpp/cpu", "s/runfiles/cpu"}, outcome
    for name in failed:
        assert [row["verdict"] for row in consumer.report(name)["comparisons"]] == ["slower"]
    assert consumer.report("s/w/cpu")["interval"][1] < 1
    for name in ("s/turns/cpu", "s/cpp/cpu"):
        assert consumer.report(name)["series"][0]["in_turns"]
    assert "said by the workload" in consumer.printed("s/turns/cpu")
    assert "said by the workload" not in (consumer.logs("s/turns/cpu") / "test.log").read_text()
    untimed = {name for name in outcome.status if is_identical(consumer.report(name))}
    assert untimed == {"s/same_wheel/cpu"}


def test_each_uncached_run_of_an_unchanged_wheel_is_timed_and_passes(consumer):
    # Without the comment the wheels would be the same bytes, and so not timed.
    files = {**FILES, "ci/current/kernel.py": FILES["ci/current/kernel.py"] + "# A comment.\n"}
    consumer.reset(PLAN, BUILD, files).test("//ci:all", "--runs_per_test=3", "-t-")
    reports = [consumer.report(f"s/w/cpu/run_{n}_of_3") for n in (1, 2, 3)]
    assert len({report["run_id"] for report in reports}) == 3
    assert all(report["comparisons"][0]["pairs"] > 0 for report in reports)


def test_compare_builds_the_control_from_a_commit(consumer):
    plan = BOLD_PLAN + (
        "      label: {runner: ':tool', wheels: [], format: json}\n"
        "      script: {runner: python, args: [script.py], data: [script.py], wheels: [],\n"
        "               format: json}\n"
        "      built: {runner: cat, args: [ci/built.txt], data: [':built'], wheels: [],\n"
        "              format: json}\n"
        "      smoke: {runner: 'true', wheels: [], compare: no}\n"
        "      same: {runner: cat, args: [same.txt], data: [same.txt], wheels: [], format: json}\n"
        "      turns: {runner: python, args: [turns.py], data: [turns.py], wheels: [],\n"
        "              format: bench}\n"
        "      same_label: {runner: ':steady', wheels: [], format: bench}\n"
        "      relabelled: {runner: ':before', wheels: [], format: json}\n"
        "      tuned: {runner: sh, args: [-c, 'cat tuning/* | tail -1'], data: [tuning],\n"
        "              wheels: [], format: json}\n"
        "      foreign: {runner: cat, args: [external/other/said], data: ['@other//:said'],\n"
        "                wheels: [], format: json}\n"
    )
    same = LATENCY % 1
    build = BUILD + 'genrule(name = "built", srcs = ["in"], outs = ["built.txt"], cmd = "cp $< $@")'
    build += '\npy_binary(name = "steady", srcs = ["steady.py"])'
    build += '\npy_binary(name = "before", main = "tool.py", srcs = ["tool.py", "latency.py"])'
    timed = dict.fromkeys(["turns.py", "ci/steady.py"], TURNS % 10_000)
    said = dict.fromkeys(["same.txt", "ci/in", "tuning/a", "other/said"], same)
    other = {
        "other/MODULE.bazel": 'module(name = "other")',
        "other/BUILD": 'exports_files(["said"])',
    }
    consumer.reset(plan, build, {**FILES, **timed, **said, **other})
    with (consumer.root / "MODULE.bazel").open("a") as module:
        module.write(OTHER_MODULE)
    base = commit_all(consumer.root)
    # The plan's own control slows down too, so only the commit can show the change.
    consumer.write(dict.fromkeys(list(FILES)[:2], KERNEL.format(size=400_000)))
    consumer.edit("ci/latency.py", "10", "20")
    consumer.edit("script.py", "10", "30")
    consumer.edit("turns.py", "10000", "20000")
    consumer.edit("ci/in", "1", "4")
    new = "      new: {runner: ':new', wheels: [], format: json, control: ':new'}\n"
    consumer.write({"ci/plan.yml": plan.replace(":before", ":after") + new})
    consumer.write({"tuning/b": LATENCY % 5, "other/said": LATENCY % 6})
    consumer.edit("ci/BUILD.bazel", '"before"', '"after"')
    # The package has another label too.
    consumer.edit("ci/BUILD.bazel", 'package = ":current"', 'package = ":renamed"')
    consumer.edit("ci/BUILD.bazel", "plan_tests(", RENAMED + "plan_tests(")
    consumer.edit("ci/BUILD.bazel", "plan_tests(", NEW_TARGET + "plan_tests(")
    before = git(consumer.root, "status", "--porcelain")

    printed = consumer.bazel("run", "//ci:compare", "--", "HEAD", "--copt=-DWIDE", code=1).text
    rows = consumer.rendered()
    assert {name: row["status"] for name, row in rows.items()} == {
        "s/w/cpu": "FAIL",
        "s/label/cpu": "FAIL",
        "s/script/cpu": "FAIL",
        "s/built/cpu": "FAIL",
        "s/turns/cpu": "FAIL",
        "s/relabelled/cpu": "FAIL",
        "s/tuned/cpu": "FAIL",
        "s/foreign/cpu": "FAIL",
        "s/same/cpu": "PASS",
        "s/same_label/cpu": "PASS",
        "s/smoke/cpu": "PASS",
        "s/new/cpu": "PASS",
    }
    assert rows["s/turns/cpu"]["series"][0]["in_turns"]
    for name, words in [("relabelled", "2.00x"), ("tuned", "5.00x"), ("foreign", "6.00x")]:
        assert f"{words} slower" in rows[f"s/{name}/cpu"]["reason"]
    assert "the case is new (it has no target :new)" in printed
    assert "other case, these files differ: ci/latency.py." in printed
    # Only files that these do not use have changed.
    untimed = {name for name, row in rows.items() if is_identical(row)}
    assert untimed == {"s/same/cpu", "s/same_label/cpu"}
    assert consumer.printed("s/same_label/cpu").count("said by the workload") == 1
    assert "2.00x slower" in rows["s/label/cpu"]["reason"]
    assert "3.00x slower" in rows["s/script/cpu"]["reason"]
    assert rows["s/w/cpu"]["stamp"]["control_commit"] == base
    assert git(consumer.root, "status", "--porcelain") == before

    found = outcomes(consumer)
    assert (found["outcome"], found["cases"]["//ci:s/same/cpu"]) == ("slower", "passed")

    # The command in the report makes the same comparison, with the same flags and no new build.
    assert "bazel run //ci:s/label/cpu" not in printed
    assert f"reproduce: {rows['s/foreign/cpu']['reproduce']}" in printed
    _, *again = shlex.split(rows["s/label/cpu"]["reproduce"])
    assert "--copt=-DWIDE" in again
    clone = next(cache_root().glob(f"controls/{value_digest(str(consumer.root))[:12]}/checkout"))
    (clone / "mark").touch()
    consumer.bazel(*again, code=1)
    assert "2.00x slower" in consumer.rendered()["s/label/cpu"]["reason"]
    assert (clone / "mark").exists()

    refused = consumer.bazel("run", "--copt=-DWIDE", "//ci:compare", "--", "HEAD", code=2).text
    assert "they change --copt; move them after `--`" in refused
    assert outcomes(consumer)["outcome"] == "error"
    both = ["--copt=-DWIDE", "//ci:compare", "--", "HEAD", "--copt=-DWIDE"]
    consumer.bazel("run", *both, "//ci:s/same/cpu")
    assert set(consumer.rendered()) == {"s/same/cpu"}
    assert "no-such-ref" in consumer.bazel("run", "//ci:compare", "--", "no-such-ref", code=2).text

    consumer.edit("ci/BUILD.bazel", "cp $< $@", "false")
    consumer.bazel("run", "//ci:compare", "--", "HEAD", "//ci:s/built/cpu", code=1)
    assert outcomes(consumer)["outcome"] == "not_built"
    commit_all(consumer.root)
    consumer.bazel("run", "//ci:compare", "--", "HEAD", "--exact", "//ci:s/built/cpu", code=2)
    assert outcomes(consumer)["outcome"] == "control_not_built"
