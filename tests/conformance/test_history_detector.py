import json
import math

from benchplan._history.changes import find_changes


def test_verdicts_agree_with_the_original_whatever_the_unit(conformance):
    cases = json.loads((conformance / "history" / "cases.json").read_text())
    expected = {case["name"]: case["original_regressed"] for case in cases}
    # The original's margin truncates to zero here; the same numbers times 1,000 do not regress.
    expected["small_units_margin_truncated"] = False
    for scale in (1e-6, 1, 1e3):
        found = {}
        for case in cases:
            values = case["older_p90"] + case["two_newest_p50"]
            found[case["name"]] = bool(find_changes([math.log(v * scale) for v in values]))
        assert found == expected
