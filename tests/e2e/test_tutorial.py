import os
import re
import subprocess

from tests.support.bazel import ROOT


def test_the_tutorials_commands_do_what_it_says(source, consumer):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    script = re.sub(r"(?m)^(.*)  # fails$", r"if \1; then exit 99; fi", "".join(blocks))
    author = {"NAME": "test", "EMAIL": "test@example.invalid"}
    env = {f"GIT_{who}_{key}": author[key] for who in ("AUTHOR", "COMMITTER") for key in author}
    workspace = consumer.empty()
    done = subprocess.run(
        ["bash", "-e", "-c", script],
        cwd=workspace.root,
        env={**os.environ, **env, "RULES": str(source)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    for said in ("Missing baseline", "Executed 0 out of 2", "x slower", "the control"):
        assert said in done.stdout
    row = workspace.rendered()["demo/sort/cpu"]
    assert (row["status"], row["comparisons"][0]["verdict"]) == ("FAIL", "slower")
    assert row["comparisons"][0]["pairs"] > 0
