"""From a plan to targets: names, diagnostics, and what reaches a workload."""

import json
import re
from xml.etree import ElementTree

HEAD = """
PLATFORMS: {cpu: {}}
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci]}}
    compare: no
"""


def query(workspace, expression):
    return set(workspace.bazel("query", expression).stdout.splitlines())


def test_plaidmls_plan_gives_its_253_tests_and_builds_no_environment(consumer, conformance):
    consumer.reset((conformance / "plaidml/plan.yml").read_bytes())
    consumer.write({"ci/conda/tensorflow.yml": "dependencies: [no-such-package]"})
    listed = consumer.bazel("query", "kind(py_test, //ci:all)")
    tests = set(listed.stdout.split())
    rows = map(json.loads, (conformance / "plaidml/cases.jsonl").read_text().splitlines())
    labels = {"//ci:{suite}/{workload}/{platform}".format(**row) for row in rows}
    assert (len(tests), len(labels)) == (253, 199)
    assert {re.sub(r"/bs\d+$", "", test) for test in tests} == labels
    assert labels <= query(consumer, "//ci:all")
    assert "installing packages" not in listed.text
    assert re.search(r"ci/plan\.yml:\d+: warning: .*keras-stripe-ocl-neo", listed.text)
    assert len(query(consumer, "tests(//ci:train)")) == 108


def test_suites_and_pipelines_may_share_a_name_or_take_a_reserved_one(consumer):
    consumer.reset("""
        PLATFORMS: {cpu: {}}
        x-suite: &suite {runner: 'true', compare: no, workloads: {w: {}}}
        SUITES:
          train: {<<: *suite, platforms: {cpu: {pipelines: [all]}}}
          other: {<<: *suite, platforms: {cpu: {pipelines: [train, shell]}}}
        """)
    listed = consumer.bazel("query", "kind(test_suite, //ci:all)", "--output=xml").stdout
    suites = {
        rule.get("name"): {test.get("value") for test in rule.find("list[@name='tests']")}
        for rule in ElementTree.fromstring(listed)
    }
    train, other = "//ci:train/w/cpu", "//ci:other/w/cpu"
    assert suites["//ci:train"] == {train, other}
    assert suites["//ci:train.suite"] == {train}
    assert suites["//ci:train.pipeline"] == {other}
    assert suites["//ci:all.pipeline"] == {train}
    assert suites["//ci:shell.pipeline"] == {other}
    assert {"//ci:shell", "//ci:explain"} <= query(consumer, "kind(py_binary, //ci:all)")


def test_warnings_notes_and_misspellings_are_pointed_out_and_strict_fails_on_a_warning(consumer):
    workloads = "{w: {quarantine: {reason: r, until: 2020-01-01}}}"
    plan = HEAD + f"    runner: 'true'\n    workloads: {workloads}\n    timeout: 90\n"
    consumer.reset(plan, 'plan_tests(name = "plan", plan = PLAN, strict = True)')
    misspelt = "--define=benchplan_platforms=default,gup"
    outcome = consumer.test("//ci:all", misspelt, code=3)
    assert outcome.status == {"plan.check": "FAILED", "s/w/cpu": "PASSED"}
    assert "ci/plan.yml:8: warning: this quarantine ended" in outcome.text
    assert "--test_timeout=" in outcome.text  # 90 minutes are beyond Bazel's longest.
    assert outcome.text.count("'gup' is no platform") == 1
    assert "choose from all, default, cpu" in outcome.text
    consumer.edit("ci/plan.yml", "2020", "2999")
    consumer.test("//ci:plan.check", misspelt)
    consumer.write({"ci/s/BUILD": ""})
    assert "rename the suite, or pass `prefix`" in consumer.test(code=1).text


def test_a_skipped_suite_of_several_batch_sizes_says_what_to_pass(consumer):
    consumer.reset("""
        PLATFORMS: {cpu: {}, cuda-big: {}}
        SUITES:
          s:
            platforms: {cuda-big: {pipelines: [ci]}}
            params: {ci: {batch_sizes: [1, 2]}}
            runner: 'true'
            workloads: {w: {}}
        """)
    outcome = consumer.test("//ci:s/w/cuda-big", code=None)
    assert set(outcome.status.values()) == {"SKIPPED"}
    assert "pass --define=benchplan_platforms=default,cuda-big" in outcome.text


def test_names_and_arguments_stay_text(consumer):
    plan = """
        PLATFORMS: {'on': {exec_properties: {note: '"); fail("é'}}}
        SUITES:
          3.10:
            platforms: {'on': {pipelines: [a b]}}
            runner: printf
            compare: no
            args: ['<%s>', '{workload}', 1.10, no, '', '$(HOME) "x" \\n', '{{é}}']
            workloads: {google/bert: {}, 'crème "brûlée"': {}, ../..: {}}
        """
    outcome = consumer.reset(plan).test("//ci:a_b")
    assert set(outcome.status) == {"3.10/google/bert/on", "3.10/creme__brulee_/on", "3.10/__/__/on"}
    printed = consumer.printed("3.10/creme__brulee_/on")
    assert printed == '<crème "brûlée"><1.10><no><><$(HOME) "x" \\n><{é}>\n'


def test_bazel_run_passes_arguments_on_and_says_where_the_results_are(consumer):
    consumer.reset(HEAD + "    runner: printf\n    workloads: {w: {args: ['<%s>']}}\n")
    out = consumer.bazel("run", "//ci:s/w/cpu", "--", "two words", "--flag").stdout
    assert "<two words><--flag>" in out
    folder = consumer.root / "benchplan-results/s/w/cpu/BATCH_SIZE=0"
    assert f"{folder.parent}\n" in out
    assert json.loads((folder / "report.json").read_text())["command"][-1] == "--flag"


def test_files_labels_and_variables_reach_the_workload_and_nothing_else_does(consumer):
    plan = (
        HEAD
        + """\
    workloads:
      cwd: {runner: python, cwd: other/pkg, args: [main.py]}
      undeclared: {runner: python, data: [other/pkg/main.py], args: [other/pkg/main.py]}
      script: {runner: other/run.sh}
      generated: {runner: cat, data: [':made', 'other/*.txt'], args: [ci/made.txt, other/a b.txt]}
      python_binary: {runner: ':tool', args: [x]}
      c_binary: {runner: '//ci:native'}
      unoptimized: {runner: '//ci:native', format: walltime, compare: timing}
      isolated: {runner: python3, args: [-c, 'import numpy']}
      variables: {runner: env, env: {MODE: fast}, pass_env: [HUB_TOKEN]}
"""
    )
    build = """
        genrule(name = "made", outs = ["made.txt"], cmd = "echo built > $@")
        py_binary(name = "tool", srcs = ["tool.py"], data = ["made.txt"])
        cc_binary(name = "native", srcs = ["native.c"])
        plan_tests(name = "plan", plan = PLAN)
        """
    files = {
        "other/pkg/BUILD": "",
        "other/pkg/main.py": "import sibling",
        "other/pkg/sibling.py": "print('sibling')",
        "other/run.sh": "#!/bin/sh\necho script\n",
        "other/a b.txt": "globbed\n",
        "ci/tool.py": "import sys; print('tool', sys.argv[1], open('ci/made.txt').read().strip())",
        "ci/native.c": '#include <stdio.h>\nint main() { puts("native"); }\n',
    }
    consumer.reset(plan, build, files)
    (consumer.root / "other/run.sh").chmod(0o755)
    host = {"HUB_TOKEN": "hub-secret-1", "OTHER_SECRET": "other-secret-2"}
    outcome = consumer.test(code=3, env=host)
    failed = {name for name, status in outcome.status.items() if status != "PASSED"}
    assert failed == {"s/undeclared/cpu", "s/isolated/cpu", "s/unoptimized/cpu"}
    assert "without optimization (//ci:native)" in consumer.report("s/unoptimized/cpu")["reason"]
    assert "No module named 'sibling'" in consumer.report("s/undeclared/cpu")["reason"]
    assert "No module named 'numpy'" in consumer.report("s/isolated/cpu")["reason"]
    assert consumer.printed("s/cwd/cpu") == "sibling\n"
    assert consumer.printed("s/script/cpu") == "script\n"
    assert consumer.printed("s/generated/cpu") == "built\nglobbed\n"
    assert consumer.printed("s/python_binary/cpu") == "tool x built\n"
    assert consumer.printed("s/c_binary/cpu") == "native\n"
    variables = consumer.printed("s/variables/cpu")
    assert "MODE=fast" in variables
    assert "HUB_TOKEN=[redacted]" in variables
    consumer.bazel("run", "//ci:report", code=1, env=host)
    written = [*(consumer.root / "benchplan-report").iterdir(), *consumer.logs("s").rglob("test.*")]
    for path in filter(lambda path: path.is_file(), written):
        assert b"-secret-" not in path.read_bytes(), path


def test_two_plans_in_one_package_and_one_in_the_root(consumer):
    plan = HEAD + "    runner: 'true'\n    workloads: {w: {}}\n"
    build = """
        load("@second//:plan.bzl", SECOND = "PLAN")
        plan_tests(name = "plan", plan = PLAN)
        plan_tests(name = "second", plan = SECOND, prefix = "second/")
        """
    root = """
        load("@second//:plan.bzl", "PLAN")
        load("@rules_benchplan//bazel:defs.bzl", "plan_tests")
        plan_tests(name = "plan", plan = PLAN)
        """
    consumer.reset(plan, build, {"second.yml": plan.replace("w:", "x:"), "BUILD": root})
    with (consumer.root / "MODULE.bazel").open("a") as module:
        module.write('benchplan.plan(name = "second", file = "//:second.yml")\n')
        module.write('use_repo(benchplan, "second")\n')
    assert set(consumer.test("//...").status) == {"s/w/cpu", "second/s/x/cpu", "s/x/cpu"}
    for tool, name in [("//ci:second/report", "second/s/x/cpu"), ("//:report", "s/x/cpu")]:
        consumer.bazel("run", tool)
        assert set(consumer.rendered()) == {name}


def test_the_consumers_own_python_is_left_alone(consumer):
    plan = HEAD + "    runner: 'true'\n    workloads: {w: {}}\n"
    build = 'py_binary(name = "own", srcs = ["own.py"])\nplan_tests(name = "plan", plan = PLAN)'
    consumer.reset(plan, build, {"ci/own.py": "import sys; print(sys.executable)"})
    assert "benchplan_runtime" not in consumer.bazel("run", "//ci:own").stdout
    assert "benchplan" not in consumer.bazel("cquery", "deps(//ci:own)").stdout
