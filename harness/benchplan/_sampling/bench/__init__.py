"""The runner's end of the protocol in docs/formats.md."""
