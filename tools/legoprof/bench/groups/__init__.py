"""One module for each group of speed targets."""
