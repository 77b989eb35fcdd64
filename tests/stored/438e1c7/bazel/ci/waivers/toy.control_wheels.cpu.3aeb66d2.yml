# Made by `benchplan waive`. It holds against one base only; delete it once it is spent.
format_version: 1
plan: plan.yml
case: toy/control_wheels/cpu
reason: Slower on purpose
up_to:
  net latency: 1.26x
base:
  kind: control
  command: 489708b408bbe332
  wheels: 570e40e2329f9487
  files: 44136fa355b3678a
