# Speaks the bench protocol, with made-up times.
exec 3>"$BENCHPLAN_BENCH/messages" 4<"$BENCHPLAN_BENCH/orders"
echo '{"protocol": 1, "kind": "time", "name": "softmax", "params": {"n": "256"}, "work": {"bytes": 1024}}' >&3
while read -r order untimed timed <&4 && [ "$order" = run ]; do
  echo "{\"protocol\": 1, \"kind\": \"ran\", \"seconds\": $((timed * 5))e-2}" >&3
done
echo '{"protocol": 1, "kind": "value", "name": "spills", "value": 3, "unit": "count", "better": "lower"}' >&3
echo '{"protocol": 1, "kind": "check", "name": "deterministic", "passed": true, "params": {"n": "256"}}' >&3
