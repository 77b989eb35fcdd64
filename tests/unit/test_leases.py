"""That a case has its device, or the CPU, to itself, and gets it in its turn."""

import contextlib
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from benchplan._base.errors import InputError
from benchplan._devices import leases
from benchplan._devices.claim import claimed
from benchplan._devices.leases import lease, lease_folder
from benchplan._plan.loader import load_plan
from tests.support.cards import uuid
from tests.support.environments import with_mount
from tests.support.plans import duration, lines, wait_until

# Holds its devices until told to go. A second holder's mkdir fails, and with it the case.
HOLD = f"""
devices=$(echo "${{BENCHPLAN_DEVICES:-cpu}}" | tr , ' ')
mkdir $devices || exit
echo $devices >> used
until [ -e go ]; do sleep 0.01; done
sleep 0.05; rmdir $devices
{duration(1)}"""


def is_free(key, shared=False):
    with contextlib.suppress(InputError), lease([key], 1, 0, pytest.fail, shared):
        return True
    return False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({"compare": "timing"}, ["cpu"]),
        ({"on_platform": {"devices": [0, 1]}}, ["0", "1"]),
        ({"on_platform": {"devices": [0, 1, 2]}, "device_count": 2}, ["0 1"]),
    ],
    ids=["timed on the CPU", "two devices", "two of three each"],
)
def test_concurrent_cases_never_overlap_and_all_finish(bench, options, first):
    bench.plan(HOLD, **options).golden()
    outs = [f"out{number}" for number in range(5)]
    runners = [bench.start(out) for out in outs]
    waiting = len(outs) - len(first)
    wait_until(lambda: sum("waiting for" in bench.log(out) for out in outs) >= waiting)
    wait_until(lambda: len(lines("used")) >= len(first))
    assert sorted(map(len, lines("used"))) == sorted(map(len, first))
    Path("go").touch()
    assert [runner.wait(60) for runner in runners] == [0] * len(outs)


@pytest.mark.slow
def test_waiting_does_not_use_up_the_timeout(bench):
    with lease(["cpu"], 1, 0, pytest.fail):
        runner = bench.plan(duration(1), compare="timing", timeout=1 / 60).golden().start()
        wait_until(lambda: "waiting for" in bench.log())
        with pytest.raises(subprocess.TimeoutExpired):
            runner.wait(1.5)
    assert runner.wait() == 0


@pytest.mark.slow
def test_untimed_cases_wait_for_a_timed_one_and_not_for_each_other(bench):
    bench.plan("echo >> started; until [ -e go ]; do sleep 0.01; done")
    with lease(["cpu"], 1, 0, pytest.fail):
        runners = [bench.start(out) for out in "ab"]
        wait_until(lambda: all("waiting for a timed test" in bench.log(out) for out in "ab"))
        assert not lines("started")
    wait_until(lambda: len(lines("started")) == 2)
    assert not is_free("cpu")
    Path("go").touch()
    assert [runner.wait(60) for runner in runners] == [0, 0]


def test_an_untimed_case_that_can_wait_no_longer_runs(bench):
    bench.plan()
    (case,), said = load_plan(Path("plan.yml"), Path()).cases, []
    with lease(["cpu"], 1, 0, pytest.fail), claimed(case, 0, said.append, timed=False):
        assert said[0].startswith("running without a lease")


def test_waiting_ends_with_a_message_and_gives_back_what_it_collected():
    with lease(["a"], 1, 0, pytest.fail):
        with (
            pytest.raises(InputError, match="other tests held a, b"),
            lease(["a", "b"], 2, 0, list),
        ):
            pass
        with lease(["a", "b"], 1, 0, pytest.fail) as held:
            assert held == ["b"]


def test_those_who_wait_are_served_in_order_and_before_newcomers():
    served, threads = [], []

    def wait(number, queued):
        with lease(["a"], 1, 60, queued.set, shared=number == 2):
            served.append(number)

    with lease(["a"], 1, 0, pytest.fail, shared=True):
        for number in range(5):
            queued = threading.Event()
            threads.append(threading.Thread(target=wait, args=(number, queued)))
            threads[-1].start()
            assert queued.wait(60)
            threading.Event().wait(0.002)  # Tickets are in milliseconds.
        assert not is_free("a", shared=True)
    for thread in threads:
        thread.join()
    assert served == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("delete", [lambda folder: (folder / "a").unlink(), shutil.rmtree])
def test_deleting_a_held_lock_does_not_free_it(delete):
    with lease(["a"], 1, 0, pytest.fail):
        delete(lease_folder())
        assert not is_free("a") and not is_free("a", shared=True) and is_free("b")
    assert is_free("a")


def test_files_alone_hold_where_there_are_no_flags(monkeypatch):
    monkeypatch.setattr(leases.Flags, "_ask", lambda *_: [])
    with lease(["a"], 1, 0, pytest.fail):
        assert not is_free("a")


def test_another_folder_is_another_set_of_leases(monkeypatch, tmp_path):
    with lease(["a"], 1, 0, pytest.fail):
        monkeypatch.setenv(leases.FOLDER_VARIABLE, str(tmp_path))
        assert is_free("a")


@pytest.mark.slow
def test_a_folder_that_a_sandbox_mounts_read_only_holds_leases(monkeypatch, tmp_path):
    monkeypatch.setenv(leases.FOLDER_VARIABLE, str(tmp_path))
    program = "from benchplan._devices.leases import lease\nwith lease(['a'], 1, 0, id): input(1)"
    command = [*with_mount("--bind", "-o", "ro", tmp_path, tmp_path), sys.executable, "-c", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.read(1) == b"1"
        assert not list(tmp_path.iterdir()) and not is_free("a")
        holder.communicate(b"\n")
    assert is_free("a")


def test_a_folder_that_cannot_be_made_is_named(bench, monkeypatch):
    bench.plan(duration(1), compare="timing").golden()
    monkeypatch.setenv(leases.FOLDER_VARIABLE, "plan.yml/leases")
    assert "plan.yml/leases cannot hold leases" in bench.run().report["reason"]
    assert bench.plan().run().status == "PASS"


def test_a_card_that_is_lost_while_a_case_waits_is_not_given_to_it(bench, install_cards):
    cards = install_cards(2)
    bench.plan(on_platform={"accelerator": "nvidia"})
    (case,) = load_plan(Path("plan.yml"), Path()).cases
    with contextlib.ExitStack() as first, contextlib.ExitStack() as second:
        first.enter_context(lease([uuid(0)], 1, 0, pytest.fail))
        second.enter_context(lease([uuid(1)], 1, 0, pytest.fail))
        holders = [second, first]

        def lose_and_release(_message):
            cards.set(0, error=15)
            holders.pop().close()

        with claimed(case, 60, lose_and_release) as claim:
            assert claim.description["uuids"] == uuid(1)
