# Made by `benchplan waive`. It holds against one base only; delete it once it is spent.
format_version: 1
plan: plan.yml
case: toy/files/cpu
reason: Slower on purpose
up_to:
  net latency: 1.26x
base:
  kind: another commit
  command: 76dd8cefa1497b24
  files: f310e91054ba7d24
  commit: 80e40418ed283d66ccf084a39c5f33304cba1981
