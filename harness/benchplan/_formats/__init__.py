"""Turns what a benchmark prints or writes into series and checks."""
