"""Builds the folders and files that Bazel and the runner leave behind."""

import json
import zipfile

from benchplan._model.case import Build, Case, Platform
from benchplan._model.case_id import CaseId
from benchplan._model.report import Report
from benchplan._model.verdict import Finding
from benchplan._results.expected import Expected

NOON = 1_700_000_000  # 2023-11-14T22:13:20Z
HOSTILE = (
    "=1+1 <script>alert(1)</script></template> ]]> a|b\\|c `x` **y** \x00\x1b\ud800 [l](http://e)"
)


def report(workload="conv", status="PASS", platform="cpu", minute=13, **fields):
    if status != "PASS":
        severity = {"FAIL": "failure", "ERROR": "error", "SKIP": "excused"}[status]
        fields.setdefault("findings", [Finding(severity, "correctness", f"{workload} is wrong")])
    fields.setdefault("label", f"//ci:infer/{workload}/{platform}")
    return Report(CaseId("infer", workload, platform), status=status, started=at(minute), **fields)


def at(minute):
    return f"2023-11-14T22:{minute:02}:20Z"


def expected(workload="conv", platform="cpu", reachable=True, inputs="", **fields):
    name = f"infer/{workload}/{platform}"
    case = Case(
        CaseId("infer", workload, platform), Platform(platform), name, Build("sh"), **fields
    )
    return Expected(case, f"//ci:{name}", reachable, inputs)


def put(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def store(root, *reports):
    """Writes reports as `benchplan run` does."""
    for item in reports:
        put(root / item.folder, {"report.json": json.dumps(item.to_json())})
    return root


def log_test(root, item, below="", zipped=False):
    """Writes a report as Bazel does, and returns the test's folder."""
    folder = put(root / item.label[2:].replace(":", "/") / below, {"test.log": "bazel's log"})
    files = {"report.json": json.dumps(item.to_json()), "workload.log": item.case.workload}
    outputs = put(folder / "test.outputs", {} if zipped else files)
    if zipped:
        with zipfile.ZipFile(outputs / "outputs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    return folder


def outcomes(results):
    return [(result.report.case.workload, result.report.status) for result in results]
