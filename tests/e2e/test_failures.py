"""A plan or a download that fails stops only what needs it, and says why each time."""

import pytest

from benchplan._base.digests import file_digest
from tests.support.wheels import make_wheel

GOOD = """\
PLATFORMS: {cpu: {}}
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci]}}
    compare: no
    runner: 'true'
    workloads: {w: {}}
"""
UNRELATED = {"other/BUILD": 'genrule(name = "other", outs = ["out"], cmd = "touch $@")'}


def assert_plain(text):
    assert "Traceback" not in text
    assert "must create a directory" not in text


@pytest.mark.parametrize("mode", ["bzlmod", "workspace"])
def test_errors_come_all_at_once_spare_other_targets_and_go_with_a_fix(consumer, mode):
    consumer.reset(GOOD, files=UNRELATED)
    if mode == "workspace":
        consumer.without_bzlmod()
    consumer.test()
    consumer.write({"ci/plan.yml": GOOD + "    timeout: soon\n    args: ['{nope}']\n"})
    for command, code in [("test", 1), ("test", 1), ("query", 7)]:
        text = consumer.bazel(command, "//ci:all", code=code).text
        assert "\nci/plan.yml:8: " in text
        assert "\nci/plan.yml:9: " in text
        assert_plain(text)
    consumer.bazel("build", "//other")
    consumer.write({"ci/plan.yml": GOOD})
    outcome = consumer.test()
    assert (outcome.status, outcome.executed) == ({"s/w/cpu": "PASSED"}, set())


def test_a_failed_download_of_wheels_is_tried_again(consumer, tmp_path):
    wheel = make_wheel(tmp_path / "elsewhere", "demo")
    requirements = {"demo==1.0": file_digest(wheel)}
    pip_args = ["--no-index", f"--find-links={tmp_path}"]
    consumer.reset(GOOD, files=UNRELATED)
    with (consumer.root / "MODULE.bazel").open("a") as module:
        module.write(f"benchplan.wheels(name = 'w', {requirements=}, {pip_args=})\n")
        module.write("use_repo(benchplan, 'w')\n")
    for _ in range(2):
        text = consumer.bazel("build", "@w//:wheels", code=1).text
        assert "No matching distribution" in text
        assert "pip could not download demo==1.0" in text
        assert_plain(text)
    wheel.rename(tmp_path / wheel.name)
    assert wheel.name in consumer.bazel("cquery", "--output=files", "@w//:wheels").stdout
