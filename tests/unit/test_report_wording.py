"""One scale and one name for each outcome, in every text that people read."""

import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchplan._base.markup import CommandBreaker
from benchplan._model.changes import changes_in, headline
from benchplan._model.direction import SPEED, scale_of
from benchplan._model.junit import junit_xml
from benchplan._model.series import Series
from benchplan._model.verdict import Finding
from benchplan._report.markdown import markdown
from benchplan._report.run import Overview
from benchplan._report.terminal import terminal_table
from benchplan._report.wording import quantity
from benchplan._results.result import Result
from benchplan._runner.record import closing_lines
from benchplan._sampling.log import Log, Redactor
from tests.unit.kernel_reports import RAW_LINE, REMEDY, SIZES, case, measured, pull_request, shapes

TEXTS = {
    "terminal": terminal_table,
    "summary": lambda run: markdown(run, passes=True),
    "annotation": lambda run: markdown(run, passes=False),
    "logs": lambda run: "\n".join(closing_lines(row.report, None) for row in run.rows),
}


@pytest.fixture(params=TEXTS)
def text(request):
    return TEXTS[request.param](Overview([Result(report) for report in pull_request()]))


def test_every_text_gives_slowdowns_and_speed_ups_in_words(text):
    assert "1.30x slower" in text
    assert re.search(r"1\.43x faster.*n=1024|n=1024.*1\.43x faster", text)
    assert not re.search(r"0\.7[07]|[Rr]atio|RATIO|Slowdown|1\.23x slower", text)
    assert RAW_LINE not in text


def test_inconclusive_has_one_name_and_keeps_its_remedy(text):
    assert REMEDY in text.replace("\\", "")
    assert not re.search("SKIP|[Ee]xcused", text)


def test_junit_calls_it_inconclusive_too():
    assert 'message="Inconclusive: ' in junit_xml(pull_request())


def test_the_summary_gives_each_change_its_interval_and_confidence():
    text = markdown(Overview([Result(report) for report in pull_request()]), passes=False)
    assert "| 4.1 ms | 5.32 ms | 1.25x to 1.35x slower (about 95%) |" in text
    assert "| **1.23x more** |" in text


@pytest.mark.parametrize(
    ("name", "unit", "worse", "better"),
    [
        ("matmul", "ms", "1.25x slower", "1.25x faster"),
        ("throughput", "GB/s", "1.25x slower", "1.25x faster"),
        ("peak memory", "B", "1.25x more", "1.25x less"),
        ("accuracy", "%", "1.25x lower", "1.25x higher"),
        ("widgets", "", "1.25x higher", "1.25x lower"),
    ],
)
def test_the_word_suits_the_quantity(name, unit, worse, better):
    scale = scale_of(Series(name, unit=unit), {})
    assert (scale.say(1.25), scale.say(0.8)) == (worse, better)


@pytest.mark.parametrize(
    ("interval", "words"),
    [
        ([1.2, 1.4], "1.20x to 1.40x slower"),
        ([0.5, 0.8], "1.25x to 2.00x faster"),
        ([0.8, 1.1], "1.25x faster to 1.10x slower"),
        ([1.2, None], "at least 1.20x slower"),
        ([0.8, None], "at best 1.25x faster"),
        ([None, 1.1], "at worst 1.10x slower"),
        ([None, 0.8], "at least 1.25x faster"),
        ([None, None], ""),
    ],
)
def test_an_interval_in_words(interval, words):
    assert SPEED.between(interval) == words


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "no change"),
        ({256: (0.7, "faster")}, "1.43x faster in 1 of 3 series"),
        ({256: (0.5, "faster"), 1024: (1.2, "slower")}, "1.20x slower in 1 of 3 series"),
        ({256: (1.5, "slower"), 1024: (1.2, "slower")}, "up to 1.50x slower in 2 of 3 series"),
        ({256: (1.3, "same")}, "no proved change"),
        ({256: (1.3, "inconclusive")}, "inconclusive in 1 of 3 series"),
    ],
)
def test_a_case_is_summed_up_by_its_most_telling_series(changes, words):
    assert headline(changes_in(case("op", "cpu", shapes("op", changes)))) == words


@pytest.mark.parametrize("name", ["terminal", "summary", "annotation"])
def test_a_small_slowdown_everywhere_is_seen_and_noise_is_no_result(name):
    slightly = dict.fromkeys(SIZES, (1.04, "same"))
    reports = [case(op, "cpu", shapes(op, slightly)) for op in "ab"]
    said = "ops as a whole: 1.04x slower (the geometric mean of 6 series, of which 6 lean slower)"
    assert said in TEXTS[name](Overview(list(map(Result, reports))))
    noisy = case("noisy", "cpu", [measured("noisy", {}, 1, 0.65)])
    assert "faster" not in TEXTS[name](Overview([Result(noisy)]))


@pytest.mark.parametrize(
    ("value", "unit", "words"),
    [
        (27_416, "ns", "27.4 \N{MICRO SIGN}s"),
        (0.0009996, "s", "1 ms"),
        (1500, "ms/iter", "1.5 s/iter"),
        (90, "min", "90 min"),
        (5_126_601_922, "B/s", "5.13 GB/s"),
        (0.5, "GB/s", "0.5 GB/s"),
        (2048, "MiB", "2 GiB"),
        (3.2e12, "FLOP/s", "3.2 TFLOP/s"),
        (4_200_000, "items/s", "4.2 million items/s"),
        (4_200_001, "count", "4,200,001 count"),
        (0, "ns", "0 ns"),
    ],
)
def test_a_quantity_is_given_in_a_unit_that_suits_it(value, unit, words):
    assert quantity(value, unit) == words


def test_a_column_with_nothing_in_it_is_left_out():
    timed = Overview([Result(case("op", "cpu", [measured("op", {}, 0.002, 1.0)]))])
    several = Overview([Result(case("op", "cpu", shapes("op")))])
    assert terminal_table(timed).split("\n")[0].split() == ["RESULT", "CASE", "TIME", "CHANGE"]
    assert terminal_table(several).split("\n")[0].split() == ["RESULT", "CASE", "CHANGE"]
    assert "| Result | Case | Change |" in markdown(several, passes=True)


def obeyed_by_github(data):
    lines = re.split("[\r\n]", data.decode(errors="replace"))
    return any(line.lstrip().startswith("::") or "##[" in line for line in lines)


@given(st.lists(st.sampled_from([":", "::", "#", "[", "\n", "\r", " ", "\xa0", "a"])), st.data())
def test_no_output_is_a_command_however_it_arrives(words, data):
    whole = "".join(words).encode()
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)))))
    breaker = CommandBreaker()
    pieces = [whole[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    shown = b"".join(map(breaker.broken, pieces))
    assert not obeyed_by_github(shown)
    assert shown.replace(b"\\", b"") == whole
    assert shown == whole or obeyed_by_github(whole)


def test_the_terminal_gets_no_commands_and_the_log_keeps_every_byte():
    terminal, file = io.BytesIO(), io.BytesIO()
    output = b"::error::a\nstd::vector ##[warning]b\n"
    Log(Redactor([]), terminal, file).transcript("treatment").write(output)
    assert terminal.getvalue() == b":\\:error::a\nstd::vector ##\\[warning]b\n"
    assert file.getvalue() == output


def test_the_terminal_says_which_passes_were_not_timed_and_gives_the_total_once():
    same = case("a", "cpu", shapes("a"), findings=[Finding("note", "identical", "one build")])
    text = terminal_table(Overview([Result(same), Result(case("b", "cpu", shapes("b")))]))
    assert text.endswith("Not timed, as both builds are the same: 1 case.\nAll 2 cases passed.")


def test_a_wrong_kernel_is_not_praised_for_its_speed():
    wrong = [Finding("failure", "correctness", "the output differs")]
    faster = shapes("a", {1024: (0.7, "faster")})
    (row,) = Overview([Result(case("a", "cpu", faster, status="FAIL", findings=wrong))]).rows
    assert row.change == ""
    assert "faster" in Overview([Result(case("a", "cpu", faster))]).rows[0].change
