"""No slip in one key of a plan lets a build pass that the intact plan fails."""

import copy
import random
from pathlib import Path

import pytest
import yaml

from benchplan._base.errors import InputError
from benchplan._plan.loader import load_plan

SEED = 23
# The bad build is 3% slower, allocates, or fails a check: whichever the file `fault` says.
WORKLOAD = """
[ $# = 1 ] || exit 2
fault=$(cat fault) latency=100 allocations=0 right=true
[ "$1" = new ] && case $fault in
  slow) latency=103 ;; allocates) allocations=5 ;; wrong) right=false ;;
esac
echo '{"metric": "latency", "unit": "ms", "value": '$latency'}'
echo '{"metric": "allocations", "unit": "count", "value": '$allocations'}'
echo '{"check": "right", "passed": '$right'}'
"""
GATES = {
    "slow": "{control: {args: [work.sh, old]}, tolerance: 1%, metrics: [latency], max_pairs: 30}",
    "allocates": "{compare: no, platform_overrides: {cpu: {limits: {allocations: {max: 0}}}}}",
    "wrong": "{compare: outputs, quarantine: {reason: Noisy, metrics: [latency]}}",
}
PLAN = """
PLATFORMS: {cpu: {env: {LANG: C}}}
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci]}}
    params: {ci: {batch_sizes: [1]}}
    runner: sh
    args: [work.sh, new]
    format: json
    workloads: {w: %s}
"""


def mappings(node):
    """Yields each mapping's list of pairs, which unlike a dict can hold a key twice."""
    if isinstance(node, yaml.MappingNode):
        yield node.value
        for _, value in node.value:
            yield from mappings(value)


def as_text(node, indent=""):
    if isinstance(node, yaml.MappingNode):
        return "".join(f"\n{indent}{k.value}:{as_text(v, indent + '  ')}" for k, v in node.value)
    if isinstance(node, yaml.SequenceNode):
        return f" [{', '.join(item.value for item in node.value)}]"
    return f" {node.value}"


def misspellings(word, rng):
    at = rng.randrange(len(word))
    return word[:-1] or "z", word[:at] + word[at] + word[at:], word[:at] + "q" + word[at + 1 :]


def mutants(text, rng):
    """Yields the plan with each key misspelt, repeated, and moved into every other mapping."""
    tree = yaml.compose(text)
    for home in list(mappings(tree)):
        for index, (key, value) in enumerate(home):
            for word in misspellings(key.value, rng):
                home[index] = yaml.ScalarNode(key.tag, word), value
                yield as_text(tree)
            home[index] = key, value
            for again in copy.deepcopy(value), yaml.ScalarNode(key.tag, ""):
                home.append((key, again))
                yield as_text(tree)
                home.pop()
            del home[index]
            for place in [place for place in mappings(tree) if place is not home]:
                place.append((key, value))
                yield as_text(tree)
                place.pop()
            home.insert(index, (key, value))


@pytest.mark.slow
@pytest.mark.parametrize("fault", GATES)
def test_a_misspelt_moved_or_repeated_key_never_gives_a_green(bench, fault):
    def cases_of(text):
        Path("plan.yml").write_text(text)
        try:
            return load_plan(Path("plan.yml"), Path()).cases
        except InputError as error:
            assert str(error).startswith("plan.yml:")
            return None

    def is_green(cases):
        runs = (["run", "plan.yml", case.id.name, *case.flags, "--out", "out"] for case in cases)
        return all(bench.benchplan(*words).code == 0 for words in runs)

    Path("work.sh").write_text(WORKLOAD)
    intact = PLAN % GATES[fault]
    tried = [cases_of(intact)]
    Path("fault").write_text("none")
    assert is_green(tried[0])
    Path("fault").write_text(fault)
    assert not is_green(tried[0])

    for text in mutants(intact, random.Random(SEED)):
        if (cases := cases_of(text)) and cases not in tried:
            tried.append(cases)
            assert not is_green(cases), text
    assert len(tried) > 5
