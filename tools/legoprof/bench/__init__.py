"""`make bench`: each speed target, measured as a ratio to a floor or a peer from the same run.

A module in tests/benchmarks/ or in `groups/` is one group of targets. It has a docstring, and
`measure(bench: Bench) -> Iterator[Figure]`.
"""
