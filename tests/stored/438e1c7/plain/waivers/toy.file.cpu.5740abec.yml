# Made by `benchplan waive`. It holds against one base only; delete it once it is spent.
format_version: 1
plan: plan.yml
case: toy/file/cpu
reason: Slower on purpose
up_to:
  net latency: 1.26x
base:
  kind: control
  command: a66f4f5e217d9e78
  files: 2015f8c98ff3bdfd
