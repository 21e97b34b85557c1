"""The processor's files: those that a run brings for its programs, and those they write."""
