"""One module for each subcommand: foo_bar.py is `legoprof foo-bar`.

A module defines `SUMMARY: str`, `add_arguments(parser) -> None` and `main(args) -> int`.
`legoprof --help` imports them all, so each imports anything heavy inside its `main`.
"""
