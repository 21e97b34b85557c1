"""Simulated machines: their files of costs, the ones that ship, and fitting one to a log."""
