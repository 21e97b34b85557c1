#!/usr/bin/env python3
"""lockstat.py [LOG [KEY]]: `legoprof lockstat`, under the name that Nanos's users know."""

import sys

from legoprof import cli

if __name__ == "__main__":
    sys.exit(cli.main(["lockstat", *sys.argv[1:]]))
