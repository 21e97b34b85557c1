"""Checks that C's includes and Python's imports point down the layers, and never up."""

import sys

import c_layers
import python_layers


def main() -> int:
    found = [*c_layers.faults(), *python_layers.faults()]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
