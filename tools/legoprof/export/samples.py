"""What the formats that hold samples have in common."""

import argparse

from legoprof.report import output
from legoprof.stacks import profile


def load(args: argparse.Namespace) -> profile.Profile:
    """The chosen node's profile. Says on standard error what it lacks."""
    loaded = profile.load_run(args.run, args.node)
    for text in loaded.warnings:
        output.warn(text)
    for text in loaded.notices:
        output.say(text)
    return loaded
