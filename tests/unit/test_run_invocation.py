"""What reaches a workload, and what must not leave it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchplan._model.junit import junit_xml
from benchplan._model.report import Report
from benchplan._sampling import host, launcher
from benchplan._sampling.log import Log, Redactor
from tests.support.plans import kinds, lines, metric

SECRET = "hf_s3cr3tT0ken"


def test_arguments_arrive_as_typed(bench):
    bench.plan("printf '%s\\n' \"$@\" > seen", args=["work.sh", "TYPED"])
    typed = """1.10, no, 010, ~, '', 'a  b', '"q"', "it's", $HOME, '*', '{{x}}', é, '{workload}'"""
    Path("plan.yml").write_text(Path("plan.yml").read_text().replace('"TYPED"', typed))
    assert bench.run().status == "PASS"
    expected = ["1.10", "no", "010", "~", "", "a  b", '"q"', "it's", "$HOME", "*", "{x}", "é", "w"]
    assert lines("seen") == expected


@pytest.mark.parametrize("name", ["../../../up", "/abs", "..", "a\\..\\b", "{x} [1] é*"])
def test_no_name_leads_outside_the_results_folder(bench, tmp_path, name):
    script = f'{{ {metric(1)} }} > "$1/times.txt"'
    bench.plan(script, name=name, format="observer", result_files="{results}/*.txt")
    assert bench.benchplan(*bench.arguments()).code == 0
    (report,) = tmp_path.rglob("report.json")
    assert report.is_relative_to(Path.cwd() / "out/s")
    assert sorted(os.listdir()) == ["out", "plan.yml", "work.sh"]


def test_the_working_folder_and_a_runner_in_it(bench):
    Path("sub").mkdir()
    Path("sub/tool").write_text("#!/bin/sh\npwd; cat")
    Path("sub/tool").chmod(0o755)
    report = bench.plan(cwd="sub", runner="./tool").run().report
    assert (report["status"], report["log_tail"]) == ("PASS", str(Path.cwd() / "sub"))


def test_only_passed_variables_reach_the_workload(bench, monkeypatch):
    monkeypatch.setenv("PASSED", SECRET)
    monkeypatch.setenv("PRIVATE", "other-secret")
    seen = bench.variables(pass_env=["PASSED", "UNSET"])
    assert seen["PASSED"] == SECRET
    assert not {"PRIVATE", "UNSET", "PYTHONPATH"} & seen.keys()
    assert seen["HOME"] != os.environ.get("HOME")
    report = (bench.folder / "report.json").read_text()
    assert SECRET not in report and "other-secret" not in report


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ("printf hf_s3c; sleep 0.1; echo r3tT0ken; exit 1", {}),
        ("""echo '{"exception": "'$TOKEN'"}' > "$1/result.json"; exit 1""", {}),
        (metric(1, "$TOKEN"), {"format": "observer", "compare": "timing"}),
        (f'echo "PyTorchObserver {{{"x" * 68} $TOKEN"', {"format": "observer"}),
        ("", {"on_platform": {"setup": "setup.sh"}}),
    ],
    ids=["split across reads", "exception", "series name", "cut by a message", "setup script"],
)
def test_passed_values_are_redacted_in_all_that_is_written(bench, monkeypatch, script, options):
    monkeypatch.setenv("TOKEN", SECRET)
    Path("setup.sh").write_text("echo $TOKEN; false")
    done = bench.plan(script, pass_env="TOKEN", retry=1, **options).run()
    report = (bench.folder / "report.json").read_text()
    assert done.code == 1 and "[redacted]" in report
    junit = junit_xml([Report.from_json(done.report)])
    for text in (report, bench.log(), junit, done.out, done.err):
        assert SECRET[:6] not in text and SECRET[-6:] not in text


@pytest.mark.slow
def test_a_secret_that_is_cut_or_escaped_reaches_no_file_and_no_page(bench, monkeypatch):
    monkeypatch.setenv("TOKEN", f"{SECRET}/'é\"\\{SECRET}")
    Path("work.py").write_text(
        "import json, os, urllib.parse\n"
        "from benchplan import bench\n"
        "token = os.environ['TOKEN']\n"
        "forms = [token, repr(token), json.dumps(token), urllib.parse.quote_plus(token)]\n"
        "print(*forms)\n"
        "for number, detail in enumerate([*forms, 'x' * 988 + token]):\n"
        "    bench.check(f'check {number}', False, detail=detail)\n"
    )
    done = bench.plan(f"{sys.executable} work.py", format="bench", pass_env="TOKEN").run()
    assert done.code == bench.benchplan("report", "out", "--out", "out/page").code == 1
    assert (bench.folder / "bench.json").read_text().count("[redacted]") == 5
    written = [path.read_bytes() for path in Path("out").rglob("*") if path.is_file()]
    assert SECRET[:6].encode() not in b"".join([*written, done.out.encode()])


@pytest.mark.slow
@pytest.mark.parametrize("setup", ["true", "echo $TOKEN >&2; false"])
def test_a_shell_hides_secrets_from_a_log(bench, monkeypatch, setup):
    monkeypatch.setenv("TOKEN", SECRET)
    Path("setup.sh").write_text(setup)
    bench.plan("echo $TOKEN; echo $TOKEN >&2", pass_env="TOKEN", on_platform={"setup": "setup.sh"})
    words = [sys.executable, "-m", "benchplan", "shell", "plan.yml", bench.case, "--", "{workload}"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert "[redacted]" in done.stderr and SECRET not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("value", "shown", "left"),
    [
        ("https://me:pass%21word@host/simple", "me pass!word host", "me [redacted] host"),
        ("https://tok-12345@host", "as tok-12345.", "as [redacted]."),
        ("Bearer tok-12345", "bad tok-12345", "bad [redacted]"),
        (" tok-12345 ", "<tok-12345>", "<[redacted]>"),
        ("tok-123456789", "(tok-1234) `tok-123`", "([redacted]) `[redacted]`"),
        ("/models/llama-3-8b", "/models/other, llama-3-8b", "/models/other, llama-3-8b"),
    ],
)
def test_the_secret_part_of_a_value_is_hidden_alone_too(value, shown, left):
    assert Redactor([value]).text(shown) == left


@given(st.lists(st.integers(0, 60)))
def test_redaction_does_not_depend_on_where_reads_end(cuts):
    data = b"abc abcabc abcabcxyz-tail line-two abcab\n"
    log = Log(Redactor(["abcabc", "abcabcxyz-tail", "line-one\nline-two", "abc"]))
    transcript = log.transcript("treatment")
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        transcript.write(data[start:end])
    transcript.flush()
    log.finish()
    assert log.tail() == "abc [redacted] [redacted] [redacted] abcab"


@pytest.mark.parametrize("variable", ["TRITON_CACHE_DIR", "BENCHPLAN_KERNEL_CACHE"])
def test_fresh_caches_hold_nothing_of_an_earlier_launch(bench, variable):
    script = f'cache=${{{variable}:-$HOME}}; echo >> "$cache/tuned"; wc -l < "$cache/tuned" >> seen'
    for fresh in ("no", "yes"):
        assert bench.plan(script, repeat=2, fresh_caches=fresh).run().status == "PASS"
    assert Path("seen").read_text().split() == ["1", "2", "1", "1"]


@pytest.mark.parametrize(("platform", "stripe"), [("pml-stripe-cpu", "1"), ("pml-llvm-cpu", "0")])
def test_plaidml_variables_have_defaults(bench, platform, stripe):
    seen = bench.variables(platform=platform)
    assert (seen["PLAIDML_USE_STRIPE"], seen["PLAIDML_EXPERIMENTAL"]) == (stripe, "0")
    assert not [name for name in seen if name.startswith("CUDA")]


def test_a_buildkite_setting_wins_over_a_plain_one(bench, monkeypatch):
    monkeypatch.setenv("PLAIDML_TARGET", "plain")
    monkeypatch.setenv("PLAIDML_DEVICE_IDS", "plain")
    monkeypatch.setenv("BUILDKITE_AGENT_META_DATA_PLAIDML_DEVICE_IDS", "llvm_cpu.0")
    monkeypatch.setenv("BUILDKITE_AGENT_META_DATA_PLAIDML_EXPERIMENTAL", "1")
    expected = {
        "PLAIDML_TARGET": "plain",
        "PLAIDML_DEVICE_IDS": "llvm_cpu.0",
        "PLAIDML_EXPERIMENTAL": "1",
    }
    assert expected.items() <= bench.variables().items()
    assert expected.items() <= bench.report()["env"].items()


def test_a_setup_script_is_sourced_beneath_the_plans_variables(bench):
    Path("setvars.sh").write_text('echo noise; export MODE="$1" BOTH=script PATH=/vendor:$PATH')
    on_platform = {"setup": ["setvars.sh", "two words"], "env": {"BOTH": "platform"}}
    seen = bench.variables(on_platform=on_platform)
    assert (seen["MODE"], seen["BOTH"], seen["PATH"][:8]) == ("two words", "platform", "/vendor:")


@pytest.mark.parametrize("script", ["return 3", "exit 0", None])
def test_a_setup_script_that_fails_is_an_error(bench, script):
    if script:
        Path("setvars.sh").write_text(script)
    done = bench.plan("touch ran", on_platform={"setup": "setvars.sh"}).run()
    assert (kinds(done.report), Path("ran").exists()) == ([("error", "setup")], False)
    assert done.code == (1 if script else 2)


def test_libraries_come_first_on_the_loaders_path(bench):
    Path("folder").mkdir()
    Path("libk.so").touch()
    seen = bench.variables(libraries=["folder", "libk.so"], env={"LD_LIBRARY_PATH": "/opt/lib"})
    assert seen["LD_LIBRARY_PATH"] == f"{Path.cwd()}/folder:{Path.cwd()}:/opt/lib"


def test_a_missing_library_is_refused(bench):
    done = bench.plan(libraries="libk.so").run()
    assert done.code == 2 and "libk.so: no such library" in done.err


def test_warm_up_launches_are_thrown_away(bench):
    script = "echo >> launches\n" + metric("$(wc -l < launches)")
    (series,) = bench.plan(script, format="observer", warmup=2, repeat=3).run().report["series"]
    assert series["values"] == [3, 4, 5]


@pytest.mark.slow
def test_cooldown_and_eviction_come_between_launches(bench, monkeypatch):
    def note(event):
        with open("events", "a") as stream:
            print(event, file=stream)

    evict, sleep = host.evict_cpu_caches, launcher.time.sleep
    monkeypatch.setattr(host, "evict_cpu_caches", lambda: (evict(), note("evict")))
    monkeypatch.setattr(launcher.time, "sleep", lambda s: note(s) if s == 7 else sleep(s))
    bench.plan("echo launch >> events", warmup=1, repeat=2, cooldown=7, evict_caches=True).run()
    assert lines("events") == ["evict", "launch", "7.0"] * 2 + ["evict", "launch"]


def test_pinning_sets_thread_counts_and_leaves_the_runner_free(bench):
    allowed = os.sched_getaffinity(0)
    seen = bench.variables(pin_cpus=[min(allowed)])
    assert (seen["OMP_NUM_THREADS"], seen["MKL_NUM_THREADS"]) == ("1", "1")
    assert os.sched_getaffinity(0) == allowed
    assert "OMP_NUM_THREADS" not in bench.variables()


def test_a_unit_that_changes_between_launches_is_a_bad_result(bench):
    script = "unit=ms; [ -e ran ] && unit=us; touch ran\n" + metric(1, unit="$unit")
    assert kinds(bench.plan(script, format="observer", repeat=2).run().report) == [
        ("error", "result")
    ]


def test_walltime_measures_each_launch(bench):
    report = bench.plan(format="walltime", repeat=3).run().report
    (series,) = report["series"]
    assert (series["unit"], len(set(series["values"]))) == ("s", 3)
    assert report["cur.execution_duration"] == sorted(series["values"])[1]


@pytest.mark.slow
def test_a_trivial_case_imports_nothing_heavy(bench):
    command = [sys.executable, "-X", "importtime", "-m", "benchplan", *bench.plan().arguments()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "benchplan._runner.run" in imported
    assert not imported & {"numpy", "jinja2", "openpyxl", "benchplan._judge.control"}
