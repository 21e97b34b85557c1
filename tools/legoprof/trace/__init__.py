"""Traces on the host. tools/trace/, in C, reads every event; this package runs it and presents."""
