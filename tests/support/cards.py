"""Stand-in cards, behind the real binding: see nvml_stand_in.c."""

import functools
import shlex
import subprocess
import tempfile
from pathlib import Path

import pynvml
import pytest

from benchplan._devices import driver

_SOURCE = Path(__file__).with_name("nvml_stand_in.c")
IDLE_BYTES, CONTEXT_BYTES = 2**20, 2**30
_HEALTHY = {
    "name": "Stand-in H100",
    "sm_clock": 1980,
    "memory_clock": 2619,
    "temperature": 40,
    "reasons": 0,
    "memory": IDLE_BYTES,
    "pids": "",
    "energy": 1000,
    "ecc": 0,
    "persistence": 1,
    **dict.fromkeys(["field74", "field269", "field270", "field271"], 0),
}
# For a workload's script. `seen` returns once the runner has looked at the card from start to end.
_FUNCTIONS = """
card={folder}/${{CARD:-$BENCHPLAN_DEVICES}}
set_card() {{ echo "$2" > "$card/new$$" && mv "$card/new$$" "$card/$1"; }}
add() {{ set_card "$1" $(($(cat "$card/$1") + $2)); }}
seen() {{ : > "$card/looks"; until [ "$(wc -c < "$card/looks")" -ge 2 ]; do sleep 0.01; done; }}
use() {{
  tenants=$(cat "$card/pids"); set_card pids "$tenants 9$$"; add memory "${{1:-{context}}}"; seen
  set_card pids "$tenants"; add memory "-${{1:-{context}}}"
}}
"""


@functools.cache
def _library(old):
    with tempfile.NamedTemporaryFile() as out:
        flags = ["-shared", "-fPIC", "-w", *(["-DOLD"] if old else [])]
        subprocess.run(["cc", *flags, "-o", out.name, _SOURCE, "-ldl"], check=True)
        return Path(out.name).read_bytes()


def uuid(card):
    return f"{'MIG' if '.' in str(card) else 'GPU'}-{card}{card}{card}a-0000"


class Cards:
    """`folder` is the driver's, to be put on LD_LIBRARY_PATH."""

    def __init__(self, folder, count=8, old=False):
        self.folder = folder
        folder.mkdir(parents=True)
        (folder / "libnvidia-ml.so.1").write_bytes(_library(old))
        self.set("", count=count, driver="470.82" if old else "570.86", cuda=12080)
        for card in range(count):
            self.set(card, uuid=uuid(card), **_HEALTHY)
        self.functions = _FUNCTIONS.format(folder=shlex.quote(str(folder)), context=CONTEXT_BYTES)

    def set(self, card, **values):
        """`card` is empty for the driver itself. A value of None is not supported."""
        (self.folder / str(card)).mkdir(exist_ok=True)
        for name, value in values.items():
            path = self.folder / str(card) / name
            path.unlink(missing_ok=True)
            if value is not None:
                path.write_text(str(value))

    def divide(self, card, slices):
        self.set(card, mig=1)
        for name in (f"{card}.{number}" for number in range(slices)):
            own = {"name": "Stand-in H100 MIG 1g.10gb", "memory": IDLE_BYTES, "pids": ""}
            self.set(name, uuid=uuid(name), **own)


@pytest.fixture
def install_cards(tmp_path, monkeypatch):
    """Returns a function that gives this process, and those it starts, a driver."""

    def install(count=8, old=False, name="nvidia/lib64"):
        cards = Cards(tmp_path / name, count, old)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(cards.folder))
        monkeypatch.setattr(pynvml, "nvmlLib", None)
        monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
        return cards

    monkeypatch.setattr(driver, "USUAL_FOLDERS", [])
    return install
