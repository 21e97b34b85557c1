"""What `make test` and `make lint` share: the count of results, and a clean environment."""

import os
from dataclasses import dataclass, field


@dataclass
class Tally:
    passed: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)

    def close(self, title: str) -> int:
        """Prints the result, adds it to the file CHECK_TALLY for CI, and returns an exit status."""
        if not self.passed and not self.failures:
            self.failures.append("nothing ran")
        for name in self.failures:
            print(f"FAILED {name}")
        print(f"{title}: {self.passed} passed, {len(self.failures)} failed"
              + (f", {self.skipped} skipped" if self.skipped else ""))
        if path := os.environ.get("CHECK_TALLY"):
            with open(path, "a") as file:
                print(self.passed, len(self.failures), self.skipped, file=file)
        return 1 if self.failures else 0


def child_environment() -> dict[str, str]:
    """Without the calling make's O=, ARGS= and job server, which a nested make would inherit."""
    inherited = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "O", "V", "ARGS", "SUITE",
                 "CHECK_TALLY")
    return {name: value for name, value in os.environ.items() if name not in inherited}
