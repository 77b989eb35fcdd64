"""A module for each format. Its name is the plan's `format`, and it defines FORMAT."""
