"""What must hold of every tool's format: detection, comparison, damage and limits."""

import json
import random
import re
from pathlib import Path

import pytest

from benchplan._base.errors import InputError
from benchplan._formats import samples
from benchplan._formats.format import checked_columns, file_formats
from benchplan._formats.reading import detect, read
from benchplan._model.case import Reading
from benchplan._model.codec import encode
from tests.support.tool_outputs import FLAGS, GENERAL, OPTIONS, PATTERN, TOOLS, nccl_row

WRITERS = {**TOOLS, **GENERAL}
ROWS = {"a": 10.0, "b": 11.0}
SAMPLES = Path(__file__).with_name("tool_samples")
REAL = {
    path: format
    for format in TOOLS
    for path in sorted(SAMPLES.glob(f"{format}*"))
    if path.name != "triton_3_1_mixed.csv"  # Nothing in it shows that it is Triton's.
}
# In these, the benchmark itself failed.
FAILING = ("google_benchmark.json", "hyperfine_failing.json", "vllm_detailed.json")
JUNK = [None, True, -1, 0, 1e308, 10**400, float("nan"), "", "x", "\ud800", [], {}, [[]], [{}]]
PIECES = ["", "\n", ",", '"', "#", " 0 ", "nan", "-", "{", "[", "\0", "é", "9" * 400, "1e999"]
FUZZ_ROUNDS = 150


def save(folder, format, rows=ROWS):
    name, text = WRITERS[format]
    path = folder / name.replace("printed", "t.log")
    folder.mkdir(exist_ok=True)
    path.write_text(text(rows))
    return path


def reading_for(format):
    return Reading(format, pattern=PATTERN, columns=checked_columns(["op"], {"time": "ms"}, []))


@pytest.mark.parametrize("path", REAL, ids=lambda path: path.name)
def test_real_output_is_detected_and_equals_itself(benchplan, path):
    assert detect(path, Reading()) == REAL[path]
    done = benchplan("compare", path, path, "--tolerance", "0", "--json")
    lists = json.loads(done.out)
    assert lists["same"] > 0
    assert not any(lists[key] for key in ("regressions", "improvements", "added", "missing"))
    assert done.code == (path.name in FAILING)


@pytest.mark.parametrize("format", WRITERS)
def test_compare_finds_only_a_planted_slowdown(benchplan, tmp_path, format):
    old, new = save(tmp_path / "old", format), save(tmp_path / "new", format, {**ROWS, "b": 22.0})
    flags = FLAGS.get(format, [])
    assert benchplan("compare", old, old.parent, *flags).code == 0
    done = benchplan("compare", old, new, *flags, "--json")
    assert done.code == 1
    assert {round(row["slowdown"], 9) for row in json.loads(done.out)["regressions"]} == {2}


@pytest.mark.parametrize("format", TOOLS)
def test_no_tool_is_taken_for_another(tmp_path, format):
    for path in [save(tmp_path, format), *(path for path in REAL if REAL[path] == format)]:
        assert detect(path, Reading()) == format
        for other in set(file_formats()) - {format, *GENERAL}:
            with pytest.raises(InputError):
                read(path, Reading(other))


def test_the_wrong_format_is_answered_with_the_right_one():
    with pytest.raises(InputError, match="what is there has the format pyperf"):
        read(SAMPLES / "pyperf.json", Reading("google_benchmark"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"benchmarks": [{"name": "a", "score": 1}]}'),
        ("a.json", '{"results": [{"name": "a", "mean": 1}]}'),
        ("a.json", '{"dependencies": {"a": {"version": "1"}}}'),
        ("trace.json", '[{"name": "a", "ph": "X"}, '),
        ("a.csv", "op,n,time (ms)\nadd,8,1.50\n"),
        ("a.log", 'wrote {"benchmarks": ...}\n{"benchmarks": ...}\n'),
    ],
)
def test_other_files_are_of_no_format(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert detect(tmp_path / name, Reading()) == ""


def test_a_file_with_the_results_of_two_tools_is_refused(tmp_path):
    both = tmp_path / "both.json"
    both.write_text("".join(TOOLS[name][1](ROWS) + "\n" for name in ("pyperf", "hyperfine")))
    with pytest.raises(InputError, match="the formats hyperfine and pyperf"):
        read(both)


@pytest.mark.slow
@pytest.mark.parametrize("format", WRITERS)
def test_a_run_fails_a_planted_slowdown(bench, format):
    written, printed = 'cp rows/* "$1"', "echo Starting; cat rows/*"
    only = {"triton": [written], "regex": [printed], "llama_bench": [printed]}
    scripts = only.get(format, [written, printed])
    save(Path("rows"), format)
    options = {"format": format, "compare": "timing", **OPTIONS.get(format, {})}
    bench.plan(scripts[0], **options).run()
    assert bench.accept().code == 0
    assert bench.run().status == "PASS"
    save(Path("rows"), format, {**ROWS, "b": 22.0})
    for script in scripts:
        done = bench.plan(script, **options).run()
        assert (done.status, "2.00x slower" in done.report["reason"]) == ("FAIL", True)


@pytest.mark.slow
@pytest.mark.parametrize("format", ["hyperfine", "vllm", "nccl_tests"])
def test_a_run_fails_when_the_tool_says_so(bench, format):
    texts = {
        "hyperfine": (SAMPLES / "hyperfine_failing.json").read_text(),
        "vllm": (SAMPLES / "vllm_detailed.json").read_text(),
        "nccl_tests": TOOLS["nccl_tests"][1]({}) + nccl_row(8, 1.0, wrong=1),
    }
    Path("printed").write_text(texts[format])
    done = bench.plan("cat printed", format=format).run()
    assert (done.status, done.report["findings"][0]["kind"]) == ("FAIL", "check")


def damaged_text(text, chance):
    tokens = re.findall(r"\w+|\W", text)
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(tokens))
        pieces = [chance.choice(PIECES), chance.choice(tokens)]
        tokens[start : start + chance.choice([0, 1, 1, 5])] = [chance.choice(pieces)]
    return "".join(tokens[: chance.choice([None, None, None, start])])


def damaged_json(text, chance):
    document = json.loads(text)
    places, waiting = [], [document]
    while waiting:
        node = waiting.pop()
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            places.append((node, key))
            waiting += [node[key]] if isinstance(node[key], dict | list) else []
    for node, key in chance.sample(places, 2):
        node[key] = chance.choice(JUNK)
        if isinstance(node, dict) and chance.random() < 0.2:
            del node[key]
    return json.dumps(document)


@pytest.mark.slow
@pytest.mark.parametrize("format", [*WRITERS, "profiler"])
def test_damage_gives_strict_json_or_a_message(tmp_path, format):
    chance = random.Random(format)
    sources = sorted(SAMPLES.glob(f"{format}*"))
    sources += [save(tmp_path / "whole", format)] if format in WRITERS else []
    outcomes = set()
    for _ in range(FUZZ_ROUNDS):
        source = chance.choice(sources)
        text = source.read_text()
        is_one_value = source.suffix != ".jsonl" and text[0] in "[{" and "}\n{" not in text
        damage = damaged_json if is_one_value and chance.random() < 0.7 else damaged_text
        path = tmp_path / source.name
        path.write_text(damage(text, chance))
        try:
            result = read(path, chance.choice([Reading(), reading_for(format)]))
        except InputError as error:
            outcomes.add("refused")
            assert path.name in str(error)
        else:
            outcomes.add("read")
            json.dumps(encode(result), allow_nan=False)
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("limit", ["MAX_SAMPLES", "MAX_SERIES", "MAX_TEXT"])
@pytest.mark.parametrize("format", WRITERS)
def test_limits(tmp_path, monkeypatch, format, limit):
    path = save(tmp_path, format, {f"n{index}": 1.0 for index in range(30)})
    monkeypatch.setattr(samples, limit, 20)
    with pytest.raises(InputError, match=r"more than 20 "):
        read(path, reading_for(format))


@pytest.mark.parametrize("format", [name for name in WRITERS if WRITERS[name][0] != "printed"])
def test_a_file_beyond_the_size_limit_is_not_loaded(tmp_path, format):
    path = save(tmp_path, format)
    with path.open("ab") as stream:
        stream.truncate(65 * 2**20)
    with pytest.raises(InputError, match="larger than the limit"):
        read(path, reading_for(format))
