"""The runner's end of the protocol in docs/bench-protocol.md."""
