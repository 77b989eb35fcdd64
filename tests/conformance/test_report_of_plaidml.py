import json
from collections import Counter

from benchplan._model.case_id import CaseId


def test_every_nightly_case_gets_a_row(conformance, benchplan, tmp_path, monkeypatch):
    """PlaidML's own reports, named as its Windows agents name them, against its own plan."""
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)

    def by_folder(name):
        rows = map(json.loads, (conformance / "plaidml" / name).read_text().splitlines())
        keys = ("suite", "workload", "platform", "batch_size")
        return {CaseId(*(row[key] for key in keys)).folder: row for row in rows}

    verdicts = by_folder("verdicts.jsonl")
    for folder, verdict in verdicts.items():
        (tmp_path / f"{folder}/report.json".replace("/", "\\")).write_text(json.dumps(verdict))
    wanted = Counter()
    for folder, case in by_folder("cases.jsonl").items():
        if "nightly" in case["pipelines"]:
            status = verdicts[folder]["status"] if folder in verdicts else "ERROR"
            wanted[case["suite"], case["workload"], case["platform"], status] += case["shards"]

    flags = ["--plan", conformance / "plaidml/plan.yml", "--pipeline=nightly", "--platforms=all"]
    assert benchplan("report", tmp_path, *flags, "--out", tmp_path / "out").code == 1
    reports = [
        r["report"] for r in json.loads((tmp_path / "out/results.json").read_text())["results"]
    ]
    assert (
        Counter((r["suite"], r["workload"], r["platform"], r["status"]) for r in reports) == wanted
    )
