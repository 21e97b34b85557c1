"""One node's merged stacks: all of them from its .samples file, or else the top ones in its log."""

import functools
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from legoprof import names
from legoprof.errors import UsageError
from legoprof.logs import INSTRUCTIONS, NodeLog, read_run
from legoprof.logs.runs import require_run_option
from legoprof.nodes import name_of
from legoprof.report import words
from legoprof.stacks import stream
from legoprof.stacks.stream import TIMER, TRACE_ME, Marker, Reset, SampleFile

CUT = "[cut]"
NOT_SHOWN = "[not in the log]"
TABLES = {TIMER: "stacks", TRACE_ME: "trace_me"}
_UNSAFE = re.compile(r"[;\x00-\x1f\x7f-\x9f\u2028\u2029]")

Names = tuple[str, ...]


class Frame(NamedTuple):
    name: str
    address: int = 0  # 0 if not known


class Stack(NamedTuple):
    source: int
    thread: str
    frames: tuple[Frame, ...]  # outermost first
    period: int  # in ns; 0 if not known, and for TRACE_ME


@dataclass
class Profile:
    node: str
    build_id: str = ""
    counts_instructions: bool = False
    stacks: Counter[Stack] = field(default_factory=Counter)
    markers: list[Marker] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # what was lost, and what is in doubt
    notices: list[str] = field(default_factory=list)  # that its times are simulated
    file: SampleFile | None = None
    renamed: set[int] = field(default_factory=set)  # the threads that were seen with several names
    first_offset: int = len(stream.MAGIC)  # in the file, of what has not been cleared

    def kept(self, source: int) -> int:
        return sum(count for stack, count in self.stacks.items() if stack.source == source)

    def folded(self, source: int) -> Counter[Names]:
        """Samples by thread name and functions, outermost first."""
        merged: Counter[Names] = Counter()
        for stack, count in self.stacks.items():
            if stack.source == source:
                merged[(stack.thread, *(frame.name for frame in stack.frames))] += count
        return merged


def _clean(name: str) -> str:
    """A name that cannot split a folded stack or its line."""
    return _UNSAFE.sub(lambda match: ":" if match[0] == ";" else "?", name) or "?"


def _warn_of_losses(profile: Profile, source: int, taken: int, lost: int) -> None:
    kept, kind = profile.kept(source), "samples" if source == TIMER else "TRACE_ME samples"
    if kept + lost != taken:
        profile.warnings.append(f"{profile.node} took {taken} {kind} and lost {lost}, "
                                f"but {kept} were saved")
    elif lost:
        profile.warnings.append(f"{profile.node} lost {lost} of its {taken} {kind}")


def _check_file(profile: Profile, file: SampleFile, log: NodeLog | None) -> None:
    totals = file.totals
    if not totals:
        problem = file.problem or f"{file.path} ends before its totals"
        profile.warnings.append(f"{problem}; only the samples up to there are used")
        return
    _warn_of_losses(profile, TIMER, totals.taken, totals.lost)
    _warn_of_losses(profile, TRACE_ME, totals.trace_me_taken, totals.trace_me_lost)
    if totals.blind_cpus:
        profile.warnings.append(f"{profile.node} had CPUs with no NMI timer, which are blind "
                                "where interrupts are off")
    table = log.whole_tables.get("stacks") if log else None
    if table and profile.first_offset == len(stream.MAGIC) and \
            int(table.facts["taken"]) > totals.taken:
        profile.warnings.append(f"{file.path} is cut short: it has {totals.taken} of the "
                                f"{table.facts['taken']} samples that the log counts")


def _read_file(profile: Profile, path: Path, log: NodeLog | None) -> None:
    file = profile.file = SampleFile(path)
    alike: Counter[tuple[bytes, bytes]] = Counter()
    for event in file.events():
        if isinstance(event, Reset):
            alike, profile.markers, profile.first_offset = Counter(), [], event.offset
        elif isinstance(event, Marker):
            profile.markers.append(event)
        else:
            alike.update(map(stream.LIKENESS_OF, event.records))
    raw: Counter[tuple[int, bytes, bytes, bool, int]] = Counter()
    thread_names: dict[int, bytes] = {}
    for likeness, count in alike.items():
        sample = stream.sample_like(likeness)
        name = sample.thread_name.partition(b"\0")[0]
        if thread_names.setdefault(sample.thread, name) != name:
            profile.renamed.add(sample.thread)
        raw[sample.source, sample.thread_name, sample.frames, sample.cut, sample.period] += count

    names.demangle_all(name for _, name in file.functions.values())  # in one go

    @functools.cache
    def frame(address: int) -> Frame:
        return Frame(_clean(names.demangle(file.function_at(address))), address)

    for (source, thread, frames, cut, period), count in raw.items():
        named = (*[Frame(CUT)] * cut, *map(frame, reversed(stream.addresses(frames))))
        profile.stacks[Stack(source, _clean(stream.text_of(thread)), named, period)] += count
    profile.counts_instructions = file.counts_instructions
    if len({stack.period for stack in profile.stacks if stack.source == TIMER}) > 1:
        profile.warnings.append(f"{profile.node} sampled at more than one period, so shares of "
                                "samples are not shares of time")
    _check_file(profile, file, log)


def _read_log(profile: Profile, log: NodeLog) -> None:
    profile.counts_instructions = log.unit == INSTRUCTIONS
    for source, name in TABLES.items():
        if not (table := log.tables.get(name)):
            continue
        if not table.whole:
            profile.warnings.append(f"{table.problems[0]}; it is left out")
            continue
        period = table.facts.get("period_us", "")
        period_ns = 1000 * int(period) if re.fullmatch("[0-9]{1,7}", period) else 0
        for case, count in table.column("nr").items():
            thread, *functions = map(_clean, names.without_rank(case).split(";"))
            profile.stacks[Stack(source, thread, tuple(map(Frame, functions)), period_ns)] += \
                int(count)
        if rest := int(table.facts["kept"]) - profile.kept(source):
            profile.stacks[Stack(source, NOT_SHOWN, (), period_ns)] = rest
            profile.warnings.append(f"{log.source} lists only its top stacks, and {rest} samples "
                                    f"stand under {NOT_SHOWN}; a run folder has them all")
        _warn_of_losses(profile, source, int(table.facts["taken"]), table.lost or 0)
        profile.warnings += [f"{profile.node}: {note}" for note in table.notes
                             if note.startswith(("Blind", "Mixed"))]


def load(folder: str, node: str, log: NodeLog | None) -> Profile:
    """`folder` is Boot.source, which need not be a folder. The profile may be empty."""
    profile = Profile(node, log.header.get("build id", "") if log else "")
    if log and log.machine is not None:
        profile.notices.append(words.simulated_notice(log.machine, log.unit))
    path = Path(folder) / f"{node}.samples"
    if path.is_file() and path.stat().st_size:
        _read_file(profile, path, log)
    elif log:
        _read_log(profile, log)
    return profile


def load_run(run: str, number: int | None) -> Profile:
    """The profile of a node, by default the first. Raises UsageError if it has no samples."""
    name = name_of(number or 0)
    try:
        boot = read_run(run)
    except UsageError:
        # A node that crashed has sent samples, but may have printed no table.
        if not (Path(run) / f"{name}.samples").is_file():
            require_run_option(run, "PROFILING_SAMPLING")
            raise
        profile = load(run, name, None)
    else:
        log = boot.node(None if number is None else name)
        profile = load(boot.source, log.name, log)
    if not profile.stacks and not profile.markers:
        require_run_option(run, "PROFILING_SAMPLING")
        cause = profile.warnings[0] if profile.warnings else \
            "write `optimer all on`, then `opstart`, to that node's /prof/kpctl before the work"
        raise UsageError(f"{run} has no samples from {profile.node}; {cause}")
    return profile
