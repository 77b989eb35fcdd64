# Copy to .github/workflows/. Times a pull request against its base, on one machine.
name: Benchmarks of a pull request

on: pull_request

permissions:
  contents: read

concurrency:
  group: benchmarks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-latest  # A runner of your own needs Bazelisk on PATH, as `bazel`.
    timeout-minutes: 120
    env:
      # On a runner with a GPU, add its platform: default,NAME
      PLATFORMS: default
    steps:
      - uses: actions/checkout@v4
        with:
          # The merge commit, and its first parent: the base.
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/cache/restore@v4
        with:
          path: |
            ~/.cache/benchplan
            ~/.cache/bazel-disk
          key: benchplan-${{ runner.os }}-${{ github.run_id }}
          restore-keys: benchplan-${{ runner.os }}-
      - name: Configure Bazel
        run: printf '\nbuild --disk_cache=~/.cache/bazel-disk --define=benchplan_platforms=%s\n' "$PLATFORMS" >> .bazelrc

      - name: Compare with the base
        run: bazel run //ci:compare -- HEAD^1

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: benchplan-report
          path: benchplan-report
