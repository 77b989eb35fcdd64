"""What a plan's mistakes draw."""

import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from benchplan._base.errors import InputError
from benchplan._documents import document
from benchplan._model.side import command, fill
from benchplan._plan import grammar
from benchplan._plan.loader import load_plan
from benchplan._plan.options import CONTROL, OPTIONS

# What a test appends starts on line 9.
HEAD = """\
PLATFORMS: {cpu: , gpu: {devices: [0]}}
SUITES:
  s:
    platforms: {cpu: {pipelines: ci}, gpu: }
    runner: run
    workloads:
      first:
      w:
"""


def in_workload(text):
    return HEAD + "".join(f"        {line}\n" for line in text.splitlines())


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["libyaml", "pure"])
def either_parser(request, monkeypatch):
    if request.param == "pure":
        monkeypatch.delattr(yaml, "CBaseLoader", raising=False)


def load(text):
    Path("plan.yml").write_text(text, "utf-8")
    return load_plan(Path("plan.yml"), Path())


def refusal(text):
    with pytest.raises(InputError) as caught:
        load(text)
    return str(caught.value).split("\n")


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (in_workload("control: {package: old.whl, wheels: a.whl}"), 9, "'old.whl' is missing"),
        *(
            (in_workload(f"{key}: no/file"), 9, f"'{key}': 'no/file' is missing")
            for key in ("cwd", "data", "conda_env", "libraries", "expected_status", "runner")
        ),
        (in_workload("data: '*.bin'"), 9, "is missing"),
        (HEAD.replace("cpu: ,", "cpu: , idle: {variant: v},"), 1, "undeclared variant 'v'"),
        (HEAD.replace("cpu: ,", "cpu: {setup: v.sh},"), 1, "'v.sh' is missing"),
        (HEAD.replace("gpu: }", "gpu: , gpu: }"), 4, "duplicate key 'gpu'; the last wins"),
    ],
    ids=lambda value: "" if "\n" in str(value) else None,
)
def test_warnings(text, line, message):
    [warning] = load(text).warnings
    assert re.match(f"plan.yml:{line}: warning: .*{message}", warning)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (in_workload("corrent: no"), 9, "unknown key 'corrent' .* did you mean 'correct'"),
        (in_workload("zzz: 1"), 9, "start a key of your own with x-"),
        (in_workload("pipelines: [a]"), 9, "belongs in an entry of a suite's platforms"),
        (in_workload("run_false_alarm_rate: 1%"), 9, "belongs in CONST"),
        (in_workload("retry: 1\nretry: 2"), 10, "duplicate key 'retry'.* line 9"),
        (in_workload("platform_overrides:\ncpu:\n  retry: 1"), 10, "platform 'cpu' stands where"),
        (in_workload("platform_overrides:\n  cpu:"), 10, "override for 'cpu' is empty"),
        (in_workload("platform_overrides:\n  retry: 1"), 10, "names no platform; it is a key"),
        (in_workload("platform_overrides:\n  cpuu: {retry: 1}"), 10, "no platform.* mean 'cpu'"),
        (in_workload("skip_platforms:\n- cpu\n- tpu9"), 11, "'tpu9' .* names no platform"),
        (in_workload("args:\n- a\n-"), 11, "is blank"),
        (in_workload("tolerance: 5"), 9, "would mean 500%"),
        (in_workload("outputs: {y: {rtol: 1}}"), 9, "would mean 100%"),
        (in_workload("runner: python -m x"), 9, "one program"),
        (in_workload("compare: no\ncontrol: old"), 10, "times nothing"),
        (in_workload("control: {package: '//:old'}"), 9, "no 'wheels' to take from it"),
        (in_workload("perf_threshold: 5%"), 9, "lets a build 20x slower pass"),
        (in_workload("perf_threshold: 0"), 9, "lets any slowdown pass"),
        (in_workload("metrics: [compile_durtion]"), 9, "'compile_durtion' in `metrics` matches no"),
        (in_workload("format: walltime\ndirection: {x: higher}"), 10, "gives execution_duration"),
        (in_workload("format: walltime\ncompare: outputs"), 10, "compared nothing"),
        (HEAD + "    scripts: '*.py'", 9, "matches no file"),
        (HEAD + "    params: {night: }", 4, "'ci' has no params entry"),
        (HEAD + "    params: {ci: {batch_sizes: []}}", 9, "no batch size"),
        (HEAD + "      x-vector: {retry: 1}", 9, "'x-vector' starts with x-"),
        (HEAD + "  t: {workloads: a}", 9, "has no platforms"),
        (HEAD + "CONST: {efficiency_baseline: old}", 9, "names no platform"),
        (in_workload("tolerance: {'*': 1}"), 9, "would mean 100%"),
        (in_workload("format: json\ncompare: outputs\ncontrol: old"), 11, "times nothing"),
        (in_workload("control: old\nmax_pairs: 5"), 10, "so few pairs"),
        (in_workload("control:\nenv: {A: 1}"), 9, "'control' is empty"),
        (in_workload("env:\n  tolerance: 1%"), 10, "that is an option"),
        (in_workload("matrix:\n  tolerance: 1%"), 9, "stands among the axes"),
        (in_workload("quarantine: {reason: noisy}\nmetrics: '*'"), 10, "covers the whole case"),
        (in_workload("format: json\nperf_threshold: 0.99"), 10, "use 'tolerance'"),
        (in_workload("<<: {retry: 1}\n<<: {retry: 2}"), 10, r"write <<: \[\*a, \*b\]"),
        (HEAD + "      control: {runner: old}", 9, "stands among the workloads"),
        (HEAD + "      platforms: {retry: 1, retry: 2}", 9, "duplicate key 'retry'"),
        (HEAD + "  t: {platforms: cpu}", 9, "has no workloads"),
        *(
            (HEAD.replace("cpu: ,", f"cpu: , {name}: ,"), 1, "may or may not need a GPU")
            for name in ("barracuda", "cuda-off", "cpu-cuda-build")
        ),
        *(
            (in_workload(f"{key}: {value}"), 9, f"'{key}' must be .*{message}")
            for key, value, message in [
                ("timeout", "soon", "a number above 0.* not 'soon'"),
                ("timeout", "0", ""),
                ("timeout", ".nan", ""),
                ("timeout", "1,5", "decimal point"),
                ("retry", "1.5", "whole number"),
                ("shards", "51", "1 to 50"),
                ("skip", "maybe", "yes or no"),
                ("precision", "[low]", "high, low or untested, not a list"),
                ("format", "xml", "observer"),
                ("statistics", "p101", "p100"),
                ("launch_statistic", "p101", "mean, or p0 to p100"),
                ("launch_statistic", "fastest", "mean, or p0 to p100"),
                ("launch_statistic", "stdev", "a spread cannot stand for a time"),
                ("turns", "2", "yes or no"),
                ("fresh_caches", "triton", "yes or no"),
                ("python", "latest", "3.12"),
                ("control", "yes", "say what the control is"),
                ("runner", "''", "not blank"),
                ("args", "[--out, {results}]", "put quotes"),
                ("args", r'["a\0"]', "NUL"),
                ("env", "[A=1]", "NAME: value"),
                ("env", "{A=B: 1}", "variable's name"),
                ("cwd", "a/../..", "stay inside"),
                ("data", "/etc/passwd", "stay inside"),
                ("conda_env", "../e.yml", "stay inside"),
                ("libraries", "/lib", "stay inside"),
                ("expected_status", "..", "stay inside"),
                ("platform_overrides", "[cpu]", "mapping"),
            ]
        ),
        *(
            (HEAD + f"CONST: {{run_false_alarm_rate: {rate}}}", 9, "must be .* above 0, up to 0.5")
            for rate in ("0", "1", "-1%", "rare")
        ),
        (in_workload("args:\n- a\n- '{result}'"), 11, "'{result}'; did you mean {results}"),
        (in_workload("args: '${HOME}'"), 9, "write {{ and }}"),
        (in_workload("args: 'a}'"), 9, "unmatched }"),
        (in_workload("args: '{workload.__class__}'"), 9, "unknown placeholder"),
        (in_workload("models: '{results}'"), 9, "unknown placeholder"),
        (in_workload("args: '{python}'"), 9, "{python} has no value"),
        (in_workload("args: '{script}'"), 9, "{script} has no value"),
        (in_workload("wheels: '{arch}.whl'\nskip_platforms: gpu"), 9, "variant that has an arch"),
        (in_workload("extras: cu128"), 9, "needs a pyproject.toml"),
        (in_workload("python: 3.12"), 9, "needs a conda_env"),
        (in_workload("device_count: 2"), 9, "exceeds the devices of 'gpu'"),
        (in_workload("runner: ../run"), 9, "stay inside"),
        (HEAD + "      ..: {data: '{workload}/x'}", 9, "stay inside"),
        (HEAD + "      timeout: 5", 9, "check the indentation"),
        (HEAD + '      "a\\tb":', 9, "invisible"),
        (HEAD + f"      {'模' * 41}:", 9, "200 bytes"),
        (HEAD + "      a b: {skip_platforms: gpu}\n      a_b:", 10, r"\(line 9\) .* same label"),
        (HEAD + "      .: {skip_platforms: gpu}\n      '%2E':", 10, "same folder"),
        (HEAD + "      w/cpu: {skip_platforms: gpu}", 9, "'s/w/cpu' is a path prefix"),
        (HEAD + "  t: {platforms: cpuu}", 9, "undeclared platform 'cpuu'; did you mean 'cpu'"),
        (HEAD + "  t: {platforms: cpu, workloads: v}", 9, "'v' has no runner"),
        (HEAD.replace("cpu: ,", "cpu: {variant: v},"), 1, "undeclared variant 'v'"),
        (HEAD.replace("cpu: ,", "cpu: {setup: ../v.sh},"), 1, "inside the workspace"),
        ("", 1, "no cases"),
        ("PLATFORMS: cpu\nSUITES: {}", 2, "no cases"),
        ("- a", 1, "must be a mapping"),
    ],
    ids=lambda value: "" if "\n" in str(value) else None,
)
def test_errors(text, line, message):
    [error] = refusal(text)
    assert re.match(f"plan.yml:{line}: (?!warning).*{message}", error)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (HEAD + "\tretry: 1", 9, "spaces, not tabs"),
        (in_workload("args: [--out={results}]"), 9, "put quotes"),
        (in_workload("args: 'open\n"), 9, "quoted scalar"),
        (in_workload("args: *.py"), 9, "put quotes"),
        (in_workload("args: &a [*a]"), 9, "no finished anchor"),
        (in_workload("args: !!python/name:os.system a"), 9, "tag .* not supported"),
        (in_workload("<<: text"), 9, "merges mappings"),
        (in_workload("[a]: 1"), 9, "cannot be a key"),
        (in_workload(r'args: "\U99999999"'), 9, "not valid YAML"),
        (in_workload(r'args: "\ud800"'), 9, "not valid YAML|surrogate"),
        (HEAD + "<<<<<<< HEAD\na: 1", 9, "merge conflict"),
        (in_workload("retry: 1\nskip:\xa0no"), 10, "no-break spaces"),
        ("```yaml\n" + HEAD, 1, "Markdown fence"),
        (HEAD + "\x1a", 9, "control character"),
        (HEAD + "---\na: 1", 10, "second YAML document"),
        ("[" * 65 + "]" * 65, 1, "limit of 64 levels"),
        ("- " * 200_000, 1, "limit of 64 levels"),
        ("[" * 200_000, 1, "limit of 64 levels|nesting depth"),
    ],
    ids=lambda value: "" if len(str(value)) > 40 else None,
)
def test_broken_yaml(either_parser, text, line, message):
    [error] = refusal(text)
    assert re.match(f"plan.yml:{line}: .*({message})", error)


def test_a_control_that_checks_outputs_needs_no_timing():
    assert load(in_workload("compare: outputs\ncontrol: {compare_outputs: yes}")).warnings == []


def test_all_mistakes_come_at_once_in_line_order():
    Path("e.yml").write_text("dependencies:\n- {a: b}")
    lines = refusal(in_workload("conda_env: e.yml\nargs: '{python}'\nretyr: 1\nshards: x"))
    assert [line.split(" ")[0] for line in lines] == [
        *("plan.yml:10:", "plan.yml:11:", "plan.yml:12:", "e.yml:2:")
    ]


def test_two_scripts_with_one_name():
    for name in ("a.py", "a.sh"):
        Path(name).touch()
    assert "both the workload 'a'" in refusal(HEAD + "    scripts: a.*")[0]


def test_names_that_share_a_group_label_clash_though_their_tests_do_not():
    suite = "{platforms: {cpu: {pipelines: p}}, runner: r, workloads: w, "
    suite += "params: {p: {batch_sizes: %s}}}"
    [error] = refusal(f"PLATFORMS: cpu\nSUITES:\n  e: {suite % [1, 2]}\n  é: {suite % [3, 4]}")
    assert "same label, 'e/w/cpu'" in error


def test_limits():
    bomb = "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
    assert "2,000,000 values" in refusal(f"x-0: &a0 x\n{bomb}")[0]
    assert "8,388,608 bytes" in refusal("#" * (document.MAX_FILE_BYTES + 1))[0]
    sizes = f"    params: {{ci: {{batch_sizes: {list(range(1000))}}}}}\n"
    workloads = "".join(f"      w{n}:\n" for n in range(100))
    assert "100,000 cases" in refusal(HEAD + workloads + sizes)[0]
    assert "20,000,000 values" in refusal(f"{HEAD}{sizes}    args: {'x' * 700_000}")[0]


def loads_or_is_refused(text):
    try:
        cases = load(text).cases
    except InputError as error:
        assert all(re.match(r"[^:]+:(\d+:)? ", line) for line in str(error).split("\n"))
        return
    for case in cases:
        for build in filter(None, (case.treatment, case.control)):
            words = [*command(case, build), *map(fill, [*build.env.values(), *case.reading.files])]
            assert "\0" not in "".join(words)
        assert not {"", ".", ".."} & {*case.label.split("/"), *case.id.folder.split("/")}


FRAGMENTS = st.sampled_from(
    [*"[]{}:,-?&*!|>'\"#%@\\\n\t ", "\n  ", "<<: ", "&a ", "*a", "---", "\ufeff", "\u2028"]
)
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(max_size=5),
    st.sampled_from(
        ["cpu", "ci", ".", "..", "/", "**", "[", "//a", "{", "{arch}", "{script}", "5%"]
    ),
)
BLOCKS = (grammar.PLAN, grammar.CONST, grammar.PLATFORM, grammar.SUITE, grammar.WORKLOAD, CONTROL)
KEYS = st.sampled_from(
    sorted({"cpu", "ci", "pipelines", "batch_sizes"}.union(*(b.keys for b in BLOCKS)))
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@pytest.mark.slow
def test_no_damaged_text_gives_a_traceback(either_parser):
    text = in_workload("args: &l ['{workload}', \"b\"]\nenv: {A: 1}\ncontrol: {args: *l}")

    @settings(max_examples=300)
    @given(
        st.lists(
            st.tuples(
                st.integers(0, len(text)), st.integers(0, 3), FRAGMENTS | st.text(max_size=2)
            ),
            max_size=3,
        )
    )
    def check(edits):
        damaged = text
        for at, cut, fragment in edits:
            damaged = damaged[:at] + fragment + damaged[at + cut :]
        loads_or_is_refused(damaged)

    check()


@pytest.mark.slow
def test_no_value_in_any_place_gives_a_traceback():
    @settings(max_examples=600)
    @given(
        st.lists(
            st.tuples(st.integers(0, 7), KEYS | st.sampled_from(list(OPTIONS)), VALUES), max_size=3
        )
    )
    def check(edits):
        workload, platform, member, params, control, const = places = [{} for _ in range(6)]
        suite = {
            "platforms": {"cpu": member},
            "params": {"ci": params},
            "workloads": {"w": workload},
            "runner": "r",
            "control": control,
        }
        plan = {"CONST": const, "PLATFORMS": {"cpu": platform}, "SUITES": {"s": suite}}
        for place, key, value in edits:
            [*places, suite, plan][place][key] = value
        loads_or_is_refused(yaml.safe_dump(plan))

    check()


@pytest.mark.parametrize(
    ("name", "gpu"),
    [("cpu-nocuda", False), ("x86_no_cuda", False), ("cuda12", True), ("a100-cuda", True)],
)
def test_only_the_word_cuda_makes_a_gpu_platform(name, gpu):
    assert load(HEAD.replace("cpu", name)).cases[0].platform.gpu == gpu
