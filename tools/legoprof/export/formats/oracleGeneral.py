"""A run's page references as libCacheSim's oracleGeneral trace."""

import argparse
from typing import BinaryIO

from legoprof.pages import recording


def write(args: argparse.Namespace, out: BinaryIO) -> None:
    recording.run_tool(recording.Recording.require(args.run), "oracleGeneral", out=out)
