import pytest

from benchplan._formats.reading import read
from benchplan._model.matching import pair_up
from benchplan._model.operators import end_to_end_kind
from benchplan._workflows.accept.timing import updated_baseline
from benchplan._workflows.accept.update import Policy, Refusal


def operator_rows(path):
    # The original never updates end-to-end times; here each is kept at its own best.
    return [series for series in read(path).series if not end_to_end_kind(series.name)]


def best(folder, remove_missing=False):
    (baseline,) = folder.glob("baseline_*.csv")
    current = folder / baseline.name.removeprefix("baseline_")
    policy = Policy("best", remove_missing)
    return updated_baseline(operator_rows(baseline), operator_rows(current), {}, policy)[0]


@pytest.fixture
def cases(conformance):
    return conformance / "microbench" / "compare"


@pytest.mark.parametrize("mode", ["keep", "remove"])
@pytest.mark.parametrize(
    "name", ["backward_5_percent", "thresholds", "new_column", "int_column_gains_blank"]
)
def test_best_so_far_matches_the_original(cases, name, mode):
    expected = operator_rows(cases / name / "original" / f"new_baseline_{mode}_missing.csv")
    pairs = pair_up(expected, best(cases / name, mode == "remove"))
    assert len(pairs) == len(expected)
    assert [ours.typical for _, ours in pairs] == [theirs.typical for theirs, _ in pairs]


@pytest.mark.parametrize("remove_missing", [False, True])
def test_each_of_two_rows_with_one_identity_keeps_its_own_best(cases, remove_missing):
    # The original sees only the last `remainder` row, and leaves the first at 10.5.
    original = operator_rows(cases / "from_logs" / "original" / "new_baseline_keep_missing.csv")
    expected = [10.0 if series.typical == 10.5 else series.typical for series in original]
    assert [series.typical for series in best(cases / "from_logs", remove_missing)] == expected


@pytest.mark.parametrize("name", ["zero_and_duplicate", "blank_time"])
def test_zero_or_blank_time_never_becomes_the_best(cases, name):
    with pytest.raises(Refusal, match="add"):
        best(cases / name)
