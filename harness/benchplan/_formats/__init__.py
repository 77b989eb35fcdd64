"""Readers: each turns one kind of output into series and checks."""
