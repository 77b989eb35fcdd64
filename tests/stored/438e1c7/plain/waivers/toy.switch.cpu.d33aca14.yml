# Made by `benchplan waive`. It holds against one base only; delete it once it is spent.
format_version: 1
plan: plan.yml
case: toy/switch/cpu
reason: Slower on purpose
up_to:
  net latency: 1.26x
base:
  kind: control
  command: 2e48846cf4f2b1a4
  files: 73cfcb0ff2402f13
