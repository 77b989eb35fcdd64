# Copy to .github/workflows/. Times a pull request against its base, on one machine.
name: Benchmarks of a pull request

# Without `merge_group`, a merge queue that requires this check would wait for ever.
on: [pull_request, merge_group]

permissions:
  contents: read

concurrency:
  group: benchmarks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    # For a runner of your own, put its label into the repository's variable BENCHPLAN_RUNNER. It needs
    # Bazelisk on PATH, as `bazel`. A fork's code stays on GitHub's runners until it is in the merge
    # queue. A fork can edit this file too, so also require approval for all outside contributors' runs.
    runs-on: >-
      ${{ (github.event_name == 'merge_group' || github.event.pull_request.head.repo.full_name == github.repository)
      && vars.BENCHPLAN_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 120
    env:
      BASE: ${{ github.event.merge_group.base_sha || 'HEAD^1' }}
    steps:
      - uses: actions/checkout@v4
        with:
          # The base is built from this checkout's history, and from that of its submodules.
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - uses: actions/cache/restore@v4
        with:
          path: |
            ~/.cache/benchplan
            ~/.cache/bazel-disk
          key: benchplan-${{ runner.os }}-${{ github.run_id }}
          restore-keys: benchplan-${{ runner.os }}-
      - name: Configure Bazel
        env:
          # For a runner with a GPU, set the variable BENCHPLAN_PLATFORMS to default,NAME.
          PLATFORMS: ${{ runner.environment == 'self-hosted' && vars.BENCHPLAN_PLATFORMS || 'default' }}
        run: printf '\nbuild --disk_cache=~/.cache/bazel-disk --define=benchplan_platforms=%s\n' "$PLATFORMS" >> .bazelrc

      - name: Compare with the base
        run: bazel run //ci:compare -- "$BASE"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: benchplan-report
          path: benchplan-report
