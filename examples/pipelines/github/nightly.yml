# Copy to .github/workflows/. Measures every case afresh, and looks for steps in the history.
name: Nightly benchmarks

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each run builds on the history that the one before it saved.
concurrency: nightly-benchmarks

jobs:
  nightly:
    runs-on: ubuntu-latest  # A runner of your own needs Bazelisk on PATH, as `bazel`.
    timeout-minutes: 300
    env:
      # On a runner with a GPU, add its platform: default,NAME
      PLATFORMS: default
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: recursive
          persist-credentials: false
      - uses: actions/cache/restore@v4
        id: builds
        with:
          path: |
            ~/.cache/benchplan
            ~/.cache/bazel-disk
          key: benchplan-${{ runner.os }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: benchplan-${{ runner.os }}-
      - uses: actions/cache/restore@v4
        id: history
        with:
          path: benchplan-history
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-
      - name: Configure Bazel
        run: |
          printf '\nbuild --disk_cache=~/.cache/bazel-disk --define=benchplan_platforms=%s\n' "$PLATFORMS" >> .bazelrc
          mkdir -p benchplan-history

      - name: Test
        run: bazel test //ci:all --keep_going --nocache_test_results --build_event_json_file=events.json
      - name: Add to the history
        if: ${{ !cancelled() }}
        run: bazel run //ci:history -- benchplan-history --build-events events.json
      - name: Report
        if: always()
        # Unlike //ci:report, this works when the package does not build.
        run: >-
          bazel run @rules_benchplan//:benchplan -- report bazel-testlogs --plan ci/plan.yml
          --build-events events.json --history benchplan-history --out benchplan-report

      - name: Pack the results
        if: always()
        run: tar -czhf testlogs.tar.gz --ignore-failed-read bazel-testlogs events.json
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: benchplan-report
          # GitHub may evict a cache, so the history is kept here too.
          path: |
            benchplan-report
            benchplan-history
            testlogs.tar.gz
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: benchplan-history
          key: ${{ steps.history.outputs.cache-primary-key }}
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: |
            ~/.cache/benchplan
            ~/.cache/bazel-disk
          key: ${{ steps.builds.outputs.cache-primary-key }}
