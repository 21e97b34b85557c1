"""The host side of legoprof: launching clusters and presenting their logs."""

__version__ = "0.1"
