# The runner supplies benchplan.bench. docs/bench.md in rules_benchplan describes it.
from benchplan import bench

numbers = list(range(10_000))
bench.time("sum", lambda: sum(numbers), items=len(numbers))
