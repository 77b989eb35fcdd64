# Made by `benchplan waive`. It holds against one base only; delete it once it is spent.
format_version: 1
plan: plan.yml
case: toy/control_target/cpu
reason: Slower on purpose
up_to:
  net latency: 1.26x
base:
  kind: control
  command: 2365c6090ea6d90b
  files: 44136fa355b3678a
  targets: ced5bbd98a63f5ed
