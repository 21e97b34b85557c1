"""Sampled stacks: `stream` reads a node's .samples file, and `profile` merges it, or else a log."""
