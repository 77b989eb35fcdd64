"""Workloads and runners that end badly."""

import os
import signal
from pathlib import Path

import pytest

from benchplan._runner import run
from benchplan._sampling.log import MAX_LOG_BYTES
from tests.support.killing import run_killed_at_rename
from tests.support.plans import alive, duration, kinds, lines, metric, wait_until

# A child, and a daemon in a session of its own whose parent is gone. Both hold the output pipe.
FAMILY = """
sleep 120 & echo $! >> pids
(setsid sh -c 'echo $$ >> pids; exec sleep 120' &)
echo $$ >> pids
while [ $(wc -l < pids) -lt 3 ]; do sleep 0.01; done
"""
TIMED = {"compare": "timing"}


def survivors():
    assert len(lines("pids")) == 3
    return list(filter(alive, lines("pids")))


@pytest.mark.parametrize(
    ("ending", "got"),
    [("exit 3", "exit code 3"), ("kill -SEGV $$", "signal 11"), ("kill -KILL 0", "signal 9")],
)
def test_a_crash_after_good_results_is_an_error(bench, ending, got):
    done = bench.plan(f"{duration(1)}echo last words; {ending}", **TIMED).golden().run()
    assert (done.code, kinds(done.report)) == (1, [("error", "crash")])
    assert got in done.report["reason"] and "last words" in done.report["reason"]
    expected, actual, reproduce, _ = (line.split() for line in done.out.splitlines()[-4:])
    assert (expected, actual[0]) == (["expected:", "exit", "code", "0"], "got:")
    assert bench.benchplan(*reproduce[2:]).code == 1


def test_a_crash_is_named_before_the_file_that_it_cut_off(bench):
    done = bench.plan("""echo '{"exec' > "$1/result.json"; kill -9 $$""").run()
    assert kinds(done.report) == [("error", "crash")]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"runner": "no-such-program"}, "is not on PATH"),
        ({"runner": "./work.sh"}, "could not be started: Permission denied"),
        ({"cwd": "nowhere"}, "the folder nowhere (`cwd`) is missing"),
        ({"pin_cpus": [max(os.sched_getaffinity(0)) + 1]}, "this machine allows"),
    ],
)
def test_what_cannot_start_is_an_error_and_is_not_retried(bench, options, reason):
    done = bench.plan(retry=2, **options).run()
    assert (done.code, kinds(done.report), done.report["attempts"]) == (1, [("error", "setup")], 1)
    assert reason in done.report["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("trap", ["trap 'echo asked; exit 0' TERM", "trap '' TERM"])
def test_no_process_survives_a_hang(bench, trap):
    done = bench.plan(f"{trap}\n{FAMILY}wait", timeout=0.015).run()
    assert (done.code, kinds(done.report)) == (1, [("error", "timeout")])
    assert not survivors()
    assert ("asked" in done.report["log_tail"]) == ("asked" in trap)


def test_a_daemon_holding_the_pipe_neither_delays_nor_survives(bench):
    done = bench.plan(f"{FAMILY}echo finished", timeout=1).run()
    assert (done.status, done.report["log_tail"], survivors()) == ("PASS", "finished", [])


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_killed_runner_takes_its_workload_along_and_frees_its_lease(bench, number):
    assert bench.plan(duration(1), **TIMED).golden().run().status == "PASS"
    runner = bench.plan(f"{FAMILY}wait", **TIMED).start()
    wait_until(lambda: len(lines("pids")) == 3)
    runner.send_signal(number)
    code = -number if number == signal.SIGKILL else 1
    assert (runner.wait(), kinds(bench.report())) == (code, [("error", "crash")])
    # The lease must last as long as the workload does.
    check = "for pid in $(cat pids); do [ -e /proc/$pid ] && exit 1; done\n"
    assert bench.plan(check + duration(1), **TIMED).run().status == "PASS"
    assert not survivors()


@pytest.mark.slow
def test_a_killed_run_leaves_the_users_files_as_they_were(bench):
    Path("kept.json").write_text("mine")
    script = f"echo partial > kept.json\n{FAMILY}wait"
    runner = bench.plan(script, format="json", result_files="*.json").start()
    wait_until(lambda: len(lines("pids")) == 3)
    runner.kill()
    wait_until(lambda: lines("kept.json") == ["mine"])
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("data", ["absent.bin", "inputs/*.bin"])
def test_missing_data_fails_its_case(bench, data):
    done = bench.plan("true", data=data).run()
    assert done.status == "ERROR" and done.report["reason"].startswith(f"{data}: no such file")


def test_files_that_a_stopped_machine_left_aside_come_back_and_replace_nothing(bench):
    Path(".kept.json.1.earlier").write_text("mine")
    bench.plan(duration(1), result_files=["*.json", "{results}/*.json"]).run()
    assert lines("kept.json") == ["mine"]
    Path(".kept.json.1.earlier").write_text("older")
    assert "keep one of the two" in bench.run().out
    assert (lines("kept.json"), lines(".kept.json.1.earlier")) == (["mine"], ["older"])


@pytest.mark.slow
def test_an_interruption_stops_every_shard_and_is_never_excused(bench):
    runner = bench.plan(f"{FAMILY}wait", shards=2, skip=True, soft_fail=True).start()
    wait_until(lambda: len(lines("pids")) == 3)
    runner.terminate()
    runner.terminate()
    assert (runner.wait(), survivors()) == (1, [])
    assert [bench.report(shard=f"shard_{n}")["status"] for n in (0, 1)] == ["ERROR"] * 2


@pytest.mark.slow
@pytest.mark.parametrize(("moment", "left"), [("before 1", []), ("after 1", ["ERROR"])])
def test_a_kill_while_writing_the_report_leaves_all_of_it_or_none(bench, moment, left):
    assert bench.plan().run().status == "PASS"
    assert run_killed_at_rename(moment, bench.plan("exit 1").arguments()) == -signal.SIGKILL
    assert [bench.report()["status"] for _ in bench.folder.glob("report.json")] == left
    assert bench.plan().run().status == "PASS"
    assert sorted(os.listdir(bench.folder)) == ["report.json", "workload.log"]


def test_a_bug_of_ours_still_leaves_a_red_report(bench, monkeypatch):
    monkeypatch.setattr(run, "judge", lambda *_: 1 / 0)
    done = bench.plan(skip=True).run()
    assert (done.code, done.status) == (1, "ERROR")
    assert "ZeroDivisionError" in done.report["reason"] and "Traceback" in bench.log()


@pytest.mark.slow
def test_a_flood_is_cut_in_the_log_but_read_in_full(bench):
    flood = f"yes {'x' * 999} | head -c {MAX_LOG_BYTES + 10**6}; echo\n"
    done = bench.plan(f"{flood}{metric(7)}yes | head -c 100000; echo end", format="observer").run()
    assert (done.status, done.report["series"][0]["values"]) == ("PASS", [7])
    for text in (bench.log(), done.out):
        assert len(text) < MAX_LOG_BYTES + 10**5
        assert "bytes of output left out" in text[MAX_LOG_BYTES:] and "\nend\n" in text[-1000:]
    assert len(done.report["log_tail"]) <= 4000


@pytest.mark.slow
def test_an_endless_flood_still_times_out(bench):
    assert kinds(bench.plan("yes", timeout=0.003).run().report) == [("error", "timeout")]


@pytest.mark.slow
def test_invalid_utf8_stays_in_the_log_and_spoils_nothing(bench):
    bench.plan(f"printf '\\377\\375\\000\\033 caf\\351\\n'\n{metric(2)}", format="observer")
    assert bench.start().wait() == 0
    assert (bench.folder / "workload.log").read_bytes().startswith(b"\xff\xfd\0\x1b caf\xe9\n")
    assert bench.report()["series"][0]["values"] == [2]


def test_a_workload_cannot_replace_the_report_or_the_log(bench):
    done = bench.plan('cd "$1"; echo own | tee report.json workload.log data; exit 1').run()
    assert done.status == "ERROR"
    for name in ("workload-report.json", "workload-workload.log", "data"):
        assert lines(bench.folder / name) == ["own"]


def test_nothing_of_an_earlier_run_is_kept(bench):
    bench.plan(shards=2).run()
    assert bench.plan(duration(1) + 'touch "$1/extra"', **TIMED).golden().run().status == "PASS"
    assert "wrote no result.json" in bench.plan(**TIMED).run().report["reason"]
    assert sorted(os.listdir(bench.folder)) == ["report.json", "workload.log"]


def test_results_never_overwrite_goldens(bench):
    done = bench.benchplan(*bench.plan().golden().arguments(out="golden"))
    assert done.code == 2 and "would overwrite the goldens" in done.err
    assert list(Path("golden").rglob("result.json"))
