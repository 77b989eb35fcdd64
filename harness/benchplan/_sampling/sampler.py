"""Decides which side is launched when: in repeats, in pairs, or in turns."""

from __future__ import annotations

from benchplan._gate.budget import coin_tosses
from benchplan._model.experiment import Experiment
from benchplan._model.matching import identity
from benchplan._model.observation import Observation, Referee, SideName
from benchplan._model.own_series import HOST_CLOCK
from benchplan._sampling.launcher import Launcher

# The share of the remaining time in which pairs may start. The rest is for a slow one.
_BUDGET_SHARE = 0.85
# A card that is disturbed more often will stay so. Its pairs are then kept, with a warning.
_MAX_DISCARDED_PAIRS = 5
_SIDES: tuple[SideName, ...] = ("treatment", "control")
# Beyond this share of a card's memory, one side may have sized itself by what the other left.
_CROWDED_SHARE = 0.8
_FAILED = "a side failed while both were on the card"


def sample(experiment: Experiment, launcher: Launcher, referee: Referee) -> None:
    """Makes the launches of one attempt. `launcher` keeps their observations."""
    with launcher.keeping_guardians():
        (_pairs if experiment.paired else _repeats)(experiment, launcher, referee)


def _repeats(experiment: Experiment, launcher: Launcher, referee: Referee) -> None:
    """Launches the treatment again and again, for a case that is not timed against a control."""
    # A limit holds whatever the control is, and one cold launch could break it.
    if experiment.identical and not experiment.criteria.limits:
        launcher.launch("treatment")
        return
    # First, so that every launch of the treatment can be held against its outputs.
    launches_control = experiment.needs_control_outputs and not experiment.identical
    if launches_control and launcher.launch("control").ending.cut_short:
        return
    for _ in range(experiment.sampling.warmup):
        if referee.is_broken(launcher.launch("treatment", warmup=True)):
            return
    while True:
        observation = launcher.launch("treatment")
        if referee.is_broken(observation):
            return
        if not referee.wants_more(observation):
            break
    while referee.measures_again(launcher.observations):
        # These launches are our idea, so they must not cause a timeout.
        longest = max(item.launch.elapsed for item in launcher.observations)
        has_time = launcher.seconds_left > 2 * longest + experiment.sampling.cooldown
        if not has_time or referee.is_broken(launcher.launch("treatment")):
            return


def _pairs(experiment: Experiment, launcher: Launcher, referee: Referee) -> None:
    """Launches the sides in pairs, whose order a coin decides."""
    warmup = experiment.sampling.warmup
    if not _warm_up(launcher, referee, warmup):
        return
    # A launch that is timed whole must not compile, as that would dilute a slowdown.
    refills = 0 if experiment.converses else max(warmup, 1)
    discarded, looked_changed = 0, False
    for control_first in coin_tosses(launcher.seconds_left * _BUDGET_SHARE):
        # With caches that are kept, one lucky pick of an autotuner would count in every pair.
        looked_changed = looked_changed or referee.looks_changed()
        forgot = looked_changed and launcher.forget_caches()
        if forgot and not _warm_up(launcher, referee, refills):
            return
        order = _SIDES[::-1] if control_first else _SIDES
        pair = (
            in_turns(launcher, order, referee)
            if experiment.takes_turns
            else _launch_pair(launcher, order)
        )
        if any(map(referee.is_broken, pair)):
            return
        if launcher.use_host_clock(unlike := _on_unlike_clocks(pair)):
            reason = f"only one side has a device's clock for {min(unlike)}, so neither used it"
            launcher.discard(pair, reason)
            launcher.log.say(f"leaving out this pair, as {reason}")
            continue
        # The rule looks at neither the times nor the sides, so it cannot favour one.
        reason = max(item.launch.disturbance for item in pair)
        if reason and discarded < _MAX_DISCARDED_PAIRS:
            discarded += 1
            launcher.discard(pair, reason)
            launcher.log.say(f"leaving out this pair, as {reason}")
            continue
        wanted = referee.wants_more(*pair)
        if progress := referee.progress():
            launcher.log.say(progress)
        if not wanted:
            return


def in_turns(
    launcher: Launcher, order: tuple[SideName, ...], referee: Referee
) -> list[Observation]:
    """Launches a pair whose sides are alive at once, if they fit, and take turns sample by sample.

    The pair stays the unit that the gate weighs: two processes differ for their whole lives.
    """
    earlier = [item.launch for item in launcher.observations if not item.launch.warmup]
    if not earlier and any(card.exclusive for card in launcher.look_at_cards()):
        launcher.log.say("launching the sides one at a time, as the card admits one process")
    elif not earlier or earlier[-1].turns:
        pair = launcher.launch_together(order, is_open=referee.is_open)
        if earlier or not launcher.has_devices or not (reason := _misfit(pair, referee)):
            return pair
        if reason == _FAILED:
            # Company is the cause only if a side fails with it every time, and never without.
            launcher.log.say(f"launching the pair again, as {reason}")
            again = launcher.launch_together(order, is_open=referee.is_open)
            if _misfit(again, referee) != _FAILED:
                return pair
            pair = [
                Observation(item.launch) if referee.is_broken(item) else item
                for item in (*pair, *again)
            ]
        reason += ", so the sides were launched one at a time"
        launcher.log.say(f"leaving out the launches so far, as {reason}")
        launcher.discard(pair, reason)
    return _launch_pair(launcher, order)


def _misfit(pair: list[Observation], referee: Referee) -> str:
    """Says why the sides may not have shared their cards well; empty if they did."""
    cards = pair[0].launch.health
    if len(pair) < 2 or any(item.ending.cut_short for item in pair):
        return ""
    if any(card.fault or card.kernel_fault for card in cards):
        return ""
    if any(map(referee.is_broken, pair)):
        return _FAILED
    if any((card.memory_share or 0) > _CROWDED_SHARE for card in cards):
        return "the two nearly filled the card's memory"
    if any(card.used and (card.own_processes or 0) < 2 for card in cards):
        return "the driver did not list both sides on the card"
    return ""


def _on_unlike_clocks(pair: list[Observation]) -> set[str]:
    """Under a device's clock calls are flushed and waited for singly, which other calls are not."""
    one, other = ({identity(series): series for series in item.measured.series} for item in pair)
    return {
        series.name
        for key, series in one.items()
        if key in other and not series.aside
        if (HOST_CLOCK in series.variants) != (HOST_CLOCK in other[key].variants)
    }


def _warm_up(launcher: Launcher, referee: Referee, pairs: int) -> bool:
    """Returns whether every launch worked."""
    launches = (item for _ in range(pairs) for item in _launch_pair(launcher, _SIDES, warmup=True))
    return not any(map(referee.is_broken, launches))


def _launch_pair(
    launcher: Launcher, order: tuple[SideName, ...], warmup: bool = False
) -> list[Observation]:
    """Launches the second side even if the first broke, so that the coin decides no verdict."""
    first = launcher.launch(order[0], warmup)
    return [first] if first.ending.cut_short else [first, launcher.launch(order[1], warmup)]
