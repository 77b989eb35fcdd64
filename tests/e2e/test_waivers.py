"""Axes, waivers and quarantines under Bazel. Workloads print their own numbers."""

import re
import shutil

from tests.support.bazel import ROOT, commit_all

PLAN = """
PLATFORMS: {cpu: {}}
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci]}}
    runner: cat
    format: json
    workloads:
      w: {matrix: {dtype: f32, n: [1, 2]}, args: ['ci/{n}.txt'], data: ['ci/{n}.txt', ci/x]}
"""
LATENCY = '{"type": "net", "metric": "latency", "unit": "ms", "value": %d}\n'
FILES = {"ci/x": "", **{f"ci/{n}.txt": LATENCY % 10 for n in (1, 2, 3)}}
ONE, TWO, THREE = (f"s/w/cpu/dtype=f32,n={n}" for n in (1, 2, 3))


def test_a_waiver_holds_against_a_base_of_the_same_content_or_commit(consumer):
    def compare(base, code):
        consumer.bazel("run", "//ci:compare", "--", base, "//ci:n=2", code=code)
        return [use["state"] for use in consumer.rendered()[TWO]["waivers"]]

    base = commit_all(consumer.reset(PLAN, files=FILES).root)
    consumer.write({"elsewhere.txt": ""})
    later = commit_all(consumer.root)
    consumer.write({"ci/2.txt": LATENCY % 12})
    compare(base, code=1)
    consumer.bazel("run", "//ci:waive", "--", "s/w/cpu", "--reason", "On purpose")
    (waiver,) = (consumer.root / "ci/waivers").iterdir()
    assert compare(later, code=0) == ["applied"]

    # As if another machine had built other bytes from the same commit.
    text, count = re.subn(r"digest: .*", "digest: other", waiver.read_text())
    waiver.write_text(text)
    assert (count, compare(base, code=0)) == (1, ["applied"])


def test_the_waivers_that_438e1c7_stored_hold_against_their_bases_and_no_other(consumer):
    def states(*workloads):
        return {consumer.report(f"toy/{name}/cpu")["waivers"][0]["state"] for name in workloads}

    def compare(code):
        consumer.bazel("run", "//ci:compare", "--", "HEAD", *labels(of_commit), code=code)
        return states(*of_commit)

    def test(code):
        consumer.test(*labels(of_control), code=code)
        return states(*of_control)

    def labels(workloads):
        return [f"//ci:toy/{name}/cpu" for name in workloads]

    of_commit, of_control = ["files", "target", "wheels"], ["control_target", "control_wheels"]
    samples = ROOT / "tests/stored/438e1c7/bazel"
    consumer.reset("", (samples / "ci/targets.txt").read_text())
    shutil.copytree(samples, consumer.root, dirs_exist_ok=True)
    # This is not the commit that the waivers name, but it gives each case the same.
    commit_all(consumer.root)
    consumer.write({"ci/new": "12\n"})
    assert (compare(code=0), test(code=0)) == ({"applied"}, {"applied"})

    consumer.write(dict.fromkeys(["ci/new", "ci/old"], "10.1\n"))
    commit_all(consumer.root)
    consumer.write({"ci/new": "12\n"})
    assert (compare(code=1), test(code=3)) == ({"spent"}, {"spent"})


def test_a_new_value_runs_alone_and_a_dated_quarantine_has_the_plan_read_again(consumer):
    quarantine = "    compare: no\n    quarantine: {reason: r, until: 2999-01-01}\n"
    consumer.reset(
        PLAN.replace("{cpu: {}}", "{cpu: {}, idle: {variant: tpyo}}") + quarantine, files=FILES
    )
    assert consumer.test("//ci:s/w/cpu").executed == {ONE, TWO}
    consumer.edit("ci/plan.yml", "[1, 2]", "[1, 2, 3]")
    assert consumer.test("//ci:dtype=f32").executed == {THREE}
    # A warning is printed only when the plan is read.
    again = consumer.test()
    assert "'tpyo'" in again.text and not again.executed
