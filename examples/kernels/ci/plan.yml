# `bazel test //ci:all` checks the results of 18 cases, such as
# //ci:ops/softmax/cpu/dtype=bfloat16,shape=64x4096.
# `bazel run //ci:compare -- origin/main` also holds their latency and memory against that commit.
PLATFORMS:
  cpu: {}

SUITES:
  ops:
    platforms: {cpu: {pipelines: [ci]}}
    requirements: ci/requirements.txt
    python: '3.11'
    wheels: ['kernels-{version}-py3-none-linux_x86_64.whl']
    runner: python
    args: [ci/benchmark.py, '{workload}', '{dtype}', '{shape}']
    data: [ci/benchmark.py]
    format: bench
    matrix:
      dtype: [float32, bfloat16]
      shape: [512x256, 64x4096, 512x2048]
    compare: outputs
    metrics: ['*', process peak_memory]
    timeout: 10
    workloads:
      softmax: {}
      rms_norm: {}
      swiglu: {}
