# Made by `benchplan waive`. It holds against one base only; delete it once it is spent.
format_version: 1
plan: plan.yml
case: toy/target/cpu
reason: Slower on purpose
up_to:
  net latency: 1.26x
base:
  kind: another commit
  command: f756bb073919fd42
  files: 3cabf80d674c4240
  targets: 73af92a9fc7d7a33
  commit: 80e40418ed283d66ccf084a39c5f33304cba1981
