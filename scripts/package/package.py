"""The command behind `make install`, `make uninstall` and `make deb-pkg`."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import contents
import deb
import prefix
import release
from legoprof.errors import LegoprofError


def _do(args: argparse.Namespace) -> None:
    if args.goal == "deb-pkg":
        built = release.read(args.out)
        print(f"  DEB     {deb.build(args.out, contents.gather(args.out, built), built)}")
        return
    top = prefix.locate(args.prefix, args.destdir)
    if args.goal == "check":
        prefix.check(top)
    elif args.goal == "install":
        prefix.install(top, contents.gather(args.out, release.read(args.out)))
        print(f"  INSTALL {top / 'bin/legoprof'}")
    else:
        prefix.uninstall(top)
        print(f"  REMOVE  {top / 'bin/legoprof'}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("goal", choices=("check", "install", "uninstall", "deb-pkg"))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--prefix", required=True)
    parser.add_argument("--destdir", required=True)
    os.umask(0o022)
    try:
        _do(parser.parse_args())
    except (LegoprofError, OSError, subprocess.SubprocessError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
