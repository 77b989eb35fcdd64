import os
import re
import subprocess

from tests.support.bazel import ROOT

# A red case gives 1, or 3 from `bazel test`. Any other code would be a mistake in the page.
MUST_FAIL = r"code=0; \1 || code=$?; [[ $code == [13] ]]"


def follow(heading, workspace, source):
    """Runs the section's commands in one shell, and returns what they print."""
    page = (ROOT / "docs/tutorial.md").read_text()
    section = page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    script = re.sub(r"(?m)^(.*)  # fails$", MUST_FAIL, "".join(blocks))
    author = {"NAME": "test", "EMAIL": "test@example.invalid"}
    env = {f"GIT_{who}_{key}": author[key] for who in ("AUTHOR", "COMMITTER") for key in author}
    done = subprocess.run(
        ["bash", "-e", "-c", script],
        cwd=workspace.root,
        env={**os.environ, **env, "RULES": str(source)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_the_tutorials_commands_do_what_it_says(source, consumer):
    workspace = consumer.empty()
    printed = follow("A Python function", workspace, source)
    for said in ("Missing baseline", "Executed 0 out of 2", "x slower"):
        assert said in printed
    row = workspace.rendered()["demo/sort/cpu"]
    assert (row["status"], row["comparisons"][0]["verdict"]) == ("FAIL", "slower")
    assert row["comparisons"][0]["pairs"] > 0


def test_the_cpp_tutorials_commands_do_what_it_says(source, consumer):
    workspace = consumer.empty()
    printed = follow("A C++ kernel", workspace, source)
    assert re.search(r"dot \[n=65536\].*x slower", printed)
    row = workspace.rendered()["kernels/dot/cpu"]
    assert (row["status"], row["comparisons"]) == ("PASS", [])
