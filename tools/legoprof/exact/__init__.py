"""The exact profile of `legoprof run --exact`: reading it, and its views."""
