"""What the card says of itself beside each launch, and what is made of that."""

import sys
import threading
from pathlib import Path

import pytest

from benchplan._devices import trace, watch
from benchplan._devices.probe import Counters, Gauges
from tests.support.cards import CONTEXT_BYTES, uuid
from tests.support.plans import duration, kinds

pytestmark = pytest.mark.slow

PAIRED = {"compare": "timing", "control": {}, "false_alarm_rate": 0.05}
# Counts the launches, from 1, in $n.
COUNT = "echo >> launches; n=$(wc -l < launches)\n"


@pytest.fixture(autouse=True)
def quick_and_patient(monkeypatch):
    """A busy machine must not turn `False` into `None`."""
    monkeypatch.setattr(watch, "_WATCHING_SECONDS", 0.005)
    monkeypatch.setattr(watch, "_SEARCHING_SECONDS", 0.005)
    monkeypatch.setattr(watch, "_SETTLING_SECONDS", 0.01)
    monkeypatch.setattr(trace, "_LONGEST_GAP_SECONDS", 60)


@pytest.fixture
def cards(install_cards):
    return install_cards(1)


def run(bench, cards, script, **options):
    platform = {"accelerator": "nvidia"}
    done = bench.plan(cards.functions + script, on_platform=platform, **options).run()
    done.health = [launch["health"][0] for launch in done.report["launches"]]
    done.said = " | ".join(finding["message"] for finding in done.report["findings"])
    return done


def test_a_healthy_launch(bench, cards):
    done = run(bench, cards, "set_card temperature 71; add energy 2500; add field74 200000000; use")
    assert (done.status, kinds(done.report)) == ("PASS", [])
    assert done.health == [
        {
            "device": uuid(0),
            "sm_clock_mhz": 1980,
            "lowest_sm_clock_mhz": 1980,
            "memory_clock_mhz": 2619,
            "temperature_celsius": 71,
            "throttled_seconds": {"power cap": 0.2},
            "energy_joules": 2.5,
            "peak_memory_bytes": CONTEXT_BYTES,
            "own_processes": 1,
            "other_processes": 0,
            "used": True,
            "ecc_errors": 0,
        }
    ]


def test_the_clock_of_an_idle_card_does_not_count(bench, cards):
    cards.set(0, reasons=1, sm_clock=210)
    script = "seen; set_card sm_clock 1500; seen; set_card reasons 0; use"
    assert run(bench, cards, script).health[0]["lowest_sm_clock_mhz"] == 1500


def test_an_old_driver_gives_what_it_has(bench, install_cards):
    done = run(bench, install_cards(1, old=True), "set_card reasons 72; use; set_card reasons 0")
    (health,) = done.health
    assert (done.status, health["temperature_celsius"], health["used"]) == ("PASS", 40, True)
    assert list(health["throttled_seconds"]) == ["heat"]
    assert not {"energy_joules", "ecc_errors"} & set(health)


def test_a_card_that_answers_nothing_is_no_error(bench, cards):
    for path in (cards.folder / "0").iterdir():
        if path.name != "uuid":
            path.unlink()
    done = run(bench, cards, "true")
    assert (done.status, done.health) == ("PASS", [{"device": uuid(0)}])


@pytest.mark.parametrize(
    ("script", "options", "who"),
    [
        ("true", {}, "the workload"),
        (duration(1), PAIRED, "the workload"),
        (f"[ $AIBENCH_TREATMENT_GROUP = 0 ] || use\n{duration(1)}", PAIRED, "the control"),
    ],
)
def test_a_fallback_to_the_cpu_is_an_error(bench, cards, script, options, who):
    done = run(bench, cards, script, **options)
    assert (done.status, kinds(done.report)[0]) == ("ERROR", ("error", "device"))
    assert done.said.startswith(f"{who} never used its card")


def test_memory_alone_shows_a_use(bench, cards):
    """As under MPS, where the driver lists no process of the workload's."""
    assert run(bench, cards, f"add memory {CONTEXT_BYTES}; seen").status == "PASS"


def test_a_crash_is_not_called_a_fallback(bench, cards):
    assert kinds(run(bench, cards, "exit 3").report) == [("error", "crash")]


def test_a_use_could_be_missed_between_looks_that_are_far_apart(bench, cards, monkeypatch):
    monkeypatch.setattr(trace, "_LONGEST_GAP_SECONDS", 0)
    done = run(bench, cards, "true")
    assert (done.status, "used" in done.health[0]) == ("PASS", False)


def test_one_process_on_the_card_while_two_take_turns_is_a_warning(bench, cards):
    Path("work.py").write_text("from benchplan import bench; bench.time('op', int)")
    script = f"[ $AIBENCH_TREATMENT_GROUP = 0 ] || use; {sys.executable} -S work.py"
    done = run(bench, cards, script, format="bench", **PAIRED, max_pairs=2)
    assert "only one process was ever on the card" in done.said


@pytest.mark.parametrize(
    ("event", "said"),
    [
        ("set_card error 15; exit 1", "the card was lost (GPU is lost)"),
        ("add ecc 1", "could not correct"),
        ("set_card xid 79; exit 1", "Xid 79: it fell off the bus"),
    ],
)
def test_a_hardware_fault_is_an_error_of_its_own_that_nothing_excuses(bench, cards, event, said):
    script = f"{COUNT}use; {duration('$n')}if [ $n = 4 ]; then {event}; fi"
    done = run(bench, cards, script, **PAIRED, soft_fail=True, retry=1)
    assert (done.code, done.status, kinds(done.report)) == (1, "ERROR", [("error", "device_fault")])
    assert said in done.said and uuid(0) in done.said
    assert (len(done.health), done.report["comparisons"]) == (4, [])


def test_a_kernels_own_xid_is_the_builds_crash(bench, cards):
    done = run(bench, cards, "use; set_card xid 31; exit 1")
    assert (kinds(done.report), done.health[0]["xids"]) == ([("error", "crash")], [31])


def test_faults_from_before_the_launch_do_not_count(bench, cards):
    cards.set(0, xid=48, ecc=3)
    assert run(bench, cards, "use").status == "PASS"


@pytest.mark.parametrize(("instance", "status"), [(1, "PASS"), (0, "ERROR")])
def test_a_slice_has_only_its_own_faults(bench, cards, instance, status):
    cards.divide(0, 2)
    script = f'card="{cards.folder}/0.0"; use; echo 94 {instance} > "{cards.folder}/0/xid"'
    assert run(bench, cards, script).status == status


def test_a_driver_that_hangs_is_a_fault(monkeypatch):
    class Hanging:
        events = list

        def gauges(self):
            return Gauges()

        def counters(self):
            if launched.is_set():
                released.wait()
            return Counters({}, None, None)

    launched, released = threading.Event(), threading.Event()
    monkeypatch.setattr(watch, "ANSWER_SECONDS", 0.2)
    with watch.CardWatch({"card": Hanging()})() as health:
        launched.set()
    released.set()
    assert "gave no answer" in health[0].fault


@pytest.mark.parametrize("launch", [3, 4], ids=["first of its pair", "second"])
@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ("add field270 5000000000", "the card was throttled by heat"),
        ("set_card pids 77", "another process came onto the card"),
    ],
)
def test_a_disturbed_pair_is_left_out_whole(bench, cards, launch, event, reason):
    script = f"""{COUNT}use; t=1
    if [ $n = {launch} ]; then {event}; t=50; fi
    if [ $n = 4 ]; then touch clear; fi
    {duration("$t")}"""
    ready = watch.CardWatch.__call__

    def after_the_tenant_left(self):
        if Path("clear").exists():
            cards.set(0, pids="")
        return ready(self)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(watch.CardWatch, "__call__", after_the_tenant_left)
        done = run(bench, cards, script, **PAIRED)
    discarded = [one.get("discarded", "") for one in done.report["launches"]]
    assert (done.status, discarded[:6]) == ("PASS", ["", "", reason, reason, "", ""])
    (row,) = done.report["comparisons"]
    assert set(done.report["series"][0]["values"] + row["control_values"]) == {1}
    assert row["pairs"] == len(discarded) // 2 - 1
    assert f"warning:   1 pair of launches was left out and measured again, as {reason}" in done.out


def test_a_card_that_is_always_hot_still_catches_a_regression(bench, cards):
    script = f"use; add field269 5000000000; {duration('$((1 + AIBENCH_TREATMENT_GROUP))')}"
    done = run(bench, cards, script, **PAIRED)
    assert done.status == "FAIL"
    assert "5 pairs of launches were left out" in done.said and "in doubt" in done.said


@pytest.mark.parametrize("series", ["device peak_memory", "device energy"])
@pytest.mark.parametrize(("factor", "status"), [(1, "PASS"), (2, "FAIL")])
def test_memory_and_energy_are_judged_when_named(bench, cards, series, factor, status):
    script = f"""n=$((AIBENCH_TREATMENT_GROUP ? {factor} : 1))
    add energy $((n * 1000)); use $((n * {CONTEXT_BYTES})); {duration(1)}"""
    done = run(bench, cards, script, **PAIRED, metrics=[series])
    (row,) = done.report["comparisons"]
    assert (done.status, row["name"], row["slowdown"]) == (status, series, pytest.approx(factor))


def test_a_named_series_that_the_driver_lacks_is_an_error(bench, install_cards):
    options = {**PAIRED, "metrics": ["device energy"]}
    done = run(bench, install_cards(1, old=True), f"use; {duration(1)}", **options)
    assert done.status == "ERROR" and "device energy" in done.said


def test_a_tenant_that_was_there_first_is_a_warning_and_costs_no_pair(bench, cards):
    cards.set(0, pids=77)
    done = run(bench, cards, f"use; {duration(1)}", **PAIRED)
    assert (done.status, done.health[0]["other_processes"]) == ("PASS", 1)
    assert "another process was on the card" in done.said and "left out" not in done.said
    assert not {"peak_memory_bytes", "energy_joules"} & set(done.health[0])
