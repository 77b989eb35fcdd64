# yaml-language-server: $schema=../docs/plan.schema.json
# `bazel test //ci:all` checks each kernel's results, and passes on any machine.
# `bazel run //ci:compare -- origin/main` also holds its time against that commit's.
PLATFORMS:
  cpu: {}
  gpu: {accelerator: nvidia}  # Skipped unless it is enabled.

SUITES:
  ops:
    platforms:
      cpu: {pipelines: [ci, nightly]}
      gpu: {pipelines: [nightly]}
    conda_env: ci/conda/kernels.yml
    wheels: ['minikernels-{version}-py3-none-any.whl']
    runner: python
    args: [ci/benchmark.py, '{workload}', '{backend}', '{platform}']
    data: [ci/benchmark.py]
    # These kernels are too small to gain from threads, and would time the scheduler.
    env: {OPENBLAS_NUM_THREADS: 1, POCL_CPU_MAX_CU_COUNT: 1}
    format: bench
    compare: outputs
    timeout: 5
    matrix:
      backend: [numpy, opencl]
    matrix_exclude:
      - {platform: gpu, backend: numpy}
    matrix_overrides:
      platform=gpu: {conda_env: ci/conda/kernels-nvidia.yml}
    workloads: [attention, conv2d, matmul]
