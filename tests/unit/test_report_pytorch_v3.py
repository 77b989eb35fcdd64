import json
from pathlib import Path

import pytest

from benchplan._formats.reading import read
from tests.support.plans import metric


@pytest.mark.slow
def test_a_run_is_exported_in_the_databases_types_and_reads_back(bench):
    script = metric(1.5) + metric(2.5) + metric(40, "rate", "tokens/s")
    bench.plan(script, format="observer", matrix={"dtype": "bfloat16"})
    assert bench.run().code == 0
    flags = ["--out", "report", "--pytorch-v3", "v3/records.json"]
    assert bench.benchplan("report", "out", *flags).code == 0
    latency, rate = json.loads(Path("v3/records.json").read_text())
    assert latency == {
        "benchmark": {
            "name": "s",
            "mode": "",
            "dtype": "bfloat16",
            "extra_info": {"device": "cpu", "arch": ""},
        },
        "model": {
            "name": "w [dtype=bfloat16]",
            "origins": ["s"],
            "extra_info": {"dtype": "bfloat16"},
        },
        "metric": {
            "name": "NET latency (ms)",
            "benchmark_values": [1.5, 2.5],
            "extra_info": {"unit": "ms", "better": "lower", "outcome": "pass"},
        },
    }
    assert rate["metric"]["extra_info"]["better"] == "higher"
    assert [(s.values, s.unit, s.better) for s in read(Path("v3")).series] == [
        ([1.5, 2.5], "ms", "lower"),
        ([40], "tokens/s", "higher"),
    ]
    assert bench.benchplan("report", "nowhere", *flags).code == 2
    assert not Path("v3/records.json").exists()
