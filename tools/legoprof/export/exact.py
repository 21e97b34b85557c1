"""What the formats that hold an exact profile have in common."""

import argparse

from legoprof.errors import UsageError
from legoprof.exact import reader
from legoprof.exact.model import Phase, Profile
from legoprof.logs import simulation
from legoprof.report import output


def is_wanted(args: argparse.Namespace) -> bool:
    return reader.exists(args.run) and not args.samples


def load(args: argparse.Namespace) -> tuple[Profile, list[str]]:
    """With the notice that its times are simulated, which standard error gets too."""
    profile, notices = reader.load(args.run), simulation.notice(args.run)
    for text in notices:
        output.say(text)
    return profile, notices


def stacks_of(profile: Profile, node: int | None) -> Phase:
    """Of one node, or of all."""
    found = {number: values for number, values in profile.whole.stacks.items()
             if node in (None, profile.stacks[number].thread.node)}
    if not found:
        raise UsageError(f"{profile.folder} has no node {node}")
    return Phase("", stacks=found)
