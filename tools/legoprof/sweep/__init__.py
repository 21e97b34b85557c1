"""Boots each combination of pcache, link and threads for real."""
