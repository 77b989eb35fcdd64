# Made by `benchplan waive`. It holds against one base only; delete it once it is spent.
format_version: 1
plan: plan.yml
case: toy/package/cpu
reason: Slower on purpose
up_to:
  net latency: 1.26x
base:
  kind: control
  command: 489708b408bbe332
  wheels: eadac21a05bfae50
  files: 44136fa355b3678a
