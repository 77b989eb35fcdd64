# `bazel test //ci:all` checks the answer, on a machine with an NVIDIA card.
# `bazel run //ci:compare -- origin/main` also times the kernel against its build at that commit.
PLATFORMS:
  cuda: {accelerator: nvidia}

SUITES:
  kernels:
    platforms: {cuda: {pipelines: [ci]}}
    format: bench
    compare: outputs
    timeout: 5
    workloads:
      saxpy: {runner: '//saxpy:bench'}
