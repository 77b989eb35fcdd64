"""The C++ header, built by the host's compiler and run by the real runner."""

import re
import shutil
import subprocess

import pytest

from benchplan._formats.outputs.arrays import dtype_named
from benchplan.bench._safetensors import CODES
from tests.support.bazel import ROOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler"),
]

# One program for all the tests, as compiling takes longer than they do.
PROGRAM = r"""
#include "benchplan/bench.h"

#include <signal.h>
#include <sys/time.h>

namespace bench = benchplan::bench;

struct Commas : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\1"; }
};

void spin(int steps) {
  for (int step = 0; step < steps; ++step) bench::do_not_optimize(step);
}

// Without SA_RESTART, each tick breaks a waiting read or write.
void interrupt_often() {
  struct sigaction action = {};
  action.sa_handler = [](int) {};
  sigaction(SIGALRM, &action, nullptr);
  const itimerval every = {{0, 200}, {0, 200}};
  setitimer(ITIMER_REAL, &every, nullptr);
}

template <typename Call>
void expect_throw(Call call) {
  try {
    call();
  } catch (const std::exception& error) {
    std::printf("caught: %s\n", error.what());
  } catch (int) {
  }
}

void measure() {
  int pending = 0, most = 0;
  const double seconds = bench::time(
      "a \"b\"\\ é", [&] { spin(1000); return ++pending; },
      bench::Time().param("n", 1024).param("p", 0.1f).param("on", true).param("t", "x\ty")
          .flops(2500.5).bytes(8).items(1)
          .sync([&] { most = std::max(most, std::exchange(pending, 0)); }));
  bench::value("returned", seconds, bench::Value().unit("s"));
  bench::value("pending", pending);
  bench::value("batch", most);
  for (const double hits : {1234.5, 0.1}) {
    bench::value("hits", hits, bench::Value().param("n", 1).unit("count").higher_is_better());
  }
}

void give_outputs() {
  const std::vector<float> y = {1, 2, 3, 4, 5, 6};
  const double exact[] = {1, 2, 3, 4, 5.5, 6};
  bench::output("y", {y.data(), {2, 3}}, bench::Output().param("n", 2).reference({exact, {2, 3}}));
  const std::uint16_t halves[] = {0x3f80, 0x4000};
  const std::vector<double> both = {1, 2};
  bench::output("a \"b\"", {halves, {2}, "bfloat16"}, bench::Output().reference(both));
  const std::vector<std::int64_t> ids = {7}, right_ids = {7};
  bench::output("ids", ids, bench::Output().reference(right_ids));
  expect_throw([&] { bench::output("ids", ids); });
  bench::check("sorted", y[1] < y[0], bench::Check().param("n", 2).detail("1 < 2"));
  bench::check("there", true);
}

using Numbers = std::vector<int>;

Numbers random_numbers() { return {std::rand(), std::rand(), std::rand()}; }

Numbers sorted(Numbers numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

void check_calls() {
  const auto options = bench::Time().setup(random_numbers).param("n", 3).reference(sorted);
  bench::time("moved", sorted, options);
  const auto in_place = [](auto& x) -> auto& { std::sort(x.begin(), x.end()); return x; };
  bench::time("in place", in_place, options);
  bench::time("kept", [](auto& x) { static Numbers first = sorted(x); return first; }, options);
  int count = 0;
  const auto tiring = [&] { spin(100); return ++count < 3; };
  bench::time("tiring", tiring, bench::Time().reference([] { return true; }));

  Numbers shared;
  const auto pop = [](Numbers& x, int steps) { spin(steps + x.at(0)); x.pop_back(); };
  const auto refill = [&] { return std::make_tuple(std::ref(shared = {1}), 99); };
  bench::time("refilled", pop, bench::Time().setup(refill));
  bench::time("reset", [&] { pop(shared, 99); }, bench::Time().setup([&] { shared = {1}; }));
  const auto own = [] { return std::make_unique<Numbers>(1); };
  bench::time("owned", [&](std::unique_ptr<Numbers> x) { pop(*x, 99); }, bench::Time().setup(own));
}

int main(int, char** argv) {
  std::locale::global(std::locale(std::locale::classic(), new Commas));
  const std::string mode = argv[1];
  if (mode == "measure") {
    measure();
  } else if (mode == "outputs") {
    give_outputs();
  } else if (mode == "calls") {
    check_calls();
  } else if (mode == "crash") {
    throw std::runtime_error("no device\nsee the manual");
  } else if (mode == "throw") {
    expect_throw([] { bench::time("first", [] { throw std::runtime_error("no \"device\""); }); });
    expect_throw([] { bench::time("second", [] { throw 1; }); });
    bench::time("third", [] { spin(100); });
  } else if (mode == "refuse") {
    expect_throw([] { bench::time(" ", [] {}); });
    expect_throw([] { bench::Time().flops(0); });
    expect_throw([] { bench::value("loss", std::strtod("nan", nullptr)); });
    expect_throw([] { bench::Array("bytes", {2}, "bfloat16"); });
    expect_throw([] { bench::Array("bytes", {2}, "fp8"); });
    const Numbers x = {1, 2};
    expect_throw([&] { bench::output("x", x, bench::Output().reference({&x[1], {1}})); });
    expect_throw([&] { bench::time("unused", [&] { [[maybe_unused]] int sum = x[0] + x[1]; }); });
  } else {
    interrupt_often();
    bench::time("spin", [steps = std::stoi(mode)] { spin(steps); });
  }
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpp")
    (folder / "main.cc").write_text(PROGRAM)
    # A second unit shows that the header defines nothing twice.
    (folder / "other.cc").write_text('#include "benchplan/bench.h"\n')
    flags = "-std=c++17 -O1 -ffast-math -Wall -Wextra -Wconversion -Wpedantic -Werror -pthread"
    command = ["c++", *flags.split(), f"-I{ROOT / 'cc'}", "main.cc", "other.cc", "-o", "program"]
    subprocess.run(command, cwd=folder, check=True)
    return str(folder / "program")


def run(bench, program, mode, **options):
    return bench.plan(runner=program, args=[mode], format="bench", **options).run()


def by_hand(program, mode):
    return subprocess.check_output([program, mode], text=True).splitlines()


def test_names_and_numbers_arrive_whole_in_any_locale(bench, program):
    done = run(bench, program, "measure")
    assert done.status == "PASS", done.out
    series = {item["name"]: item for item in done.report["series"]}
    name = 'a "b"\\ é'
    assert series[name]["params"] == {"n": "1024", "p": "0.1", "on": "true", "t": "x\ty"}
    assert {f"{name} {end}" for end in ("first call", "GFLOP/s", "GB/s", "items/s")} < set(series)
    assert series[f"{name} GFLOP/s"]["values"][0] * series[name]["values"][0] == pytest.approx(
        2500.5e-9
    )
    times = series[name]["values"]
    assert min(times) <= series["returned"]["values"][0] <= max(times)
    assert series["pending"]["values"] == [0]
    assert series["batch"]["values"][0] >= 1
    hits = series["hits"]
    assert (hits["values"], hits["unit"], hits["better"]) == ([1234.5, 0.1], "count", "higher")


def test_it_takes_turns_while_signals_interrupt_it(bench, program):
    done = run(bench, program, "40000", compare="timing", control={"args": ["10000"]})
    assert done.status == "FAIL", done.out
    assert [row["verdict"] for row in done.report["comparisons"]] == ["slower"]


def test_a_function_that_throws_is_an_error_though_the_program_goes_on(bench, program):
    done = run(bench, program, "throw")
    series = {item["name"]: item for item in done.report["series"]}
    assert series["first"]["problem"] == 'the timed function failed: no "device"'
    assert "other than a std::exception" in series["second"]["problem"]
    assert series["third"]["values"]
    assert 'caught: no "device"' in bench.log()
    assert done.status == "ERROR"


def test_mistakes_are_refused(program):
    assert by_hand(program, "refuse") == [
        "caught: the first argument must be the name of a series",
        "caught: flops must be above 0, not 0",
        "caught: loss must be a finite number, not nan",
        "caught: 1-byte elements are not bfloat16",
        "caught: there is no dtype fp8; give one such as bfloat16",
        "caught: the output x shares memory with its reference, so it could not differ; "
        "compute the reference into a buffer of its own",
        "caught: unused takes no longer than an empty call, so the compiler has removed its work; "
        "return its result, take its input from `setup`, or give it more to do",
    ]


def test_outputs_and_checks_are_judged(bench, program):
    report = run(bench, program, "outputs", compare="outputs").report
    assert report["failures"] == [
        "the check sorted [n=2] failed: 1 < 2",
        "the output y [n=2] differs from its computed reference in 1 of 6 elements (16.7%); "
        "the worst, at [1, 1], is 5.0 and should be 5.5",
    ]
    assert [(row["name"], row["dtype"]) for row in report["outputs"] if row["passed"]] == [
        ('a "b"', "bfloat16"),
        ("ids", "int64"),
    ]
    assert "caught: two outputs are named ids" in bench.log()
    assert by_hand(program, "outputs")[1].split() == [
        "not",
        "judged",
        "y",
        "[n=2]:",
        "float32",
        "[2,",
        "3]",
    ]


def test_each_call_gets_its_own_set_up_and_some_are_checked(bench, program):
    report = run(bench, program, "calls", compare="outputs").report
    assert (report["status"], report["errors"]) == ("FAIL", [])
    passed = {row["name"]: row["passed"] for row in report["outputs"]}
    assert passed == {
        "moved [n=3]": True,
        "in place [n=3]": True,
        "kept [n=3]": False,
        "tiring": False,
    }


def test_the_header_knows_the_dtypes_that_the_runner_does():
    header = (ROOT / "cc/benchplan/bench.h").read_text()
    rows = re.findall(r'\{"(\w+)", "(\w+)", (\d+)\}', header)
    assert rows == [(name, code, str(dtype_named(name).itemsize)) for name, code in CODES.items()]


def test_a_crash_is_headed_by_the_exception(bench, program):
    assert run(bench, program, "crash").report["reason"].endswith("std::runtime_error: no device")


def test_by_hand_it_prints_the_table_that_python_does(program):
    heading, timed, *_, hits = by_hand(program, "measure")
    assert heading == "      median   spread  first call  series"
    time, rate = r" +[\d.]+ [num]?s", r"  [\d.e+-]+ "
    title = re.escape('a "b"\\ é [n=1024, p=0.1, on=true, t=x\ty]')
    row = rf"{time} +\d+\.\d%{time}  {title}{rate}GFLOP/s{rate}GB/s{rate}items/s"
    assert re.fullmatch(row, timed)
    assert hits == f"{'0.1 count':>12}{'':23}hits [n=1]"


def test_missing_pipes_are_named(program, tmp_path):
    env = {"BENCHPLAN_BENCH": str(tmp_path)}
    done = subprocess.run([program, "throw"], env=env, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode != 0
    assert f"{tmp_path}/messages: No such file" in done.stderr
