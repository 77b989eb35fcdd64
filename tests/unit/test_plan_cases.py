"""What a valid plan resolves to."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._model.case import Accuracy, Build, Case, Criteria, Platform, Reading, Sampling
from benchplan._model.case_id import CaseId, slug
from benchplan._model.codec import decode, encode
from benchplan._model.experiment import Experiment
from benchplan._model.obligations import Obligation
from benchplan._model.side import command, fill
from benchplan._plan.loader import load_plan


@pytest.fixture
def load(tmp_path):
    def run(
        suite="", workloads="{w: }", top="PLATFORMS: {cpu: }", on="cpu", files=(), watched=None
    ):
        for name in files:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("dependencies: [python]")
        lines = [f"platforms: {on}", f"workloads: {workloads}", *suite.splitlines()]
        if "runner:" not in suite:
            lines.append("runner: run")
        path = tmp_path / "plan.yml"
        path.write_text(f"{top}\nSUITES:\n  s:\n    " + "\n    ".join(lines), "utf-8")
        return load_plan(path, tmp_path, watched)

    return run


def test_the_smallest_plan_takes_the_defaults_of_the_model(load, tmp_path):
    plan = load()
    [case] = plan.cases
    assert case == Case(
        CaseId("s", "w", "cpu"),
        replace(case.platform, name="cpu", pool="cpu", gpu=False),
        "s/w/cpu",
        Build("run"),
        reading=Reading("plaidml", metrics=["execution_duration"]),
        criteria=Criteria(stored_tolerance=0.25, measures_again=False),
    )
    assert (plan.warnings, plan.golden) == ([], tmp_path / "golden")


@pytest.mark.parametrize(
    ("options", "turns"),
    [
        ("format: bench\ncontrol: old", True),
        ("format: bench\ncontrol: old\nturns: no", False),
        ("format: bench", False),
        ("format: json\ncontrol: old\nturns: yes", False),
    ],
)
def test_only_a_bench_workload_with_a_control_takes_turns(load, options, turns):
    assert Experiment.of(load(options).cases[0]).takes_turns == turns


@pytest.mark.parametrize(("text", "name"), [("P10", "p10"), ("median", "p50"), ("Mean", "mean")])
def test_a_launch_statistic_has_one_spelling(load, text, name):
    assert load(f"launch_statistic: {text}").cases[0].criteria.launch_statistic == name


def test_the_golden_folder_can_move(load, tmp_path):
    assert load(top="PLATFORMS: cpu\nCONST: {golden: a/./b/}").golden == tmp_path / "a/b"


@pytest.mark.parametrize(
    ("key", "layers", "read", "expected"),
    [
        ("perf_threshold", (0.5, 0.8, 1), lambda c: c.criteria.stored_tolerance, [0, 0.25, 1]),
        (
            "precision",
            ("low", "untested", "high"),
            lambda c: c.criteria.precision,
            ["high", "untested", "low"],
        ),
        ("compare", ("no", "yes", "no"), lambda c: c.criteria.timing, [False, True, False]),
        ("retry", (2, "~", 0), lambda c: c.retry, [0, 2, 2]),
        ("args", ("[a]", "[b]", "[]"), lambda c: c.treatment.args, [[], ["b"], ["a"]]),
        ("env", ("{A: 1}", "{B: 2}", "{}"), lambda c: list(c.treatment.env), [[], ["B"], ["A"]]),
    ],
)
def test_the_override_beats_the_workload_and_that_the_suite(load, key, layers, read, expected):
    suite, workload, override = (f"{key}: {value}" for value in layers)
    workloads = f"{{w: {{{workload}, platform_overrides: {{a: {{{override}}}}}}}, v: }}"
    plan = load(suite, workloads, top="PLATFORMS: [a, b]", on="[a, b]")
    assert [read(plan.select(name)) for name in ("s/w/a", "s/w/b", "s/v/a")] == expected


def test_arguments_interleave_with_the_platforms_and_end_in_the_shard_flags(load):
    on = "{cpu: {prepend_args: 1, args: 3, append_args: 5}}"
    [case] = load("prepend_args: 2\nargs: 4\nappend_args: 6\nshards: '2'", on=on).cases
    assert " ".join(command(case, case.treatment, 1)) == "run 1 2 3 4 5 6 --shard 1 --shard-count 2"


def test_stripe_drops_only_the_first_flag(load):
    suite = "args: [--no-kernel-timing, a, --no-kernel-timing]"
    [case] = load(suite, top="PLATFORMS: a-stripe", on="a-stripe").cases
    assert case.treatment.args == ["a", "--no-kernel-timing"]


def test_arguments_arrive_as_typed(load):
    typed = """[1.10, no, 010, 1e3, ~, null, 2024-01-01, 1:30, '', ' a ', '"$X"', '${{X}}', é]"""
    [case] = load(f"args: {typed}").cases
    assert command(case, case.treatment)[1:] == [
        *("1.10", "no", "010", "1e3", "~", "null", "2024-01-01", "1:30"),
        *("", " a ", '"$X"', "${X}", "é"),
    ]


def test_a_name_with_braces_is_never_filled_again(load):
    suite = "args: ['{workload}', '{results}/{device}', '{{results}}']\nmodels: '{{{workload}}}'"
    suite += "\nformat: dynamo"
    [case] = load(suite, "['{results}']").cases
    assert command(case, case.treatment, 0, "R", "D")[1:] == ["{results}", "R/D", "{results}"]
    assert case.accuracy.models == ["{{results}}"]


def test_every_load_time_placeholder_is_filled_everywhere(load):
    text = "'{suite}.{workload}.{platform}.{batch_size}.{python}'"
    keys = ("args", "result_files", "models", "profiler_row", "data")
    suite = "format: dynamo\n" + "".join(f"{key}: {text}\n" for key in keys)
    [case] = load(f"{suite}env: {{A: {text}}}\npython: 3.10\nconda_env: e.yml").cases
    assert [
        *(*case.treatment.args, *case.reading.files, *case.accuracy.models, *case.data),
        *(case.reading.profiler_row, case.treatment.env["A"]),
    ] == ["s.w.cpu.0.3.10"] * 6


def test_every_option_reaches_its_field(load):
    [case] = load(
        "format: Dynamo\nmarker: 'M '\nprofiler_time: cpu\nstatistics: [mad, p99.9]\nmetrics: a*\n"
        "direction: higher\nwarmup: 1\nrepeat: '2'\nmin_samples: 3\ncooldown: .5\n"
        "evict_caches: on\npin_cpus: [1, 0]\nmax_pairs: 7\ntolerance: 7%\nfalse_alarm_rate: 1e-2\n"
        "inconclusive: fail\naccuracy_device: xpu\nexpected_status: k.csv\nexpected_column: c\n"
        "compare: outputs\nexpected: OOM\nskip: yes\ncorrect: no\nsoft_fail: 'true'\n"
        "pass_env: TOKEN\ntimeout: 0.5\nretry: 1\ndevice_count: 2\n"
        "turns: no\nfresh_caches: yes\nlaunch_statistic: p10"
    ).cases
    assert case.reading == Reading(
        "dynamo", [], "M ", "", "cpu", ["MAD", "p99.9"], ["a*"], {"*": "higher"}
    )
    assert case.sampling == Sampling(1, 2, 3, 0.5, True, ["1", "0"], 7, False, False, True)
    assert case.accuracy == Accuracy(["w"], "xpu", "k.csv", "c")
    assert case.criteria == Criteria(
        *(False, True, "untested", 0.07, 0.07),
        false_alarm_rate=0.01,
        inconclusive="fail",
        patterns=[Obligation("metrics", "a*", False)],
        expected="OOM",
        skip=True,
        correct=False,
        soft_fail=True,
        launch_statistic="p10",
        shares_run_rate=False,
        budget_follows_rate=False,
    )
    assert (case.pass_env, case.timeout_minutes, case.retry, case.device_count) == (
        ["TOKEN"],
        0.5,
        1,
        2,
    )
    assert decode(json.loads(json.dumps(encode(case))), Case) == case


@pytest.mark.parametrize(
    ("text", "cpus"), [("yes", ["auto"]), ("no", []), ("0", ["0"]), ("1", ["1"])]
)
def test_a_lone_number_pins_to_that_cpu(load, text, cpus):
    assert load(f"pin_cpus: {text}").cases[0].sampling.pin_cpus == cpus


def test_platform_keys(load):
    top = """
VARIANTS: {mac: {arch: arm64, system: darwin, env: {X: 1}, bazel_config: c}}
PLATFORMS:
  p: {variant: mac, pool: big, exec_properties: {gpus: 1}, devices: '2, 3', device_variable: V,
      salt: 1.10, setup: [./vendor/vars.sh, --force], env: {A: under, B: '{device}'}}"""
    [case] = load("env: {A: over}\nwheels: 'k-{version}-{arch}.whl'", top=top, on="p").cases
    setup = ["vendor/vars.sh", "--force"]
    assert replace(case.platform, variables={}, host_settings={}) == Platform(
        "p", "mac", "Darwin", True, ["2", "3"], "V", "big", {"gpus": "1"}, "1.10", setup
    )
    assert {key: fill(text, device="2") for key, text in case.treatment.env.items()} == {
        "A": "over",
        "B": "2",
    }
    assert (case.treatment.wheels, case.data) == (["k-{version}-arm64.whl"], setup[:1])


@pytest.mark.parametrize(
    ("name", "gpu", "flops"),
    [
        ("a-b-ocl-vega", True, 9),
        ("a-b-ocl-vega-x", True, 9),
        ("pml-ocl-vega", True, 9),
        ("my-cuda", True, None),
        ("pml-llvm-cpu", False, None),
    ],
)
def test_gpu_platforms(load, name, gpu, flops):
    [case] = load(top=f"CONST: {{gpu_flops: {{vega: 9}}}}\nPLATFORMS: {name}", on=name).cases
    assert (case.platform.gpu, case.platform.flops) == (gpu, flops)


def test_data_is_the_complete_list_of_files(load):
    files = ["b/run.sh", "b/ctl.sh", "lib/a.so", "k.csv", "in/x.bin"]
    plan = load(
        "runner: ./run.sh\ncwd: b/\ncontrol: ./ctl.sh\nlibraries: [lib, '//l:l']\n"
        "expected_status: ./k.csv\ndata: ['in/*.bin', '//d:d', b/../lib]",
        top="PLATFORMS: {cpu: {setup: /opt/vars.sh}}",
        files=files,
    )
    [case] = plan.cases
    assert sorted(case.data) == ["//d:d", "b/ctl.sh", "b/run.sh", "in/*.bin", "k.csv", "lib"]
    assert (case.cwd, case.treatment.runner, plan.warnings) == ("b", "./run.sh", [])


def test_scripts_become_workloads(load):
    files = ["b/pool.max.py", "b/deep/er/add.py", "b/.hidden.py", "b/notes.txt", "b/dir.py/x.txt"]
    suite = "scripts: ['b/**/*.py', b/pool.max.py]\ncwd: b/deep"
    plan = load(suite, "{add: {append_args: x, data: '{script}.cfg'}}", files=files)
    assert {case.id.workload: (case.treatment.args, case.data) for case in plan.cases} == {
        "add": (["er/add.py", "x"], ["b/deep/er/add.py.cfg", "b/deep/er/add.py"]),
        "pool.max": (["../pool.max.py"], ["b/pool.max.py"]),
    }


def test_a_control_is_the_treatment_except_for_what_it_names(load):
    [case] = load(
        "args: a\nappend_args: z\nenv: {A: 1, B: 1}\nwheels: k.whl\nlibraries: '//l'\n"
        "control: {args: b, env: {B: 2}, package: ./old.tar.gz, compare_outputs: yes}"
    ).cases
    assert case.treatment == Build("run", ["a", "z"], {"A": "1", "B": "1"}, ["k.whl"], ["//l"])
    assert case.control == Build(
        "run", ["b", "z"], {"A": "1", "B": "2"}, ["k.whl"], ["//l"], "old.tar.gz"
    )
    assert case.criteria.control_outputs


@pytest.mark.parametrize(
    ("suite", "runner", "package"),
    [
        ("", "//old", ""),
        ("wheels: k.whl", "run", "//old"),
        ("wheels: k.whl\nrunner: :new", "//old", ""),
    ],
)
def test_a_bare_control_is_a_runner_or_a_package(load, suite, runner, package):
    on, off = load(f"control: //old\n{suite}", "{on: , off: {control: no}}").cases
    assert (on.control.runner, on.control.package, off.control) == (runner, package, None)


@pytest.fixture
def matrix(load):
    return load(
        "params: {ci: {batch_sizes: 1}, night: {batch_sizes: [1, '32', 32]}}\nconda_env: e.yml",
        "{café au lait: {skip_platforms: b}, py: {python: [3.10, 3.12], skip_platforms: [a]}}",
        top="PLATFORMS: [a, b, c]",
        on="{a: {pipelines: [ci, night]}, b: {pipelines: ci}, c: }",
    )


def test_labels_grow_only_where_there_are_several(matrix):
    assert [(case.label, case.id.batch_size, case.pipelines) for case in matrix.cases] == [
        ("s/cafe_au_lait/a/bs1", 1, ["ci", "night"]),
        ("s/cafe_au_lait/a/bs32", 32, ["night"]),
        ("s/cafe_au_lait/c", 0, []),
        ("s/py/b/py3.10", 1, ["ci"]),
        ("s/py/b/py3.12", 1, ["ci"]),
        ("s/py/c/py3.10", 0, []),
        ("s/py/c/py3.12", 0, []),
    ]
    assert matrix.cases[1].id.label() == "s/cafe_au_lait/a"


@pytest.mark.parametrize(
    "arguments",
    [
        ("s/café au lait/a", {"batch_size": "32"}),
        ("s/cafe_au_lait/a", {"batch_size": "32"}),
        ("s/cafe_au_lait/a/bs32",),
        ("//ci:s/cafe_au_lait/a/bs32",),
    ],
)
def test_select_takes_names_and_labels(matrix, arguments):
    assert matrix.select(*arguments) is matrix.cases[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("s/café au lait/a",), "is 2 cases; give --batch-size 1 or 32$"),
        (
            ("s/café au lait/a", {"batch_size": "2"}),
            "no such batch size.*give --batch-size 1 or 32$",
        ),
        (("s/café au lait/c", {"python": "3.9"}), "give no --python$"),
        (("s/py/b",), "give --python 3.10 or 3.12$"),
        (("s/pi/b",), "did you mean 's/py/b'"),
        (("",), "benchplan list"),
    ],
)
def test_select_says_what_there_is(matrix, arguments, message):
    with pytest.raises(InputError, match=message):
        matrix.select(*arguments)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, name) for name in ("on", "3.10", "llama-3.1", "google/bert", "a+b=c,d@e")),
        ("cafe\u0301 é", "cafe_e"),
        ("模型ß", "u6a21u578bu00df"),
        ("a:b\\c$'", "a_b_c__"),
        ("/../././/...", "_/__/_/_/_/___"),
    ],
)
def test_slug(name, expected):
    assert slug(name) == expected


def test_no_name_leads_outside_the_results(load):
    for case in load(workloads=r"['../../..', /etc, 'a\..\b', '.']").cases:
        assert Path("/out", case.id.folder).resolve().is_relative_to("/out/s")


def test_anchors_and_merge_keys(load):
    top = "PLATFORMS: cpu\nx-a: &a {retry: 1, shards: 2}\n"
    top += "x-b: &b {retry: 3, timeout: 4, args: &l [x]}"
    plan = load(
        top=top, workloads="{x-c: &c {retry: 9}, w: {<<: [*a, *b], shards: 5, append_args: *l}}"
    )
    [case] = plan.cases
    assert (case.retry, case.shards, case.timeout_minutes) == (1, 5, 4)
    assert (case.treatment.args, plan.warnings) == (["x", "x"], [])


def test_empty_sections_are_quiet(load):
    top = "CONST:\nVARIANTS: []\nPLATFORMS: {cpu: {env: }}"
    plan = load("params:\nwheels:\nenv: []\neventlog: yes", "{w: {platform_overrides: }}", top)
    assert (len(plan.cases), plan.warnings) == (1, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_resaved_plan_is_the_same_plan(load, tmp_path, encoding, ending):
    plan = load("args:\n- |\n  é\n  b\ndata: 1")
    plan.path.write_bytes(plan.path.read_text("utf-8").replace("\n", ending).encode(encoding))
    assert load_plan(plan.path, tmp_path) == plan


@pytest.mark.parametrize("extra", ["", "retry: many"])
def test_all_that_mattered_is_watched_even_on_failure(load, tmp_path, extra):
    watched = set()
    files = ["env/e.yml", "b/sub/x.py", "d/keep", "other/file"]
    try:
        suite = f"conda_env: env/e.yml\nscripts: 'b/**/*.py'\ndata: d/absent/file\n{extra}"
        load(suite, "{}", files=files, watched=watched)
    except InputError:
        assert extra
    assert watched == {
        tmp_path / name for name in ("", "plan.yml", "env", "env/e.yml", "b", "b/sub", "d")
    }
