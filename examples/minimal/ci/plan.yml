# Each suite, workload and platform below is one test: //ci:smoke/hello/cpu.
# docs/plan.md in rules_benchplan has every key.
PLATFORMS:
  cpu: {accelerator: none}  # Its workloads see no GPU.
  # h100: {accelerator: nvidia}  # A GPU platform: its tests are skipped until it is enabled.

SUITES:
  smoke:
    platforms:
      cpu: {pipelines: [ci]}
    # A program on PATH, a script, or a Bazel label. `requirements` and `wheels` add packages.
    runner: python3
    format: bench  # It uses benchplan.bench. Other formats read what a benchmark prints.
    # To judge timing too, remove this line and name a `control` to time against,
    # or store a baseline with `bazel run //ci:accept`.
    compare: outputs
    timeout: 1  # Minutes.
    workloads:
      hello:
        args: [ci/hello_bench.py]
        data: [ci/hello_bench.py]
