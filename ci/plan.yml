# yaml-language-server: $schema=../docs/plan.schema.json
# It passes on any machine: the goldens are outputs only, and timing is held against a control.
CONST:
  efficiency_baseline: kernels-numpy-blas-cpu

PLATFORMS:
  kernels-numpy-blas-cpu:
    pool: cpu
  kernels-opencl-pocl-cpu:
    pool: cpu
  # `cuda` in its name makes it a GPU platform, skipped unless it is enabled.
  kernels-opencl-cuda-nvidia:
    pool: gpu

x-kernels: &kernels
  platforms:
    kernels-numpy-blas-cpu:
      pipelines: [ci, nightly]
      args: [--backend, numpy]
    kernels-opencl-pocl-cpu:
      pipelines: [ci, nightly]
      args: [--backend, opencl]
    kernels-opencl-cuda-nvidia:
      pipelines: [nightly]
      args: [--backend, opencl, --device-type, gpu]
  conda_env: ci/conda/kernels.yml
  wheels:
    - minikernels-{version}-py3-none-any.whl
    - kernelbench-{version}-py3-none-any.whl
  runner: kernelbench
  args: ['{workload}', --batch-size, '{batch_size}', --results, '{results}']
  # These kernels are too small to gain from threads, and would time the scheduler.
  env: {OPENBLAS_NUM_THREADS: '1', POCL_CPU_MAX_CU_COUNT: '1'}
  format: bench
  precision: high
  timeout: 5
  workloads:
    conv2d: &kernel
      platform_overrides:
        kernels-opencl-cuda-nvidia:
          conda_env: ci/conda/kernels-nvidia.yml
    matmul: *kernel
    attention: *kernel

SUITES:
  outputs:
    <<: *kernels
    params:
      ci: {batch_sizes: [2]}
      nightly: {batch_sizes: [2, 8]}
    compare: outputs

  infer:
    <<: *kernels
    params:
      ci: {batch_sizes: [1]}
      nightly: {batch_sizes: [1]}
    # A frozen copy of the kernels: as fast as they are, so a slowdown past 5% fails.
    control:
      append_args: [--released]
