"""Our verdicts against those of torch.testing.assert_close, through a real launch."""

import itertools
import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.support.bazel import ROOT


@pytest.mark.slow
def test_the_verdicts_differ_only_as_the_docs_say(bench, torch_python):
    shutil.copy(ROOT / "tests/support/torch_verdicts.py", "work.py")
    options = {"format": "bench", "compare": "outputs"}
    done = bench.plan(runner=str(torch_python), args=["work.py"], **options).run()
    assert Path("verdicts.json").exists(), bench.log()
    theirs = json.loads(Path("verdicts.json").read_text())
    ours = {row["name"]: row["passed"] for row in done.report["outputs"]}

    assert [name for name, steps in theirs.items() if ours[name] != steps["all zeros"]] == []
    assert [ours[name] for name in ours.keys() - theirs] == [True] * 7

    # Each dtype has many of both verdicts, and each listed difference is real.
    counts = Counter((name.split()[0], ours[name]) for name in theirs)
    assert len(counts) == 14 and min(counts.values()) >= 30
    differences = Counter(
        step
        for steps in theirs.values()
        for (_, before), (step, after) in itertools.pairwise(steps.items())
        if before != after
    )
    assert set(differences) == {"both NaN", "wider reference", "rounding", "small", "not finite"}
    assert differences["rounding"] < len(theirs) / 100
