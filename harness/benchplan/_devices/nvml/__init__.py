"""NVIDIA's management library, through its own binding. It needs no root."""
