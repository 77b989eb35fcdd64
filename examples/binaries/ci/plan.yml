# `bazel test //ci:all` checks the answers.
# `bazel run //ci:compare -- origin/main` also times each binary against its build at that commit.
PLATFORMS:
  cpu: {}

SUITES:
  prefix_sum:
    platforms: {cpu: {pipelines: [ci]}}
    format: bench
    compare: outputs
    timeout: 2
    workloads:
      cc: {runner: '//prefix_sum:cc_bench'}
      py: {runner: '//prefix_sum:py_bench'}
