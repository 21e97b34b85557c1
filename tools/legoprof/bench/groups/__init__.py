"""A user's own groups of speed targets. The project's are in tests/benchmarks/."""
