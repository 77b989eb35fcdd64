"""Writes what each benchmark tool would, in its layout, for given names and times."""

import json

PATTERN = r"took (?P<name>\w+) (?P<value>\S+) (?P<unit>\w+)"
USER_FORMAT = """
def read(path):
    for line in path.read_text().splitlines():
        name, value = line.split("=")
        yield {"name": name, "value": float(value), "unit": "ms"}
"""
NCCL_HEADING = """\
# Collective test starting: all_reduce_perf
#  Rank  0 Group  0 Pid     71 on       node device  0 [0000:19:00] NVIDIA H100
#  Rank  1 Group  0 Pid     71 on       node device  1 [0000:3b:00] NVIDIA H100
#                                                      out-of-place             in-place
#   size      count   type  redop  root     time  algbw  busbw #wrong  time  algbw  busbw #wrong
#    (B) (elements)                         (us) (GB/s) (GB/s)         (us) (GB/s) (GB/s)
"""


def table(heading, line, rows):
    return "\n".join([heading, *(line.format(*row) for row in rows.items())]) + "\n"


def number(name):
    """Stands for a name, where a tool has only sizes."""
    return 8 * sum(map(ord, name))


def rate(time):
    return 1000 / time if time else 0


def nvbench_summary(tag, value, hint="duration"):
    return {"tag": tag, "hint": hint, "data": [{"name": "value", "value": str(value)}]}


def nvbench_state(summaries, size=256, device=0, **more):
    axis = {"name": "Elements", "type": "int64", "value": str(size)}
    return {"device": device, "axis_values": [axis], "summaries": summaries, **more}


def nvbench(rows):
    benchmarks = [
        {"name": name, "states": [nvbench_state([nvbench_summary("nv/cold/time/gpu/mean", time)])]}
        for name, time in rows.items()
    ]
    return json.dumps({"meta": {}, "devices": [], "benchmarks": benchmarks}, indent=2)


def hyperfine(rows):
    results = [{"command": name, "times": [time], "exit_codes": [0]} for name, time in rows.items()]
    return json.dumps({"results": results}, indent=2)


def pyperf(rows):
    benchmarks = [
        {"metadata": {"name": name}, "runs": [{"warmups": [[1, 9.0]]}, {"values": [time]}]}
        for name, time in rows.items()
    ]
    return json.dumps({"benchmarks": benchmarks, "metadata": {"unit": "second"}, "version": "1.0"})


def vllm(rows):
    served = {"completed": 4, "failed": 0}
    return "".join(
        json.dumps({"model_id": name, **served, "request_throughput": rate(time)}) + "\n"
        for name, time in rows.items()
    )


def llama_bench(rows):
    tests = [
        {"model_filename": "m.gguf", "n_prompt": number(name), "samples_ts": [rate(time)]}
        for name, time in rows.items()
    ]
    return json.dumps([{**test, "avg_ts": test["samples_ts"][0]} for test in tests], indent=2)


def nccl_row(size, time, wrong=0):
    half = f"{time:7.2f}    0.00    0.00  {wrong:>6}"
    return f"{size:12}  {size // 4:12}     float     sum      -1  {half}  {half}\n"


def nccl_tests(rows):
    body = "".join(nccl_row(number(name), time) for name, time in rows.items())
    return f"{NCCL_HEADING}{body}# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 0.01 \n"


def pytorch_v3(rows):
    records = [
        {"model": {"name": name}, "metric": {"name": "latency(ms)", "benchmark_values": [time]}}
        for name, time in rows.items()
    ]
    return json.dumps(records)


def bencher(rows):
    return json.dumps({name: {"latency": {"value": time}} for name, time in rows.items()}, indent=2)


def triton(rows):
    return table("N,Triton (ms)", "{:.6f},{:.6f}", {number(n): time for n, time in rows.items()})


def benchmarks(row, rows):
    return json.dumps({"benchmarks": [{"name": n, **row(time)} for n, time in rows.items()]})


# For each format: the name of its file, or `printed`, and what gives the text.
TOOLS = {
    "bencher": ("t.json", bencher),
    "google_benchmark": ("t.json", lambda rows: benchmarks(lambda t: {"real_time": t}, rows)),
    "hyperfine": ("t.json", hyperfine),
    "llama_bench": ("printed", llama_bench),
    "nccl_tests": ("printed", nccl_tests),
    "nvbench": ("t.json", nvbench),
    "pyperf": ("t.json", pyperf),
    "pytest_benchmark": (
        "t.json",
        lambda rows: benchmarks(lambda t: {"stats": {"data": [t]}}, rows),
    ),
    "pytorch_v3": ("t.json", pytorch_v3),
    "triton": ("t.csv", triton),
    "vllm": ("t.json", vllm),
}
# These are not detected. They have their OPTIONS in a plan, and their FLAGS in a command.
GENERAL = {
    "csv": ("t.csv", lambda rows: table("op,time", "{},{}", rows)),
    "regex": ("printed", lambda rows: table("Starting", "took {} {} ms", rows)),
}
OPTIONS = {
    "csv": {"columns": {"params": ["op"], "values": {"time": "ms"}}},
    "regex": {"pattern": PATTERN},
}
FLAGS = {"csv": ["--params", "op", "--values", "time=ms"], "regex": ["--pattern", PATTERN]}
