"""docs/formats.md names every field, and what release 0.1.0 stored is still read whole."""

import json
import re
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

from benchplan._environments.lock import recipe_for
from benchplan._formats.format import FORMATS, read_baseline
from benchplan._formats.outputs.arrays import read_npy
from benchplan._history.store import read_alarms, read_runs
from benchplan._model.case import Environment
from benchplan._model.case_id import CaseId
from benchplan._model.codec import NewerFormatError, StoredFormat
from benchplan._model.explanation import Explanation
from benchplan._model.observation import BENCH_RESULTS, BenchResults, Launch
from benchplan._model.outputs import OutputResult
from benchplan._model.references import BASELINE, Baseline
from benchplan._model.report import Report
from benchplan._model.series import Check, Series
from benchplan._model.verdict import Change, Comparison, Finding, Status

ROOT = Path(__file__).parents[2]
V1 = ROOT / "tests/stored/v1"
MANUAL = (ROOT / "docs/formats.md").read_text("utf-8")


def stored(pattern):
    return [json.loads(path.read_bytes()) for path in sorted(V1.glob(pattern))]


def kept(new, old):
    """Returns `new` without the keys that were added since `old` was written."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: kept(new[key], old[key]) for key in new if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(kept, new, old))
    return new


def assert_whole(new, old):
    assert old
    assert kept(new, old) == old


@pytest.fixture(autouse=True)
def on_the_samples_hardware(monkeypatch):
    monkeypatch.setattr("benchplan._sampling.host._cpu_model", lambda: "Toy CPU")


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(V1, tmp_path / "v1"))


@pytest.fixture
def written_today(benchplan, copy):
    assert benchplan("report", "results", "--out", "out", "--commit", "c1").code == 1
    return json.loads(Path("out/results.json").read_bytes())


def documented(heading):
    section = re.split(r"\n#+ ", MANUAL.partition(f"# {heading}\n")[2])[0]
    return set(re.findall(r"`(.+?)`", " ".join(re.findall(r"(?m)^\| (.*?) \|", section))))


@pytest.mark.parametrize(
    ("heading", "keys"),
    [
        ("report.json", Report(CaseId("s", "w", "p"), status="PASS").to_json()),
        ("A finding", Finding.__annotations__),
        ("A launch", Launch.__annotations__),
        ("An explanation", Explanation.__annotations__),
        ("A series", Series.__annotations__),
        ("A check", Check.__annotations__),
        ("An output", OutputResult.__annotations__),
        ("A comparison", Comparison.__annotations__),
        ("baseline.json", BASELINE.encode(Baseline([]))),
        ("bench.json", BENCH_RESULTS.encode(BenchResults([]))),
    ],
)
def test_exactly_the_fields_are_documented(heading, keys):
    assert documented(heading) == set(keys)


def test_every_verdict_is_documented():
    words = get_args(Status) + get_args(Change) + get_args(get_type_hints(Finding)["severity"])
    assert [word for word in words if f"`{word}`" not in MANUAL] == []


def test_the_keys_of_a_run_are_documented(written_today):
    assert documented("results.json") == set(written_today)


def test_v1_reports():
    old = stored("results/**/report.json")
    assert_whole([Report.from_json(data).to_json() for data in old], old)
    for key in ("findings", "series", "checks", "comparisons"):
        assert any(data[key] for data in old)


def test_v1_results(written_today):
    (old,) = stored("results.json")
    for row in old["results"]:
        assert_whole(Report.from_json(row["report"]).to_json(), row["report"])
    assert set(old) <= set(written_today)
    for key in ("status", "counts", "false_alarm_bound"):
        assert written_today[key] == old[key]


def test_v1_goldens():
    (folder,) = V1.glob("golden/toy/plaidml/cpu/*")
    result = FORMATS.get("plaidml").read_baseline(folder / "result.json")
    assert [series.typical for series in result.series] == [0.25, 2.0]
    assert result.hardware == "Toy CPU, 2 cores"
    outputs = read_npy(folder / "result.npy")
    with outputs.opened() as stream:
        assert outputs.read(stream, outputs.size).tolist() == [1, 2, 3]
    read = [BASELINE.encode(read_baseline(path)) for path in V1.glob("golden/**/baseline.json")]
    assert_whole(read, stored("golden/**/baseline.json"))


@pytest.mark.parametrize("workload", ["plaidml", "stored"])
def test_v1_goldens_still_judge_the_v1_plan(benchplan, copy, workload):
    assert benchplan("run", "plan.yml", f"toy/{workload}/cpu", "--out", "new").code == 0
    (path,) = Path("new").rglob("report.json")
    assert json.loads(path.read_bytes())["ratio"] == 1


def test_v1_lock():
    entry = stored("environment.lock.json")[0]["environments"]["default"]
    recipe = recipe_for(Environment("conda_env", str(V1 / "environment.yml")))
    assert recipe.pins == {"conda": entry["conda"], "pip": entry["pip"]}


def test_v1_history(benchplan, copy):
    for kind, read in (("run", read_runs), ("step", read_alarms)):
        records = [{"format_version": 1, **asdict(record)} for record in read(V1 / "history")]
        assert_whole(records, stored(f"history/**/{kind}-*.json"))
    listed = benchplan("history", "history")
    assert (listed.code, "first bad commit c6, last good c5" in listed.out) == (0, True)


def with_later_keys(value, name=""):
    """Adds a key to every object, except those whose keys are the user's."""
    if isinstance(value, list):
        return [with_later_keys(item) for item in value]
    if not isinstance(value, dict) or name not in ("", "benchplan", "environments", "default"):
        return value
    added = {} if name == "environments" else {"later": {"nested": [1]}}
    return {**{key: with_later_keys(item, key) for key, item in value.items()}, **added}


def test_keys_of_a_later_release_are_ignored_at_any_depth(benchplan, copy):
    def said():
        commands = [
            ("report", "results", "--out", "out", "--commit", "c1", "--history", "history"),
            ("history", "history"),
            ("read", "golden/toy/stored", "--json"),
            ("read", "golden/toy/plaidml", "--json"),
        ]
        lock = recipe_for(Environment("conda_env", "environment.yml"))
        return [benchplan(*command) for command in commands], lock

    before = said()
    for path in Path().rglob("*.json"):
        path.write_text(json.dumps(with_later_keys(json.loads(path.read_bytes()))))
    assert said() == before


def test_a_format_is_upgraded_one_version_at_a_time():
    upgrades = [
        lambda old: {"name": old["title"], "status": "pass"},
        lambda old: {**old, "params": {"dev": "cpu"}},
    ]
    format, check = StoredFormat(Check, upgrades), Check("m", "pass", {"dev": "cpu"})
    assert format.decode({"format_version": 1, "title": "m"}) == check
    assert format.decode({"format_version": 2, "name": "m", "status": "pass"}) == check
    assert (format.encode(check)["format_version"], format.decode(format.encode(check))) == (
        3,
        check,
    )
    with pytest.raises(NewerFormatError, match="upgrade"):
        format.decode({"format_version": 4})
