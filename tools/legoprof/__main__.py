"""Entry point, for `python3 -m legoprof` and for scripts/legoprof, which runs this file by path."""

import os
import sys

if __name__ == "__main__":
    if not __package__:
        sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

    from legoprof.cli import main

    sys.exit(main())
