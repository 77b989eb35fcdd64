import json

from benchplan._plan.loader import load_plan


def canonical(lines):
    rows = [json.loads(line) for line in lines.splitlines()]
    return sorted(
        json.dumps({**row, "pipelines": sorted(row["pipelines"])}, sort_keys=True) for row in rows
    )


def test_list_gives_every_case_of_plaidml(benchplan, conformance):
    result = benchplan("list", conformance / "plaidml/plan.yml", "--json")
    expected = canonical((conformance / "plaidml/cases.jsonl").read_text())
    assert len(expected) == 253
    assert (result.code, canonical(result.out)) == (0, expected)


def test_the_cases_stand_under_199_labels(conformance, tmp_path):
    plan = load_plan(conformance / "plaidml/plan.yml", tmp_path)
    assert len({case.label for case in plan.cases}) == 253
    assert len({case.id.group_label for case in plan.cases}) == 199
    assert plan.golden == conformance / "plaidml/golden"


def test_only_the_real_mistakes_are_warned_of(conformance, tmp_path):
    plan = load_plan(conformance / "plaidml/plan.yml", tmp_path)
    messages = [line.partition(" warning: ")[2] for line in plan.warnings if "missing" not in line]
    assert [message.partition(";")[0] for message in messages] == [
        "undeclared variant 'linux_arm_32v7'",
        "undeclared variant 'linux_arm_32v7'",
        "duplicate key 'keras-stripe-ocl-neo'",
        "duplicate key 'keras-plaid-mtl-uhd630'",
    ]


def test_an_override_sets_the_threshold_and_flops_follow_the_name(conformance, tmp_path):
    plan = load_plan(conformance / "plaidml/plan.yml", tmp_path)
    case = plan.select("infer/xception/keras-stripe-ocl-neo")
    assert (case.criteria.stored_tolerance, case.platform.flops) == (1 / 0.7 - 1, 1084.5)
    assert case.criteria.baseline_platform == "keras-tf-cuda-gp100gl"
    assert case.criteria.baseline_flops == 10736.02
