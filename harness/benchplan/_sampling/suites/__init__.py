"""Makes the suites of other benchmark tools take turns, unedited."""
