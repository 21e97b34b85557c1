"""How nodes are numbered, and the names that they have in logs and in a run's files."""

MAX_MEMORY_NODES = 8
PROCESSOR = "processor"


def name_of(number: int) -> str:
    return f"memory{number}" if number else PROCESSOR


def number_of(name: str) -> int:
    return 0 if name == PROCESSOR else int(name.removeprefix("memory"))


NAMES = tuple(map(name_of, range(MAX_MEMORY_NODES + 1)))
