"""Takes a passing case of each format, breaks one thing at random, and never gets a pass."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchplan._formats.format import plan_formats
from tests.support.tool_outputs import GENERAL, OPTIONS, TOOLS, table

pytestmark = pytest.mark.slow

LAUNCHES = 3
# Each side counts its launches in its own home. A launch without files of its own gets `any`.
SCRIPT = """
echo >> "$HOME/n"; from=${SIDE:-new}/$(wc -l < "$HOME/n")
[ -d $from ] || from=${SIDE:-new}/any
cp $from/* "$1"; cd "$1"; . ./act
"""
ACT = """
[ ! -e printed ] || cat printed
[ ! -e sent ] || cat sent > "$BENCHPLAN_BENCH/messages"
"""
PROFILE = """shape: ({name},) ; datatype: torch.float32
------------------  ------------  ------------
              Name    Self CPU %  CPU time avg
------------------  ------------  ------------
           aten::w        50.00%      {time:.3f}us
------------------  ------------  ------------
"""


def records(marker, rows):
    return "".join(
        f"{marker}{json.dumps({'type': name, 'metric': 'latency', 'unit': 'ms', 'value': time})}\n"
        for name, time in rows.items()
    )


def messages(rows):
    value = {"protocol": 1, "kind": "value", "unit": "ms"}
    return "".join(f"{json.dumps({**value, 'name': n, 'value': t})}\n" for n, t in rows.items())


# For each format: the file that holds rows of names and times, and its text.
WRITERS = {
    "plaidml": ("result.json", json.dumps),
    "observer": ("printed", lambda rows: records("PyTorchObserver ", rows)),
    "json": ("printed", lambda rows: records("", rows)),
    "profiler": (
        "printed",
        lambda rows: "".join(PROFILE.format(name=n, time=time) for n, time in rows.items()),
    ),
    "op_summary": ("t.csv", lambda rows: table("case_name;op_name;time(us)", "{};op;{}", rows)),
    "dynamo": ("t.csv", lambda rows: table("dev,name,abs_latency", "cpu,{},{}", rows)),
    **TOOLS,
    **GENERAL,
    "bench": ("sent", messages),
    "walltime": ("unread", str),
}


class Subject:
    """A case that passes, until `spoil` changes the files of some of the treatment's launches."""

    def __init__(self, bench, format, control):
        self.bench, self.format, self.control = bench, format, control
        self.file, self.text = WRITERS[format]
        names = ["execution_duration"] if format == "plaidml" else ["a", "b", "c"]
        self.rows = {name: float(10 + number) for number, name in enumerate(names)}
        self.options = {"format": format, "compare": "yes", "precision": "high"}
        self.options.update(OPTIONS.get(format, {}))
        if format == "dynamo":
            self.options["models"] = names
        if format == "walltime":  # No noise of a busy machine comes near this.
            self.options["tolerance"] = "100000%"
        if control:
            # So only a breakage can make it red, and never a want of pairs.
            self.options.update(control={"env": {"SIDE": "old"}}, inconclusive="pass")
            self.options["max_pairs"] = LAUNCHES
        else:
            self.options["repeat"] = LAUNCHES

    def write(self, folder, rows=None, outputs=(1.0, 2.0), cut=False, last=""):
        folder = Path(folder)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        text = self.text(self.rows if rows is None else rows)
        # Nothing shows a cut within a table's last number, so this one falls before it.
        (folder / self.file).write_text(text[: 18 if self.format == "csv" else 25] if cut else text)
        (folder / "act").write_text(ACT + last)
        if outputs is not None:
            np.save(folder / "result.npy", np.array(outputs))

    def run(self, **options):
        return self.bench.plan(SCRIPT, **self.options | options).run()

    def mend(self):
        shutil.rmtree("new", ignore_errors=True)
        self.write("new/any")
        self.write("old/any")

    def breakages(self, chance):
        name = chance.choice(list(self.rows))
        others = {key: time for key, time in self.rows.items() if key != name}
        yield "drops its output", {"outputs": None}
        yield "drops part of its output", {"outputs": [1.0]}
        yield "corrupts its output", {"outputs": [1.0, chance.choice([np.nan, 2.1, np.inf])]}
        yield "crashes after its results", {"last": "exit 1"}
        if self.format != "walltime":
            yield "drops a series", {"rows": others}
            yield "renames a series", {"rows": {**others, f"{name}2": self.rows[name]}}
            yield "zeroes a time", {"rows": {**self.rows, name: chance.choice([0.0, -1.0])}}
            yield "cuts its results off", {"cut": True}


def test_every_format_is_tried():
    assert set(WRITERS) == set(plan_formats())


@pytest.mark.parametrize("control", [False, True], ids=["stored", "control"])
@pytest.mark.parametrize("format", WRITERS)
def test_no_breakage_passes(bench, format, control):
    chance = random.Random(f"{format} {control}")
    subject = Subject(bench, format, control)
    subject.mend()
    subject.run()
    assert bench.accept().code == 0
    assert subject.run().code == 0
    for what, change in subject.breakages(chance):
        launch = chance.choice(["any", *range(1, LAUNCHES + 1)])
        subject.mend()
        subject.write(f"new/{launch}", **change)
        done = subject.run()
        assert done.code == 1, f"launch {launch} {what}: {done.out}"


@pytest.mark.parametrize("format", WRITERS)
def test_no_budget_is_small_enough_to_hide_a_large_slowdown(bench, format):
    chance = random.Random(format)
    subject = Subject(bench, format, control=True)
    subject.mend()
    name = chance.choice(list(subject.rows))
    slower = {**subject.rows, name: subject.rows[name] * chance.uniform(2, 50)}
    subject.write("new/any", slower, last="sleep 0.5" if format == "walltime" else "")
    pairs = 1 if format == "walltime" else chance.randint(1, 11)
    done = subject.run(max_pairs=pairs, inconclusive="fail", precision="untested", tolerance="5%")
    assert (done.code, done.status) == (1, "ERROR")
    assert "before it could say `slower`; raise `max_pairs` to" in done.report["reason"]


@pytest.mark.parametrize("launch", range(1, LAUNCHES + 1))
@pytest.mark.parametrize(
    "rows", [{"a": "pass"}, {"a": "pass", "B": "pass"}, {"a": "pass", "b": ""}]
)
def test_no_launch_may_drop_rename_or_blank_an_accuracy_row(bench, launch, rows):
    subject = Subject(bench, "dynamo", control=False)
    subject.text = lambda rows: table("dev,name,accuracy", "cpu,{},{}", rows)
    subject.rows = {"a": "pass", "b": "pass"}
    subject.options.update(models=["a", "b"], precision="untested")
    subject.mend()
    assert subject.run().status == "PASS"
    subject.write(f"new/{launch}", rows)
    assert subject.run().code == 1
