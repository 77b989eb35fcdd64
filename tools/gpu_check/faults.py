"""The steps that plant what a GPU hides from a simple harness, and require the right verdict."""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

from benchplan._model.report import Report
from gpu_check.main import ROOT
from gpu_check.setting import CheckFailed, Figures, Setting

_HERE = Path(__file__).parent
_STAND_INS = ROOT / "tests/support"
# What program.cu does, with the status that it must get and the words that must say why.
_ANYWHERE = {"faults": ("ERROR", "illegal memory access")}
_ON_A_CARD = {
    "faults_unchecked": ("ERROR", "Xid"),
    "greedy": ("PASS", "one at a time"),
    "falls_back": ("ERROR", "never used its card"),
}


def streams(setting: Setting, figures: Figures) -> None:
    variables = {}
    if setting.cpu:
        folder = _stand_in(setting).parent
        shutil.copy(_STAND_INS / "torch_stand_in.py", folder / "torch.py")
        variables = {"LD_PRELOAD": str(_stand_in(setting)), "PYTHONPATH": str(folder)}
    report = setting.run("streams", [sys.executable, str(_HERE / "streams.py")], variables)
    slower = ["other stream", "synchronises", "kernel behind the host"]
    slower += ["host before the kernel host"]
    if setting.cpu or setting.cards > 1:
        slower.append("other device")
    same = ["unchanged", "unchanged host", "kernel behind the host host", "host before the kernel"]
    require_verdicts(report, figures, slower, same)


def cuda_program(setting: Setting, figures: Figures) -> None:
    program = str(setting.folder / "program")
    command = [setting.nvcc, "-std=c++17", f"-I{ROOT / 'cc'}", str(_HERE / "program.cu")]
    if setting.cpu:
        library = _stand_in(setting)
        command += ["-cudart=none", f"-Xlinker={library},-rpath,{library.parent}"]
    else:
        command.append("-arch=native")
    _compile([*command, "-o", program], setting)
    report = setting.run("slower", [program, "slower"])
    require_verdicts(report, figures, ["kernel", "other stream"], ["unchanged"])
    wrong = []
    for mode, (status, words) in (_ANYWHERE if setting.cpu else _ANYWHERE | _ON_A_CARD).items():
        report = setting.run(mode, [program, mode])
        said = "; ".join(finding.message for finding in report.findings)
        figures[mode] = f"{report.status}: {said}"
        if report.status != status or words not in said:
            wrong.append(f"`{mode}` should be {status}, with {words!r}, and is {figures[mode]}")
    if wrong:
        raise CheckFailed("; ".join(wrong))


def ranks(setting: Setting, figures: Figures) -> None:
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    if setting.cpu:  # The ranks then share torchrun's import of PyTorch, which is most of the cost.
        torchrun += ["--start-method=fork", "--run-path"]
    report = setting.run(
        "ranks", [*torchrun, str(_HERE / "ranks.py")], {"GLOO_SOCKET_IFNAME": "lo"}
    )
    require_verdicts(report, figures, ["one slower rank"], ["unchanged"])


def require_verdicts(report: Report, figures: Figures, slower: list[str], same: list[str]) -> None:
    """`slower` are the titles of series with a planted slowdown, and `same` of those without."""
    rows = {row.title: row for row in report.comparisons}
    if absent := [title for title in [*slower, *same] if title not in rows]:
        raise CheckFailed(f"{absent[0]} was not compared: {report.reason}\n{report.log_tail}")
    figures["slowdowns"] = {title: rows[title].slowdown for title in [*slower, *same]}
    wrong = [
        f"missed that {title} is slower" for title in slower if rows[title].verdict != "slower"
    ]
    wrong += [f"called {title} slower" for title in same if rows[title].verdict == "slower"]
    if wrong:
        raise CheckFailed(f"the gate {', and '.join(wrong)}")


def _stand_in(setting: Setting) -> Path:
    """Builds the tests' device, which has a virtual clock."""
    library = setting.folder / "stand_in/libcuda.so.1"
    if not library.exists():
        library.parent.mkdir(exist_ok=True)
        flags = ["-shared", "-fPIC", "-w", f"-Wl,-soname,{library.name}"]
        _compile(["cc", *flags, "-o", str(library), str(_STAND_INS / "cuda_stand_in.c")], setting)
    return library


def _compile(command: list[str], setting: Setting) -> None:
    done = subprocess.run(command, capture_output=True, text=True, timeout=setting.seconds_left)
    if done.returncode:
        raise CheckFailed(f"{command[0]} failed: {done.stderr[-2000:]}")
