"""Named outputs through real launches: their references, the option `outputs`, and `accept`."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from benchplan import bench as api
from benchplan._cli import _case_options
from benchplan.bench import _arrays
from tests.support.outputs import save
from tests.support.plans import duration, kinds, metric

pytestmark = pytest.mark.slow

# Each side's results are prepared in a folder: 1 for the treatment, and 0 for the control.
COPY = 'cp -r "$AIBENCH_TREATMENT_GROUP/." "$1"\n'
GOLDEN = Path("golden/s/w/cpu/BATCH_SIZE=0/outputs")
X = np.array([1, 2, 3, 4], "f4")


def put(folder, files):
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder).mkdir(parents=True)
    for name, content in files.items():
        save(Path(folder, name), content)


@pytest.fixture
def run(bench):
    def run(outputs_, references=None, theirs=None, script="", **options):
        for side, arrays in (("1", outputs_), ("0", theirs or {})):
            put(side, {f"outputs/{name}": content for name, content in arrays.items()})
        for name, content in (references or {}).items():
            save(f"1/references/{name}", content)
        control = {} if theirs is None else {"control": {}}
        options = {"compare": "outputs", "outputs": True, **control, **options}
        return bench.plan(COPY + script, **options).run()

    return run


def rows(done):
    return [(row["name"], row["against"], row["passed"]) for row in done.report["outputs"]]


def stored():
    return sorted(str(path.relative_to(GOLDEN)) for path in GOLDEN.rglob("*") if path.is_file())


@pytest.mark.parametrize("format", ["plaidml", "json", "walltime", "google_benchmark"])
def test_from_no_golden_to_a_wrong_second_file(bench, run, format):
    files = {"y.npy": X, "more.npz": {"a": X, "b": X}, "deep/all.safetensors": {"c": X}}
    done = run(files, format=format)
    assert kinds(done.report) == [("error", "golden")]
    assert "benchplan accept PLAN" in done.report["reason"]
    assert bench.accept().code == 0 and stored() == sorted(files)
    done = run(files, format=format)
    assert (done.status, done.err) == ("PASS", "")
    assert rows(done) == [(name, "golden", True) for name in "abcy"]
    done = run({**files, "more.npz": {"a": X, "b": -X}}, format=format)
    assert (done.status, len(done.report["failures"])) == ("FAIL", 1)
    assert done.report["reason"].startswith("the output b differs from the golden in 4 of 4")


def test_timing_is_still_judged(bench, run):
    put(GOLDEN, {"y.npy": X})
    bench.plan().golden(1)
    done = run({"y.npy": -X}, script=duration(2), compare="yes")
    assert sorted(kinds(done.report)) == [("failure", "correctness"), ("failure", "performance")]


def test_the_reference_is_the_computed_one_then_the_golden_then_the_control(run):
    put(GOLDEN, {"all.npz": {"a": -X, "b": X}})
    done = run(
        {"all.npz": {"a": X, "b": X, "c": X}},
        references={"a.npy": X.astype("f8")},
        theirs={"all.npz": {"a": -X, "b": -X, "c": X}},
    )
    assert done.status == "PASS"
    assert rows(done) == [("a", "computed", True), ("b", "golden", True), ("c", "control", True)]


@pytest.mark.parametrize("compare", ["yes", "outputs"])
def test_the_control_stands_in_for_a_golden(run, compare):
    options = {"script": metric(1), "format": "observer", "compare": compare}
    assert run({"y.npy": X}, theirs={"y.npy": X}, **options).status == "PASS"
    done = run({"y.npy": X}, theirs={"y.npy": -X, "z.npy": X}, **options)
    assert rows(done) == [("y", "control", False)] and done.report["lost"] == ["output z"]
    done = run({"y.npy": X, "new.npy": X}, theirs={"y.npy": X}, **options)
    assert done.status == "PASS" and "nothing was there to compare: output new" in done.out


def test_compare_outputs_adds_the_control_to_any_other_reference(bench, run):
    control = {"compare_outputs": True}
    done = run({"y.npy": X}, {"y.npy": X}, {"y.npy": -X}, control=control)
    assert rows(done) == [("y", "computed", True), ("y", "control", False)]
    assert bench.judge(bench.folder).report["failures"] == done.report["failures"]
    done = run({"y.npy": X}, theirs={"y.npy": X}, control=control, compare="no")
    assert (done.status, rows(done)) == ("PASS", [("y", "control", True)])


@pytest.mark.parametrize(
    ("ours", "script", "status"),
    [
        ({"y.npy": X}, "", "PASS"),
        ({"y.npy": -X}, "", "FAIL"),
        ({}, "", "ERROR"),
        ({"y.npy": X}, f'[ "$AIBENCH_TREATMENT_GROUP" = 1 ] || {metric(1)}', "FAIL"),
    ],
)
def test_a_comparison_of_commits_times_only_what_gives_times(
    run, monkeypatch, ours, script, status
):
    def against(*args):
        planned = original(*args)
        criteria = replace(planned.criteria, timing=True, timing_optional=True)
        return replace(planned, criteria=criteria)

    original = _case_options.planned
    monkeypatch.setattr(_case_options, "planned", against)
    assert run(ours, theirs={"y.npy": X}, script=script, format="observer").status == status


def test_a_narrower_dtype_cannot_loosen_its_own_tolerance(run):
    done = run({"y.npy": X.astype("f2")}, {"y.npy": X.astype("f8")}, {"y.npy": X})
    assert done.report["failures"] == [
        "the output y is float16 [4], but the control's is float32 [4]"
    ]


def test_a_crashed_control_is_the_only_reason(run):
    done = run({"y.npy": X}, theirs={}, script='[ "$AIBENCH_TREATMENT_GROUP" = 1 ]')
    assert kinds(done.report) == [("error", "crash")]


@pytest.mark.parametrize("correct", [True, False])
def test_a_missing_output_fails_whatever_is_excused(run, correct):
    put(GOLDEN, {"y.npy": X, "z.npy": X})
    done = run({"y.npy": X}, correct=correct)
    assert done.report["failures"] == ["the output z is missing, though the golden is there"]
    assert run({"y.npy": X, "z.npy": -X}, correct=correct).status == ("FAIL" if correct else "SKIP")


def test_every_launch_is_judged(run):
    both = {"y.npy": X, "z.npy": X}
    script = '[ -e ran ] || { cp bad.npy "$1/outputs/y.npy"; rm "$1"/*/z.npy; }; touch ran'
    save("bad.npy", -X)
    missing, wrong = run(both, both, script=script, warmup=1, repeat=2).report["failures"]
    assert missing == "in 1 of 3 launches, the output z is missing"
    assert wrong.startswith("in 1 of 3 launches, the output y differs")


@pytest.mark.parametrize("files", [{}, {"y.npy": X[:0]}, {"y.bin": b"1234"}, {"y.npz": {}}])
def test_nothing_compared_is_no_pass(run, files):
    done = run(files, files, format="walltime")
    assert done.status == "ERROR" and "`outputs` compared nothing" in done.report["reason"]


def test_the_first_pattern_that_fits_decides(run):
    got, wanted = ({"all.npz": {"y [n=1]": x, "y [n=2]": x, "z": x}} for x in (1.02 * X, X))
    done = run(got, wanted, outputs={"y [n=2]": {"atol": 0}, "y": {"rtol": "5%"}})
    assert [passed for _, _, passed in rows(done)] == [True, False, False]
    done = run(wanted, wanted, outputs={"why": {"rtol": 0}})
    assert done.report["errors"][0].startswith("the pattern 'why' in `outputs` matches no output")


@pytest.mark.parametrize(("pattern", "code"), [("y", 0), ("why", 1)])
def test_a_pattern_of_the_suite_must_match_in_some_case(bench, run, pattern, code):
    run({"y.npy": X}, {"y.npy": X})
    plan = json.loads(Path("plan.yml").read_text())
    del plan["SUITES"]["s"]["workloads"]["w"]["outputs"]
    plan["SUITES"]["s"]["outputs"] = {pattern: {"atol": 0}}
    Path("plan.yml").write_text(json.dumps(plan))
    assert bench.run().status == "PASS"
    done = bench.benchplan("report", "out", "--out", "page", "--plan", "plan.yml")
    assert (done.code, "matched no output in any case" in done.out) == (code, bool(code))


def test_one_name_in_two_files_is_told_apart(run):
    done = run({"a.npz": {"y": X}, "b.npz": {"y": X}}, {"a.npz": {"y": X}, "b.npz": {"y": -X}})
    assert rows(done) == [
        ("y [file=a.npz]", "computed", True),
        ("y [file=b.npz]", "computed", False),
    ]


@pytest.mark.parametrize(
    ("options", "refused"),
    [
        ({"outputs": None}, ["result.npy", "outputs/y.txt"]),
        ({"outputs": True}, ["result.npy", "outputs/y.txt"]),
        ({"outputs": True, "precision": "untested"}, ["outputs/y.txt"]),
        ({"outputs": None, "precision": "untested"}, []),
        ({"outputs": False}, []),
    ],
)
def test_an_output_that_is_not_judged_is_an_error_unless_the_plan_says_so(run, options, refused):
    files = {"y.npy": X, "y.txt": b""}
    script = metric(1) + 'touch "$1/result.npy" "$1/outputs/.hidden.npy"'
    done = run(files, theirs=files, script=script, format="observer", compare="yes", **options)
    assert done.status == ("ERROR" if refused else "PASS")
    assert [message.split()[0] for message in done.report["errors"]] == refused


def test_outputs_are_judged_without_any_option(run):
    options = {"script": metric(1), "format": "observer", "compare": "yes", "outputs": None}
    done = run({"y.npy": -X}, {"y.npy": X}, {"y.npy": X}, **options)
    assert (done.status, rows(done)) == ("FAIL", [("y", "computed", False)])


def test_accept_records_a_dtype_that_may_then_only_widen(bench, run):
    def status(dtype):
        return run({"y.npy": X.astype(dtype)}, {"y.npy": X.astype("f8")}).status

    assert (status("f4"), bench.accept().code, stored()) == ("PASS", 0, [])
    assert (status("f8"), status("f2"), bench.accept().code) == ("PASS", "FAIL", 1)
    assert (accept(bench, "--replace-outputs").code, status("f2")) == (0, "PASS")
    (GOLDEN.parent / "dtypes.json").write_text('{"format_version": 1, "dtypes": {"y": "half?"}}')
    assert status("f2") == "ERROR"


def test_a_bad_file_is_blamed_on_its_owner(bench, run):
    done = run({"y.npy": b"cut"}, correct=False)
    assert kinds(done.report) == [("error", "result")]
    assert done.report["reason"].startswith(f"{bench.folder.absolute()}/outputs/y.npy: ")
    put(GOLDEN, {"y.npy": b"cut"})
    assert kinds(run({"y.npy": X}).report) == [("error", "golden")]
    assert bench.accept().code == 1
    assert accept(bench, "--replace-outputs").code == 0 and run({"y.npy": X}).status == "PASS"


def test_an_empty_shard_is_excused(bench):
    save("y.npy", X)
    script = '[ $3 = 1 ] || for d in outputs references; do mkdir "$1/$d"; cp y.npy "$1/$d"; done'
    assert bench.plan(script, compare="outputs", outputs=True, shards=2).run().code == 0
    assert [bench.report(shard=f"shard_{n}")["status"] for n in (0, 1)] == ["PASS", "SKIP"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"outputs": {"rtol": 0.1}}, "it belongs in a pattern of outputs, such as '*'"),
        ({"outputs": {"y": {"rtol": 5}}}, "'rtol' must be a fraction or percentage from 0 to 1"),
        ({"outputs": {"y": {"mismatch": "100%"}}}, "'mismatch' must be"),
        ({"outputs": {"y": {"rtoll": 0}}}, "did you mean 'rtol'"),
        ({"golden_outputs": "some/folder"}, "must be a label"),
        ({"outputs": True, "compare": "timing"}, "no output is judged under 'compare: timing'"),
    ],
)
def test_a_mistake_in_the_plan_is_named(bench, options, said):
    done = bench.plan(**{"compare": "yes", **options}).benchplan("check", "plan.yml")
    assert "plan.yml:1: " in done.out + done.err and said in done.out + done.err


def accept(bench, *flags):
    return bench.benchplan("accept", "plan.yml", "--results", "out", *flags)


def test_accept_stores_only_what_needs_a_golden_and_has_changed(bench, run):
    put(GOLDEN, {"near.npy": X, "far.npy": X, "gone.npy": X})
    files = {"near.npy": X + 1e-6, "far.npy": -X, "new.npy": X, "checked.npy": X}
    run(files, {"checked.npy": X})
    refused = bench.accept()
    assert refused.code == 1 and "add --replace-outputs" in refused.out
    assert stored() == ["far.npy", "gone.npy", "near.npy"]
    done = accept(bench, "--replace-outputs")
    assert done.code == 0 and "remove golden/s/w/cpu/.../outputs/gone.npy" in done.out
    assert stored() == ["far.npy", "near.npy", "new.npy"]
    assert np.array_equal(np.load(GOLDEN / "near.npy"), X)
    assert run(files, {"checked.npy": X}).status == "PASS"
    assert "Files: 0 to write" in bench.accept().out


@pytest.mark.parametrize(
    ("values", "reference", "codes"),
    [([1, np.nan], None, [1, 0]), ([np.nan, np.inf], None, [1, 1]), ([1.0], [2.0], [1, 1])],
)
def test_accept_is_wary_of_wrong_outputs(bench, run, values, reference, codes):
    run({"y.npy": np.array(values)}, reference and {"y.npy": np.array(reference)})
    assert [bench.accept().code, accept(bench, "--replace-outputs").code] == codes


def test_accept_reads_bazels_archive(bench, run):
    run({"deep/y.npy": X})
    archive = Path("logs/s/w/cpu/test.outputs/outputs.zip")
    archive.parent.mkdir(parents=True)
    with zipfile.ZipFile(archive, "w") as zipped:
        for path in bench.folder.rglob("*"):
            zipped.write(path, path.relative_to(bench.folder))
    assert bench.benchplan("accept", "plan.yml", "--results", "logs").code == 0
    assert np.array_equal(np.load(GOLDEN / "deep/y.npy"), X)


def test_goldens_of_a_label_are_not_copied_into_the_tree_by_accident(bench, run):
    done = run({"y.npy": X}, golden_outputs="@goldens//:{workload}")
    assert "@goldens//:w, which only Bazel reads" in done.report["reason"]
    assert "not taken" in bench.accept().out and stored() == []
    assert accept(bench, "--replace-outputs", "--golden", "elsewhere").code == 0
    assert bench.run("--golden", "elsewhere").status == "PASS"


SCRIPT = """
import sys, ml_dtypes, numpy as np
from benchplan import bench
x = np.linspace(1, 2, 12).reshape(3, 4)
for dtype in (ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ">f4"):
    bench.output("y", x.T.astype(dtype), params={"dtype": np.dtype(dtype).name}, reference=x.T)
params = {"b": "../2", "a": 1}
params = dict(sorted(params.items())) if sys.argv[2:] else params
bench.output("ids", [int(sys.argv[1])], params=params)
"""


def test_bench_output_needs_no_option(bench):
    def run(*args):
        options = {"format": "bench", "compare": "outputs"}
        return bench.plan(runner=sys.executable, args=["work.py", *args], **options).run()

    Path("work.py").write_text(SCRIPT)
    done = run("2")
    assert (done.status, [passed for _, _, passed in rows(done)]) == ("ERROR", [True] * 3)
    assert bench.accept().code == 0 and len(stored()) == 1
    assert run("2", "in another order").status == "PASS"
    (failure,) = run("3").report["failures"]
    assert failure.startswith("the output ids [b=../2, a=1] differs")
    Path("work.py").write_text("from benchplan import bench; bench.check('ran', True)")
    assert len(run().report["failures"]) == 1


@pytest.mark.parametrize("shape", [(), (0, 9), (25,), (9, 2), (2, 3, 11)])
def test_an_array_is_written_in_chunks(monkeypatch, shape):
    monkeypatch.setattr(_arrays, "_CHUNK_ELEMENTS", 4)
    array = np.arange(np.prod(shape), dtype="i2").reshape(shape[::-1]).T
    chunks = list(_arrays.as_tensor("y", array).chunks)
    assert b"".join(chunks) == array.tobytes() and max(map(len, chunks)) <= 8


@pytest.mark.parametrize("array", [None, (X, X), lambda: X, ["text"], [object()]])
def test_only_an_array_of_numbers_is_taken(array):
    with pytest.raises(TypeError, match="the output y"):
        api.output("y", array)


def test_a_passed_secret_stays_out_of_an_outputs_name(bench, run, monkeypatch):
    monkeypatch.setenv("TOKEN", "sesame-123")
    files = {"sesame-123.npy": X}
    assert "sesame" not in json.dumps(run(files, files, pass_env=["TOKEN"]).report)
