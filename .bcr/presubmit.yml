# The rules run on Linux only, and make their runner from a Python 3.10 or later.
bcr_test_module:
  module_path: examples/minimal
  matrix:
    platform: [ubuntu2204, ubuntu2404]
    bazel: [7.x, 8.x, 9.x]
  tasks:
    run_plan:
      name: Run the smallest plan
      platform: ${{ platform }}
      bazel: ${{ bazel }}
      test_targets:
        - //ci:all
