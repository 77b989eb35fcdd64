#!/bin/sh
# Prints the made-up time that a file holds: say.sh FILE
printf '{"type": "net", "metric": "latency", "unit": "ms", "value": %s}\n' "$(cat "$1")"
