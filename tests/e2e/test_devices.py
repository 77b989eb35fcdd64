"""Leases across sandboxes and workspaces."""

from itertools import pairwise

WORKLOADS = ", ".join(f"w{number}: {{}}" for number in range(8))
PLAN = f"""
PLATFORMS:
  card: {{devices: [0, 1]}}
  cuda-undeclared: {{}}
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


def test_eight_sandboxed_tests_share_two_devices(consumer):
    consumer.reset(PLAN).test("//ci:s", *FLAGS)
    assert set(spans_by_device(consumer)) == {"0", "1"}
    assert any("waiting for a device" in consumer.printed(f"s/w{n}/card") for n in range(8))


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


def test_a_gpu_case_without_a_device_is_an_error(consumer):
    consumer.reset(PLAN).test("//ci:none", *FLAGS, code=3, env={"CUDA_VISIBLE_DEVICES": ""})
    report = consumer.report("none/w/cuda-undeclared")
    assert report["status"] == "ERROR"
    assert "no device" in report["reason"]
