"""`explain` and `shell` as Bazel targets, and a red test that explains itself."""

import json

from tests.support.bazel import commit_all, git

PLAN = """
PLATFORMS: {cpu: {}}
SUITES:
  ops:
    platforms: {cpu: {pipelines: [ci]}}
    runner: python
    format: bench
    wheels: ['kernels-{version}-py3-none-any.whl']
    control: {env: {PASSES: 2}}
    matrix: {n: [1]}
    workloads:
      softmax: {args: [ci/softmax.py], data: [ci/softmax.py], explain: yes}
"""
BUILD = """
wheel(name = "kernels", distribution = "kernels", srcs = ["kernels.py"], strip_prefix = "ci")
plan_tests(name = "plan", plan = PLAN, package = ":kernels")
"""
FILES = {
    "ci/kernels.py": """
        import os, time
        PASSES = int(os.getenv("PASSES", 1))
        def exponentiate():
            time.sleep(0.004)
        def normalise():
            time.sleep(0.002 * PASSES)
    """,
    "ci/softmax.py": """
        import kernels
        from benchplan import bench
        bench.time("softmax", lambda: (kernels.exponentiate(), kernels.normalise()))
    """,
}
CASE = "ops/softmax/cpu/n=1"
PRINT = ["--", "python", "-c", "import kernels; print(kernels.PASSES); exit(7)"]


def test_from_a_red_test_to_the_function_and_into_either_side(consumer):
    commit_all(consumer.reset(PLAN, BUILD, FILES).root)
    consumer.edit("ci/kernels.py", ", 1))", ", 12))")

    # Off our own PATH, only the runner can supply py-spy.
    red = consumer.test("//ci:all", "--test_env=PATH=/usr/bin:/bin", code=3)
    assert "profile:   normalise in kernels.py is " in red.text, red
    assert b"normalise" in consumer.output(CASE, "profiles/control/stacks.txt")

    explained = consumer.bazel("run", "//ci:explain", "--", CASE, "--against", "HEAD", "--json")
    explanation = json.loads(explained.stdout)
    # The commit has replaced the plan's control, and with it that control's variable.
    assert explanation["differences"] == []
    first = explanation["parts"][0]
    assert (first["name"], first["treatment"] > 2 * first["control"]) == ("normalise", True)
    assert len(list(consumer.root.glob("benchplan-explained/**/stacks.txt"))) == 2

    shell = ["run", "//ci:shell", "--", f"//ci:{CASE}"]
    assert consumer.bazel(*shell, "--control", *PRINT, code=7).stdout == "2\n"
    assert consumer.bazel(*shell, *PRINT, code=7).stdout == "12\n"
    assert git(consumer.root, "diff", "--name-only") == "ci/kernels.py"
