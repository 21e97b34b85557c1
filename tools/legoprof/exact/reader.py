"""Reads processor.exact. Documentation/exact.md has the format."""

from pathlib import Path

from legoprof import text
from legoprof.cluster.exact import FILE
from legoprof.errors import UsageError
from legoprof.exact.model import (NR_COSTS, Block, Function, Object, Phase, Profile, Stack, Thread,
                                  name_functions)
from legoprof.logs.model import TIME_UNITS, Problem

HEADER = "legoprof exact 1"
MAX_BYTES = 1 << 30
HOW = "record one with `legoprof run --exact --machine legoos`"


class Damaged(UsageError):
    def __init__(self, path: Path, line: int, what: str) -> None:
        self.problem = Problem(str(path), line, what)
        super().__init__(str(self.problem))


def folder_of(run: str) -> Path:
    """A run may be named by its log."""
    path = Path(run)
    return path.parent if path.is_file() else path


def exists(run: str) -> bool:
    path = Path(run)
    is_ours = path.is_dir() or path.name in (FILE, "processor.log")
    return run not in ("", "-") and is_ours and (folder_of(run) / FILE).is_file()


def _numbers(words: str, count: int) -> list[int]:
    """The zeros at a row's end are left out."""
    numbers = list(map(int, words.split()))
    if len(numbers) > count or min(numbers) < 0:
        raise ValueError
    return numbers + [0] * (count - len(numbers))


def _read_counts(profile: Profile, tag: str, rest: str) -> None:
    phase = profile.phases[-1]
    if tag == "b":
        block, *values = _numbers(rest, 3 + NR_COSTS)
        known, phase.blocks[block] = block in profile.blocks, values
    elif tag == "s":
        stack, *values = _numbers(rest, 4 + NR_COSTS)
        known, phase.stacks[stack] = stack in profile.stacks, values
    else:
        site, callee, *values = _numbers(rest, 3 + NR_COSTS)
        known = (not site or site in profile.blocks) and callee in profile.functions
        phase.arcs[site, callee] = values
    if not known:
        raise ValueError


def _read_line(profile: Profile, line: str) -> None:
    tag, _, rest = line.partition(" ")
    if tag in ("a", "b", "s"):
        _read_counts(profile, tag, rest)
    elif tag == "block":
        number, function, address, length, sizes = rest.split()
        int(sizes, 16)
        profile.blocks[int(number)] = Block(profile.functions[int(function)], int(address),
                                            int(length), sizes)
    elif tag == "stack":
        stack, parent, callee = map(int, rest.split())
        if stack in profile.stacks:
            raise ValueError
        profile.stacks[stack] = Stack(profile.stacks[parent].thread, parent,
                                      profile.functions[callee] if callee else None)
    elif tag == "call":
        function, _, rest = rest.partition(" ")
        profile.calls.setdefault(int(function), []).append(rest)
    elif tag == "function":
        number, owner, start, size, symbol = rest.split(" ", 4)
        if int(owner) not in profile.objects:
            raise ValueError
        profile.functions[int(number)] = Function(int(owner), int(start), int(size),
                                                  text.printable(symbol))
    elif tag == "thread":
        number, node, is_program, name = (rest + " ").split(" ", 3)
        thread = Thread(text.printable(name.rstrip()) or "?", int(node), is_program == "1")
        profile.stacks[int(number)] = Stack(thread, 0, None)
    elif tag == "object":
        number, bias, path = rest.split(" ", 2)
        profile.objects[int(number)] = Object(text.printable(path), int(bias))
    elif tag == "phase":
        profile.phases.append(Phase(text.printable(rest)))
    elif tag == "total":
        profile.phases[-1].total = _numbers(rest, NR_COSTS)
    elif tag == "unit" and rest in TIME_UNITS:
        profile.unit = rest
    elif tag == "end":
        profile.clock, profile.khz = map(int, rest.split())
    elif line:
        raise ValueError


def load(run: str, counts: bool = True) -> Profile:
    """Without `counts` it has only the code that ran, and is read much sooner."""
    if not Path(run).exists() and run != "-":
        raise UsageError(f"there is no {run}; give a folder made by `legoprof run --out DIR`")
    if not exists(run):
        raise UsageError(f"{run} has no exact profile; {HOW}")
    path = folder_of(run) / FILE
    profile = Profile(str(path.parent))
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Damaged(path, 1, f"the file is larger than the limit of {MAX_BYTES >> 20} MiB")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            header = file.readline(100)
            if header and header.rstrip() != HEADER:
                raise Damaged(path, 1, "this is no exact profile in format 1")
            number, line = 1, ""
            for number, line in enumerate(file, 2):
                if not counts and line.startswith(("a ", "b ", "s", "call ")):
                    continue
                try:
                    _read_line(profile, line.rstrip("\n"))
                except (ValueError, KeyError, IndexError):
                    if line.endswith("\n"):
                        raise Damaged(path, number, "this line is damaged") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if profile.khz <= 0 or not line.endswith("\n"):
        raise Damaged(path, number, "the exact profile is cut short: the kernel did not power off, "
                                    "or the disk was full")
    name_functions(profile)
    return profile
