"""Leases across sandboxes and workspaces, and what the host tells a local test."""

import tempfile
from itertools import pairwise
from pathlib import Path

from tests.support.cards import Cards, uuid

WORKLOADS = ", ".join(f"w{number}: {{}}" for number in range(8))
PLAN = f"""
PLATFORMS:
  card: {{devices: [0, 1]}}
  cuda-undeclared: {{accelerator: nvidia}}
SUITES:
  s:
    platforms: {{card: {{pipelines: [ci]}}}}
    runner: sh
    compare: no
    args: [-c, 'date +%s.%N; echo $CUDA_VISIBLE_DEVICES; sleep 0.5; date +%s.%N']
    workloads: {{{WORKLOADS}}}
  none:
    platforms: {{cuda-undeclared: {{pipelines: [other]}}}}
    runner: 'true'
    compare: no
    workloads: {{w: {{}}}}
"""
FLAGS = ["--define=benchplan_platforms=all", "--jobs=8", "--local_test_jobs=8", "-t-"]
FLAGS += ["--strategy=TestRunner=linux-sandbox", "--sandbox_default_allow_network=false"]


def spans_by_device(*workspaces):
    spans = {}
    for workspace in workspaces:
        for number in range(8):
            start, device, end = workspace.printed(f"s/w{number}/card").splitlines()[-3:]
            assert workspace.report(f"s/w{number}/card")["device"]["ids"] == device
            spans.setdefault(device, []).append((float(start), float(end)))
    for used in spans.values():
        assert all(first[1] <= second[0] for first, second in pairwise(sorted(used)))
    return spans


def whole_logs(workspace):
    return b"".join(workspace.output(f"s/w{n}/card", "workload.log") for n in range(8))


def test_eight_sandboxed_tests_share_two_devices(consumer):
    consumer.reset(PLAN).test("//ci:s", *FLAGS)
    assert set(spans_by_device(consumer)) == {"0", "1"}
    assert b"waiting for a device" in whole_logs(consumer)


def test_bazel_starts_no_more_tests_than_there_are_devices(consumer):
    flags = [flag for flag in FLAGS if not flag.startswith("--local_test_jobs")]
    consumer.reset(PLAN).test("//ci:s", *flags, env={"CUDA_VISIBLE_DEVICES": "4"})
    assert set(spans_by_device(consumer)) == {"4"}
    assert b"waiting" not in whole_logs(consumer)


def test_leases_stay_inside_the_inherited_devices_and_hold_across_workspaces(consumer, neighbour):
    workspaces = [consumer.reset(PLAN), neighbour.reset(PLAN)]
    for workspace in workspaces:
        workspace.bazel("build", "//ci:s", *FLAGS)
    host = {"CUDA_VISIBLE_DEVICES": "2,3"}
    clients = [workspace.start("test", "//ci:s", *FLAGS, env=host) for workspace in workspaces]
    for client in clients:
        output, _ = client.communicate()
        assert client.returncode == 0, output
    assert set(spans_by_device(*workspaces)) == {"2", "3"}


def test_the_hosts_settings_reach_a_test_and_stay_out_of_its_key(consumer, tmp_path):
    test, name = "//ci:none", "none/w/cuda-undeclared"
    flags = ["--define=benchplan_platforms=all", "--incompatible_strict_action_env"]
    flags.append(f"--disk_cache={tmp_path}")
    consumer.reset(PLAN).test(test, *flags, code=3)
    assert "has no driver" in consumer.report(name)["reason"]
    # Not under /tmp, which the sandbox hides.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        cards = Cards(Path(folder, "driver"), 4)
        cards.set(2, pids=None)  # So that it cannot tell that `true` did not use it.
        host = {"LD_LIBRARY_PATH": str(cards.folder), "BENCHPLAN_LEASES": f"{folder}/leases"}
        first = {**host, "CUDA_VISIBLE_DEVICES": "2", "BENCHPLAN_WORKER": "first"}
        assert consumer.test(test, *flags, env=first).executed == {name}
        report = consumer.report(name)
        assert (report["device"]["uuids"], report["host"]["worker"]) == (uuid(2), "first")

        second = {**host, "CUDA_VISIBLE_DEVICES": "0,3", "BENCHPLAN_WORKER": "second"}
        assert consumer.test(test, *flags, env=second).executed == set()
        doctor = "@ci_plan//doctor:cuda-undeclared"
        said = consumer.bazel("test", doctor, *flags, "--test_output=all", env=second).text
        assert "Machine second" in said and f"leases hold in {folder}/leases" in said
        assert f"device 3 is Stand-in H100, {uuid(3)}" in said and uuid(2) not in said
    assert "libnvidia-ml.so.1 was not found" in consumer.bazel("run", "//ci:doctor", code=1).text
