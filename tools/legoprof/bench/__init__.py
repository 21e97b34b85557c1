"""`make bench`: each speed target, measured as a ratio to a floor or a peer from the same run.

A module in `groups/` is one group of targets. It has a docstring, and a function
`measure(bench: Bench) -> Iterator[Figure]`.
"""
