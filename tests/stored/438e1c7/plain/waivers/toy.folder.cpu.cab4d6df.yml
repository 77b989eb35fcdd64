# Made by `benchplan waive`. It holds against one base only; delete it once it is spent.
format_version: 1
plan: plan.yml
case: toy/folder/cpu
reason: Slower on purpose
up_to:
  net latency: 1.26x
base:
  kind: control
  command: b21522e2375111b3
  files: 2015f8c98ff3bdfd
