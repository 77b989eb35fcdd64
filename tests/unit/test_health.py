"""What the card says of itself beside each launch, and what is made of that."""

import sys
import threading
from pathlib import Path

import pytest

from benchplan._devices import watch
from benchplan._devices.probe import Counters, Gauges
from tests.support.cards import CONTEXT_BYTES, IDLE_BYTES, uuid
from tests.support.plans import duration, kinds, lines

pytestmark = pytest.mark.slow

PAIRED = {"compare": "timing", "control": {}, "false_alarm_rate": 0.05}
# Counts the launches, from 1, in $n.
COUNT = "echo >> launches; n=$(wc -l < launches)\n"
# Speaks the protocol, with times that no load can disturb.
TIMED = """
import os
messages, orders = (os.path.join(os.environ["BENCHPLAN_BENCH"], n) for n in ("messages", "orders"))
send = lambda fields: print('{"protocol": 1, %s}' % fields, file=open(messages, "w"), flush=True)
send('"kind": "time", "name": "op"')
for order, *numbers in map(str.split, open(orders)):
    if order == "done":
        break
    send(f'"kind": "ran", "seconds": {int(numbers[1]) / 2}')
"""
ONLY_ALONE = '[ -z "$(echo $others)" ] || exit 1'
UNLISTED_USE = f"add memory {CONTEXT_BYTES}; seen; add memory -{CONTEXT_BYTES}"


@pytest.fixture(autouse=True)
def quick_and_patient(monkeypatch):
    """A busy machine must not turn `False` into `None`."""
    monkeypatch.setattr(watch, "_WATCHING_SECONDS", 0.005)
    monkeypatch.setattr(watch, "_SEARCHING_SECONDS", 0.005)
    monkeypatch.setattr(watch, "_SETTLING_SECONDS", 0.01)
    monkeypatch.setattr(watch, "_LONGEST_GAP_SECONDS", 60)


@pytest.fixture
def cards(install_cards):
    cards = install_cards(1)
    cards.set("", driver="580.95")
    return cards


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
            "memory_share": 0.013,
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
    """As for a workload in a container of its own, whose processes the driver does not list."""
    assert run(bench, cards, UNLISTED_USE).status == "PASS"


@pytest.mark.parametrize(
    ("held", "script"),
    [(0, f"add memory {CONTEXT_BYTES}; seen"), (CONTEXT_BYTES, UNLISTED_USE)],
    ids=["comes and stays", "was there, and takes more for a while"],
)
def test_an_unlisted_tenant_is_not_the_workloads_use(bench, cards, held, script):
    cards.set(0, memory=held)
    done = run(bench, cards, script)
    assert (done.status, done.health[0]["other_processes"]) == ("ERROR", 1)
    assert "never used its card" in done.said


@pytest.mark.parametrize(("afterwards", "status"), [("", "PASS"), (9, "ERROR")])
def test_a_client_of_mps_is_the_workload_if_it_leaves_with_it(bench, cards, afterwards, status):
    cards.set(0, pids=77, memory=CONTEXT_BYTES, mps_pids="")
    script = f"set_card mps_pids 9; seen; set_card mps_pids '{afterwards}'"
    assert run(bench, cards, script).status == status


@pytest.mark.parametrize(
    ("driver", "throttled"),
    [
        ("570.86.10", {}),
        ("575.51.03", {"heat": 1, "power brake": 2}),
        ("580.65.06", {"heat": 1, "power brake": 2}),
        ("580.82.07", {"heat": 3, "power brake": 4}),
        ("590.44", {"heat": 3, "power brake": 4}),
    ],
)
def test_the_fields_of_throttling_follow_the_driver(bench, cards, driver, throttled):
    fields = {"field251": 1, "field253": 2, "field269": 3, "field271": 4}
    cards.set("", driver=driver)
    cards.set(0, **dict.fromkeys(fields, 0))
    script = "".join(f"add {name} {seconds}000000000; " for name, seconds in fields.items())
    assert run(bench, cards, f"{script}use").health[0].get("throttled_seconds", {}) == throttled


def test_a_crash_is_not_called_a_fallback(bench, cards):
    assert kinds(run(bench, cards, "exit 3").report) == [("error", "crash")]


def test_a_use_could_be_missed_between_looks_that_are_far_apart(bench, cards, monkeypatch):
    monkeypatch.setattr(watch, "_LONGEST_GAP_SECONDS", 0)
    done = run(bench, cards, "true")
    assert (done.status, "used" in done.health[0]) == ("PASS", False)


def on_the_card(script):
    """`script` runs while the side is on the card. `$others` says whether another was there."""
    Path("work.py").write_text(TIMED)
    return f"""
    locked() {{ {{ flock 9; "$@"; }} 9> lock; }}
    come() {{ others=$(cat "$card/pids"); set_card pids "$others $$"; add memory $size; }}
    go() {{ set_card pids "$(sed s/$$// "$card/pids")"; add memory -$size; }}
    size=${{SIZE:-{CONTEXT_BYTES}}}
    if [ "$AIBENCH_TREATMENT_GROUP" != "$ON_THE_CPU" ]; then locked come; trap 'locked go' EXIT; fi
    {script}
    {sys.executable} -S work.py; seen"""


def in_turns(bench, cards, script, **options):
    done = run(bench, cards, on_the_card(script), format="bench", **PAIRED, **options)
    done.together = [launch.get("turns", False) for launch in done.report["launches"]]
    return done


def test_sides_that_fit_take_turns_and_leave_room_for_each_other(bench, cards):
    script = 'echo "$XLA_PYTHON_CLIENT_PREALLOCATE $TF_FORCE_GPU_ALLOW_GROWTH" >> seen'
    done = in_turns(bench, cards, script, env={"TF_FORCE_GPU_ALLOW_GROWTH": "the plan's"})
    assert (done.status, set(done.together)) == ("PASS", {True})
    assert set(lines("seen")) == {"false the plan's"}


def test_an_exclusive_card_never_gets_two_sides(bench, cards):
    cards.set(0, mode=3)
    done = in_turns(bench, cards, ONLY_ALONE)
    assert (done.status, set(done.together)) == ("PASS", {False})


@pytest.mark.parametrize(
    ("script", "size", "tries", "reason"),
    [
        (ONLY_ALONE, 1, 4, "a side failed while both were on the card"),
        ("", 36, 2, "the two nearly filled the card's memory"),
    ],
)
def test_sides_that_do_not_fit_go_one_at_a_time(bench, cards, script, size, tries, reason):
    done = in_turns(bench, cards, script, env={"SIZE": str(size * 2**30)})
    assert (done.status, done.together[:tries]) == ("PASS", [True] * tries)
    assert not any(done.together[tries:])
    assert f"{reason}, so the sides were launched one at a time" in done.said


def test_a_crash_that_comes_again_alone_is_an_error(bench, cards):
    done = in_turns(bench, cards, "[ $AIBENCH_TREATMENT_GROUP = 0 ] || exit 3")
    assert (done.status, len(done.together)) == ("ERROR", 6) and "exit code 3" in done.said


@pytest.mark.parametrize("side", [0, 1])
def test_a_crash_that_comes_only_now_and_then_is_an_error(bench, cards, side):
    script = f"if [ $AIBENCH_TREATMENT_GROUP = {side} ] && mkdir once; then exit 3; fi"
    done = in_turns(bench, cards, script)
    assert done.status == "ERROR" and "exit code 3" in done.said


@pytest.mark.parametrize(
    ("mode", "script", "said"),
    [
        (3, ONLY_ALONE, "between launches ("),
        (0, ONLY_ALONE, "between launches ("),
        (0, "", "between launches that take turns"),
        (0, "set_card xid 31", "a kernel faulted"),
    ],
)
def test_calibrate_shares_and_watches_a_card_as_the_gate_does(bench, cards, mode, script, said):
    cards.set(0, mode=mode)
    script = cards.functions + on_the_card(script)
    bench.plan(script, on_platform={"accelerator": "nvidia"}, format="bench", **PAIRED)
    done = bench.benchplan("calibrate", "plan.yml", bench.case, "--pairs", 5)
    assert (bool(done.code), said in done.out + done.err) == ("fault" in said, True), done


@pytest.mark.parametrize(("side", "who"), [("0", "the control"), ("1", "the workload")])
def test_a_side_that_takes_its_turns_on_the_cpu_is_an_error(bench, cards, side, who):
    done = in_turns(bench, cards, "", env={"ON_THE_CPU": side})
    assert done.status == "ERROR" and done.said.startswith(f"{who} never used its card")


@pytest.mark.parametrize("xid", [13, 31, 43])
def test_a_kernel_that_faults_unnoticed_is_an_error(bench, cards, xid):
    done = run(bench, cards, f"use; set_card xid {xid}")
    assert kinds(done.report) == [("error", "crash")] and f"faulted (Xid {xid}," in done.said


@pytest.mark.parametrize(("ending", "said"), [("true", "faulted (Xid 31"), ("exit 3", "code 3")])
def test_a_fault_in_turns_is_not_tried_again_alone(bench, cards, ending, said):
    script = f"if mkdir once; then set_card xid 31; {ending}; fi"
    done = in_turns(bench, cards, script)
    assert (done.status, all(done.together)) == ("ERROR", True) and said in done.said


def test_memory_that_moves_in_one_launch_only_is_no_use_of_the_card(bench, cards):
    script = f"{COUNT}if [ $n -le 2 ]; then {UNLISTED_USE}; fi; {duration(1)}"
    assert "never used its card" in run(bench, cards, script, **PAIRED).said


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
        (f"add memory {CONTEXT_BYTES}", "another process came onto the card"),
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
            cards.set(0, pids="", memory=IDLE_BYTES)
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


@pytest.mark.parametrize("tenant", [{"pids": 77}, {"memory": CONTEXT_BYTES}])
def test_a_tenant_that_was_there_first_is_a_warning_and_costs_no_pair(bench, cards, tenant):
    cards.set(0, **tenant)
    done = run(bench, cards, f"use; {duration(1)}", **PAIRED)
    assert (done.status, done.health[0]["other_processes"]) == ("PASS", 1)
    assert "another process was on the card" in done.said and "left out" not in done.said
    assert not {"peak_memory_bytes", "energy_joules"} & set(done.health[0])
