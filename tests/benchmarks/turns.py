"""Sets turns beside one launch at a time, and beside pyperf, on a quiet and on a busy machine."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from tests.benchmarks.comparisons import (
    SLOWER_BY_10,
    SLOWER_BY_30,
    SOURCES,
    UNCHANGED,
    Kernel,
    Outcome,
    by_hand,
    compile_kernel,
    with_benchplan,
    with_pyperf,
)
from tests.benchmarks.load import load
from tests.benchmarks.rows import Row, ratio_row


class Condition(NamedTuple):
    name: str
    surroundings: Callable[[], contextlib.AbstractContextManager[None]]


class Trials(NamedTuple):
    """How many a kernel gets in one round. Those whose launch is cheap get more."""

    unchanged: int
    slower: int
    one_launch: int


CONDITIONS = (
    Condition("quiet", contextlib.nullcontext),
    Condition("under load", load),
)
_MOST_LAUNCHES, _LEAST_CAUGHT = 6, 0.99
TRIALS = {
    "C++": Trials(30, 85, 3),
    "NumPy": Trials(15, 13, 1),
    "PyTorch": Trials(3, 2, 0),
    "C++ with set-up": Trials(30, 90, 0),
    "NumPy with set-up": Trials(15, 10, 0),
}
_SHORT_SERIES, _COST_TRIALS = 20, 5
# On a busy machine, one launch at a time might go on for a quarter of an hour. Stopping it here
# can only make it look quicker.
_ONE_LAUNCH_MINUTES = 3
_SPINNING = {"OMP_WAIT_POLICY": "active"}
# A shared machine changes speed from one second to the next, so a time is the median of so many
# launches, each of which goes through its series several times.
_LAUNCHES, _PASSES = 4, 4


def measure(folder: Path, prefix: Path, rounds: int) -> Iterator[Row]:
    """`prefix` is an environment with NumPy, PyTorch and pyperf."""
    python = str(prefix / "bin/python")
    cpp = Kernel("C++", [str(compile_kernel(folder))], {})
    numpy = Kernel("NumPy", [python, str(SOURCES / "numpy_kernel.py")], {})
    torch = Kernel("PyTorch", [python, str(SOURCES / "torch_kernels.py")], {"SERIES": "1"})
    six = torch.given(SERIES=6)
    for kernel in (cpp, numpy, torch):  # Brings their files into memory.
        by_hand(kernel)
    yield from _accuracy(folder, [cpp, numpy, six], torch, rounds)
    with_setup = [_with_setup(cpp), _with_setup(numpy)]
    short = Kernel("short", [python, str(SOURCES / "short_call.py")], {})
    for condition in CONDITIONS:
        with condition.surroundings():
            for kernels in ([cpp, numpy, torch], with_setup):
                yield _launches(folder, kernels, condition, rounds)
                yield _caught(folder, kernels, condition, rounds)
            yield _time_to_pass(folder, six, condition, rounds)
            yield _short_call(folder, short, condition, rounds)
            yield _cost_of_a_series(folder, short, condition, rounds)
            yield _cost_of_checking(folder, with_setup[1], condition, rounds)
            yield _beside_pyperf(folder, numpy, condition, rounds)


def _with_setup(kernel: Kernel) -> Kernel:
    return kernel.given(SETUP=1)._replace(name=f"{kernel.name} with set-up")


def _short_call(folder: Path, kernel: Kernel, condition: Condition, rounds: int) -> Row:
    both = kernel.given(SERIES=_SHORT_SERIES, SETUP=1)
    times = [time for _ in range(rounds) for time in with_benchplan(folder, both, UNCHANGED).times]
    without, given = times[::2], times[1::2]
    ratio = median(one / other for one, other in zip(given, without, strict=True))
    return Row(
        f"A short call with set-up, {condition.name}; without",
        f"{median(given) * 1e9:.0f} ns",
        f"{median(without) * 1e9:.0f} ns",
        f"{ratio:.2f}x",
        "within 20%",
        abs(ratio - 1) <= 0.2,
    )


def _cost_of_a_series(folder: Path, kernel: Kernel, condition: Condition, rounds: int) -> Row:
    counts = (_SHORT_SERIES + 1, 1)
    many, one = _alternately(folder, [kernel.given(SERIES=count) for count in counts], rounds)
    title = f"Passing {counts[0]} unchanged series of short calls, {condition.name}; one"
    return Row(title, f"{many:.2f} s", f"{one:.2f} s", f"{(many - one) / _SHORT_SERIES:.3f} s each")


def _cost_of_checking(folder: Path, kernel: Kernel, condition: Condition, rounds: int) -> Row:
    seconds = _alternately(folder, [kernel.given(CHECKED=1), kernel], 2 * rounds)
    title = f"An unchanged NumPy case with a reference, {condition.name}; without"
    return ratio_row(title, seconds[0], seconds[1], 1.15)


def _alternately(folder: Path, kernels: list[Kernel], rounds: int) -> list[float]:
    """Returns the median seconds in which each passes, unchanged."""
    trials = [
        [with_benchplan(folder, kernel, UNCHANGED).seconds for kernel in kernels]
        for _ in range(rounds * _COST_TRIALS)
    ]
    return [median(seconds) for seconds in zip(*trials, strict=True)]


def _accuracy(folder: Path, kernels: list[Kernel], torch: Kernel, rounds: int) -> Iterator[Row]:
    ratios = [ratio for kernel in kernels for ratio in _turns_over_alone(folder, kernel, rounds)]
    yield Row(
        f"A turn's time, in {len(ratios)} series, quiet; the kernel alone",
        "",
        "",
        f"{min(ratios):.2f} to {max(ratios):.2f}x",
        "within 10%",
        all(abs(ratio - 1) <= 0.1 for ratio in ratios),
    )
    spinning = torch.given(**_SPINNING)
    read = [with_benchplan(folder, spinning, SLOWER_BY_30).ratio for _ in range(rounds)]
    yield Row(
        "A 30% slowdown with spinning OpenMP threads, quiet",
        "",
        "",
        ", ".join(f"{ratio:.2f}x" for ratio in read),
        "1.25 to 1.35x",
        all(1.25 <= ratio <= 1.35 for ratio in read),
    )


def _turns_over_alone(folder: Path, kernel: Kernel, rounds: int) -> list[float]:
    kernel = kernel.given(PASSES=_PASSES)
    alone, in_turns = [], []
    for _ in range(rounds * _LAUNCHES):
        alone += by_hand(kernel)
        in_turns += with_benchplan(
            folder, kernel, UNCHANGED, max_pairs=2, false_alarm_rate=0.5
        ).times
    count = int(kernel.variables.get("SERIES", 1))
    return [median(in_turns[at::count]) / median(alone[at::count]) for at in range(count)]


def _launches(folder: Path, kernels: list[Kernel], condition: Condition, rounds: int) -> Row:
    """Each kernel weighs the same in the mean, however many trials it gets."""
    ours, theirs = _trials(folder, kernels, UNCHANGED, rounds)
    means = {name: mean(item.launches for item in found) for name, found in ours.items()}
    overall = mean(means.values())
    reds = _share([item for found in ours.values() for item in found])
    return Row(
        f"Launches for an unchanged series, {condition.name}; one launch at a time",
        _by_kernel(ours, _mean_launches),
        _by_kernel(theirs, _mean_launches),
        f"{overall:.1f}; {reds} red",
        f"at most {_MOST_LAUNCHES}",
        overall <= _MOST_LAUNCHES,
    )


def _time_to_pass(folder: Path, kernel: Kernel, condition: Condition, rounds: int) -> Row:
    run = partial(with_benchplan, folder, kernel, UNCHANGED)
    ours, theirs = [run()], []
    for _ in range(rounds):
        theirs.append(run(turns=False, timeout=_ONE_LAUNCH_MINUTES))
        ours.append(run())
    title = f"Passing 6 unchanged PyTorch series, {condition.name}; one launch at a time"
    row = ratio_row(title, _mean_seconds(ours), _mean_seconds(theirs), 1 / 5)
    return row._replace(
        ours=f"{row.ours}, {_mean_launches(ours)}", other=f"{row.other}, {_mean_launches(theirs)}"
    )


def _caught(folder: Path, kernels: list[Kernel], condition: Condition, rounds: int) -> Row:
    ours, theirs = _trials(folder, kernels, SLOWER_BY_10, rounds)
    share = mean(item.red for found in ours.values() for item in found)
    return Row(
        f"A 10% slowdown is caught, {condition.name}; one launch at a time",
        _by_kernel(ours, _share),
        _by_kernel(theirs, _share),
        f"{share:.1%}",
        f"at least {_LEAST_CAUGHT:.0%}",
        share >= _LEAST_CAUGHT,
    )


def _beside_pyperf(folder: Path, kernel: Kernel, condition: Condition, rounds: int) -> Row:
    cells = []
    for compare in (with_benchplan, with_pyperf):
        same = [compare(folder, kernel, UNCHANGED) for _ in range(rounds)]
        slower = [compare(folder, kernel, SLOWER_BY_10) for _ in range(rounds)]
        cells.append(
            f"{_share(same)} red in {_mean_seconds(same):.1f} s, "
            f"then {_share(slower)} in {_mean_seconds(slower):.1f} s"
        )
    return Row(f"NumPy unchanged, then 10% slower, {condition.name}; pyperf", cells[0], cells[1])


def _trials(
    folder: Path, kernels: list[Kernel], repeats: int, rounds: int
) -> tuple[dict[str, list[Outcome]], dict[str, list[Outcome]]]:
    """Returns the outcomes in turns, and those of one launch at a time, by kernel."""
    ours: dict[str, list[Outcome]] = {kernel.name: [] for kernel in kernels}
    theirs: dict[str, list[Outcome]] = {kernel.name: [] for kernel in kernels}
    for _ in range(rounds):
        for kernel in kernels:
            trials, run = TRIALS[kernel.name], partial(with_benchplan, folder, kernel, repeats)
            count = trials.unchanged if repeats == UNCHANGED else trials.slower
            ours[kernel.name] += [run() for _ in range(count)]
            theirs[kernel.name] += [run(turns=False) for _ in range(trials.one_launch)]
    return ours, theirs


def _by_kernel(outcomes: dict[str, list[Outcome]], describe: Callable[[list[Outcome]], str]) -> str:
    return ", ".join(f"{name} {describe(found)}" for name, found in outcomes.items() if found)


def _share(outcomes: list[Outcome]) -> str:
    return f"{sum(item.red for item in outcomes)} of {len(outcomes)}"


def _mean_launches(outcomes: list[Outcome]) -> str:
    return f"{mean(item.launches for item in outcomes):.1f} launches (n={len(outcomes)})"


def _mean_seconds(outcomes: list[Outcome]) -> float:
    return mean(item.seconds for item in outcomes)
