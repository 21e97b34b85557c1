"""Compares two sets of boots. Start at judge.compare(); only timed boots need scipy."""
