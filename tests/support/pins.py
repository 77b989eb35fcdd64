"""A workspace whose speed depends on a pinned package: `dep` 2.0 does twice the work of 1.0."""

from tests.support.wheels import make_wheel

_PLAN = """
PLATFORMS: {cpu: {}}
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci]}}
    runner: python
    requirements: ci/requirements.txt
    compare: timing
    workloads:
      wheel:
        format: bench
        args: [ci/timed.py]
        data: [ci/timed.py]
        wheels: ['kernel-{version}-py3-none-any.whl']
      script: {format: json, args: [ci/counted.py], data: [ci/counted.py]}
"""
_BUILD = """
wheel(name = "kernel", distribution = "kernel", srcs = ["kernel.py"], requires = ["dep"])
plan_tests(name = "plan", plan = PLAN, package = ":kernel")
"""
_FILES = {
    "ci/requirements.txt": "--no-index\n--find-links wheels\ndep==1.0\n",
    "ci/kernel.py": "import dep\ndef run(): return sum(n * n for n in range(dep.STEPS))\n",
    "ci/timed.py": "import kernel\nfrom benchplan import bench\nbench.time('run', kernel.run)\n",
    "ci/counted.py": """
        import dep
        print('{"type": "net", "metric": "latency", "unit": "ms", "value": %d}' % dep.STEPS)
        """,
}


def with_a_pinned_dependency(workspace):
    folder = workspace.reset(_PLAN, _BUILD, _FILES).root / "ci/wheels"
    make_wheel(folder, "dep", {"dep.py": "STEPS = 10_000"}, version="1.0")
    make_wheel(folder, "dep", {"dep.py": "STEPS = 20_000", "added.py": ""}, version="2.0")
    return workspace
