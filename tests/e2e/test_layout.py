"""How Bazel builds the two sides: aligned, in one configuration, and from the same caches."""

import re
import tempfile

import pytest

from benchplan._devices.leases import lease
from tests.support.bazel import PLAN_TESTS, commit_all
from tests.support.layout import MAIN, kernel_after

PLAN = """
PLATFORMS: {cpu: {}}
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci]}}
    format: json
    compare: timing
    false_alarm_rate: 20%
    workloads:
      program: {runner: '//lib:new', control: '//lib:old'}
      shipped: {runner: '//lib:new', control: '//lib:old', layout: shipped}
      library:
        runner: python
        args: [-c, 'import ctypes; ctypes.CDLL("libnew.so").kernel()']
        libraries: ['//lib:libnew.so']
        control: {}
      wheel:
        runner: python
        args: [-m, load]
        wheels: ['kernel-{version}-py3-none-any.whl']
        control: {}
"""
# A binary holds the name of its configuration, in the path of a generated source.
LIBRARY = """
load("@rules_benchplan//bazel:defs.bzl", "wheel")
package(default_visibility = ["//ci:__pkg__"])
genrule(name = "generate", srcs = ["main.in"], outs = ["main.cc"], cmd = "cp $< $@")
[cc_binary(name = age, srcs = [age + ".cc", "main.cc"]) for age in ["new", "old"]]
cc_binary(name = "libnew.so", srcs = ["new.cc"], linkshared = True)
wheel(name = "wheel", distribution = "kernel", srcs = ["load.py", "libnew.so"])
"""
FILES = {
    "lib/BUILD": LIBRARY,
    "lib/main.in": MAIN + "const char* source = __FILE__;\n",
    "lib/new.cc": kernel_after(96),
    "lib/old.cc": kernel_after(64),
    "lib/load.py": "import ctypes; ctypes.CDLL(__file__.replace('load.py', 'libnew.so')).kernel()",
    ".bazelrc": """
        build -c opt
        test --config=kept --test_verbose_timeout_warnings
        test:kept --linkopt -Wl,--build-id=sha1
        try-import %workspace%/site.rc
    """,
    ".gitignore": "/bazel-*\n/benchplan-*\n/site.rc\n",
}
BUILD = PLAN_TESTS.replace(")", ', package = "//lib:wheel")')
NAMES = ["program", "shipped", "library", "wheel"]


def test_both_sides_are_aligned_in_one_configuration(consumer):
    def reports():
        return {name: consumer.report(f"s/{name}/cpu") for name in NAMES}

    def times():
        return {name: row["comparisons"][0]["current"] for name, row in reports().items()}

    consumer.reset(PLAN, BUILD, FILES)
    (consumer.root / "ci").rename(consumer.root / "benchplan-later")
    commit_all(consumer.root)  # The base has no plan, and its targets are not visible to ours.
    (consumer.root / "benchplan-later").rename(consumer.root / "ci")
    # As a CI job sets Bazel up: neither is in any commit.
    consumer.write({"site.rc": "build --copt=-frecord-gcc-switches\n"})
    consumer.edit(".bazelrc", "-c opt", "-c opt --disk_cache=benchplan-disk")

    outcome = consumer.test(code=3)
    assert [name for name, status in outcome.status.items() if status != "PASSED"] == [
        "s/shipped/cpu"
    ]
    assert times() == {"program": 10, "shipped": 42, "library": 10, "wheel": 10}

    printed = consumer.bazel("run", "//ci:compare", "--", "HEAD").text
    for report in reports().values():
        assert "identical" in [finding["kind"] for finding in report["findings"]]
    of_base = printed.partition("the control is")[2].partition("Build completed")[0]
    assert re.search(r"INFO: \d+ processes: .*disk cache hit", of_base), printed
    assert "sandbox" not in re.search(r"INFO: \d+ processes: .*", of_base)[0]
    consumer.test("//ci:s/program/cpu", "--noallow_analysis_cache_discard")

    consumer.write({"lib/new.cc": kernel_after(112)})
    consumer.bazel("run", "//ci:compare", "--", "HEAD", code=1)
    assert times() == {"program": 10, "shipped": 58, "library": 10, "wheel": 10}
    assert [name for name, row in reports().items() if row["status"] != "PASS"] == ["shipped"]


@pytest.fixture
def own_leases(monkeypatch):
    """Not under /tmp, which the sandbox hides."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        monkeypatch.setenv("BENCHPLAN_LEASES", folder)
        yield


def test_compare_and_bisect_say_what_a_running_case_does(consumer, own_leases):
    plan = PLAN.partition("      program:")[0] + "      w: {runner: cat, args: [t], data: [t]}\n"
    record = '{"type": "net", "metric": "time", "unit": "ms", "value": %d}\n'
    good = commit_all(consumer.reset(plan, files={"t": record % 10}).root)
    consumer.write({"t": record % 20})
    commit_all(consumer.root)
    compare = ["//ci:compare", "--", good]
    bisect = ["//ci:bisect", "--", "s/w/cpu", "--good", good, "--bad", "HEAD"]
    for command, last in ((compare, "1 of 1 case failed"), (bisect, "Culprit")):
        with lease(["cpu"], 1, 1, lambda: None):
            process = consumer.start("run", *command)
            assert any("benchplan: //ci:s/w/cpu: waiting for" in line for line in process.stdout)
        assert last in process.communicate()[0]
