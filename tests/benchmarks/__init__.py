"""The groups of speed targets that `make bench` measures, one module each."""
