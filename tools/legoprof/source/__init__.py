"""From addresses to the lines of source that they were compiled from."""
