# Copy to .buildkite/. Agents need Python 3.10 or later, and keep their caches under ~/.cache.
# A doubled dollar sign leaves a variable to the agent's shell.
env:
  # On agents with a GPU, add its platform: default,NAME
  PLATFORMS: default
  # A folder that outlives the agent.
  HISTORY: /var/lib/benchplan/history

agents:
  queue: benchmarks

steps:
  - label: Compare with the base
    if: build.pull_request.id != null
    timeout_in_minutes: 120
    command: |
      printf '\nbuild --disk_cache=~/.cache/bazel-disk --define=benchplan_platforms=%s\n' "$$PLATFORMS" >> .bazelrc
      if [ "$$(git rev-parse --is-shallow-repository)" = true ]; then git fetch --unshallow origin; fi
      git fetch origin "$$BUILDKITE_PULL_REQUEST_BASE_BRANCH"
      status=0 style=success
      bazel run //ci:compare -- FETCH_HEAD || { status=1; style=error; }
      if [ -f benchplan-report/annotation.md ]; then
        buildkite-agent annotate --style "$$style" --context benchplan < benchplan-report/annotation.md
      fi
      exit "$$status"
    artifact_paths:
      - benchplan-report/*

  - label: Nightly benchmarks
    if: build.source == "schedule"
    timeout_in_minutes: 300
    command: |
      printf '\nbuild --disk_cache=~/.cache/bazel-disk --define=benchplan_platforms=%s\n' "$$PLATFORMS" >> .bazelrc
      mkdir -p "$$HISTORY"
      status=0
      bazel test //ci:all --keep_going --nocache_test_results --build_event_json_file=events.json || status=1
      bazel run //ci:history -- "$$HISTORY" --build-events events.json || status=1
      bazel run @rules_benchplan//:benchplan -- report bazel-testlogs --plan ci/plan.yml --build-events events.json --history "$$HISTORY" --annotate --out benchplan-report || status=1
      tar -czhf testlogs.tar.gz --ignore-failed-read bazel-testlogs events.json
      exit "$$status"
    artifact_paths:
      - benchplan-report/*
      - testlogs.tar.gz
