printf '{"type": "net", "metric": "latency", "unit": "ms", "value": %s}\n' "$TIME"
