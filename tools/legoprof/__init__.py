"""The host side of legoprof: launching clusters and presenting their logs."""
