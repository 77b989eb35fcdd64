"""What a plan and its waivers say of single series."""

from __future__ import annotations

import time
from typing import Literal

from msgspec import Struct

from benchplan._model.codec import Finite

# A waiver accepts this much beyond what was measured, as the next measurement will differ.
WAIVER_HEADROOM = 0.05

# A speed-up beyond this factor is more often a kernel that has stopped doing its work.
TRUSTED_SPEED_UP = 10

WAIVERS_FOLDER = "waivers"
# The key of a base that says what it is. Its other keys are digests.
BASE_KIND = "kind"
COMMIT_BASE = "another commit"
BASE_KINDS = ("baseline", "control", COMMIT_BASE)

WaiverState = Literal["applied", "exceeded", "idle", "spent"]


def today() -> str:
    """Returns the day in UTC, in ISO 8601."""
    return time.strftime("%Y-%m-%d", time.gmtime())


class Limit(Struct, frozen=True):
    """An absolute bound on the series that `pattern` matches. An empty `unit` is the series'."""

    pattern: str
    bound: Literal["max", "min"]
    value: Finite
    unit: str = ""


class Quarantine(Struct, frozen=True):
    """A case, or some series of it, that is measured and cannot fail.

    Attributes:
        until: Its last day, in ISO 8601; empty for none.
        metrics: Patterns of its series; empty for the whole case.
        ended: That day had passed when the plan was read, so it excuses nothing.
    """

    reason: str
    until: str = ""
    metrics: list[str] = []
    ended: bool = False

    @property
    def is_pending(self) -> bool:
        """Whether it was yet to end when the plan was read."""
        return bool(self.until) and not self.ended

    @property
    def words(self) -> str:
        what = f" of {', '.join(self.metrics)}" if self.metrics else ""
        if self.ended:
            return f"the quarantine{what} ended on {self.until}: {self.reason}"
        return f"quarantine{what}{self.until and f' until {self.until}'}: {self.reason}"


class Waiver(Struct, frozen=True):
    """Changes for the worse, and losses, that were accepted.

    Attributes:
        file: Its path from the workspace root.
        up_to: The largest `slowdown` that passes, by the title of the series.
        base: What it was measured against, as in `Report.base`.
        commit: The commit that gave the control, if one did.
        holds: This run is known to be held against the same base.
        lost: What may be lost, as in `Verdict.lost`.
        faster: Titles of the series whose speed-up needs no proof.
    """

    file: str
    reason: str
    up_to: dict[str, Finite]
    base: dict[str, str]
    commit: str = ""
    holds: bool = False
    lost: list[str] = []
    faster: list[str] = []


class WaiverUse(Struct, frozen=True):
    """What a waiver came to in one result.

    Attributes:
        state: `idle` means that it holds, and excused nothing. One that is `spent` was made for
            another base.
    """

    file: str
    reason: str
    up_to: dict[str, Finite]
    state: WaiverState
    lost: list[str] = []
    faster: list[str] = []
