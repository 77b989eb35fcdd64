# Made by `benchplan waive`. It holds against one base only; delete it once it is spent.
format_version: 1
plan: plan.yml
case: toy/baseline/cpu
reason: Slower on purpose
up_to:
  net latency: 1.26x
base:
  kind: baseline
  baseline: 661abcfd0b895a00
