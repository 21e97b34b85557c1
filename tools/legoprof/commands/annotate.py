"""`legoprof annotate`: a function's source, with each line's cost."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from legoprof.errors import UsageError
from legoprof.exact import costs, listing, reader
from legoprof.exact.listing import Part, Spot
from legoprof.logs import NS, simulation
from legoprof.report import output, words
from legoprof.source.texts import Texts
from legoprof.stacks import places, profile, stream

SUMMARY = "print a function's source with each line's cost, from an exact or a sampled run"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a folder from `legoprof run`, with --exact or with samples")
    add("function", metavar="FUNCTION", help="of the kernel or of a program; it may be inlined")
    add("--samples", action="store_true", help="use the samples, though the run is exact")
    add("--node", type=int, metavar="N", help="whose samples: 0 is the processor (default)")
    add("--source", type=Path, metavar="DIR", help="look here for files that the run has not kept")
    add("-o", "--output", type=Path, metavar="FILE", help="default: standard output")


def _part_lines(parts: Sequence[Part], texts: Texts, headings: Sequence[str],
                cell: Callable[[int, float], str]) -> Iterator[str]:
    used = [column for column in range(len(headings))
            if any(part.total(column) for part in parts)]
    tables = [[([cell(column, values[column]) if values and values[column] else "."
                 for column in used], number, text)
               for values, number, text in listing.rows(part, texts)] for part in parts]
    widths = [max(len(headings[column]), *(len(row[0][at]) for table in tables for row in table))
              for at, column in enumerate(used)]

    def line(cells: Sequence[str], number: object, text: str) -> str:
        return f"{'  '.join(map(str.rjust, cells, widths))} {number:>6}  {text}".rstrip()

    yield ""
    yield line([headings[column] for column in used], "line", "")
    for part, table in zip(parts, tables):
        yield from [""] * (part is not parts[0])
        title = f"== {part.function}{', inlined' * part.inlined}: {part.file or 'no lines'}"
        yield line([""] * len(used), "", title)
        yield from (line(cells, number or "?", text) for cells, number, text in table)
    missing = sorted({part.file for part in parts if part.file and not texts.lines(part.file)})
    if missing:
        output.warn(f"the run has no copy of {', '.join(missing[:3])}"
                    + f" and {len(missing) - 3} more" * (len(missing) > 3)
                    + ", which was missing or newer than the build; name its folder with --source")
    if not parts[0].file:
        output.warn(f"{parts[0].function} has no lines; build it with -g")


def _functions(spots: Sequence[Spot]) -> set[str]:
    return {place.function for spot in spots for place in spot.chain}


def _exact(args: argparse.Namespace, texts: Texts) -> Iterator[str]:
    exact = reader.load(args.run)
    spots = list(listing.spots(costs.by_instruction(exact, exact.whole)))
    name = listing.choose(args.function, _functions(spots), args.run)
    parts = listing.parts(spots, name, has_runs=True)
    own = sum(part.total(1) for part in parts if not part.inlined)
    calls = sum(each.calls for function, each in costs.by_function(exact, exact.whole).items()
                if function.name == name)
    yield (f"{name}: {words.plural(calls, 'call') if calls else 'never called, only inlined'}, "
           f"self {words.quantity(exact.time(own), exact.unit)}")
    yield (f"Costs are in {exact.unit}, over the whole boot. self has what is inlined at a line; "
           "inclusive and wait also have what it calls.")
    yield from _part_lines(parts, texts, listing.EXACT_COLUMNS, lambda column, value: (
        f"{exact.time(value):.{int(exact.unit == NS)}f}" if column else str(value)))


def _sampled(args: argparse.Namespace, texts: Texts) -> Iterator[str]:
    sampled = profile.load_run(args.run, args.node)
    if not sampled.file:
        raise UsageError(f"{args.run} has only the names of its samples; give the run's folder")
    for text in sampled.warnings:
        output.warn(text)
    found = places.chains(reader.folder_of(args.run), sampled)
    chains = {address: chain for of_one in found.values() for address, chain in of_one.items()}
    stacks = [([chains[frame.address] for frame in stack.frames if frame.address in chains], count)
              for stack, count in sampled.stacks.items() if stack.source == stream.TIMER]
    name = listing.choose(args.function, {place.function for frames, _ in stacks for chain in frames
                                          for place in chain}, args.run)
    spots = []
    for frames, count in stacks:
        # In a recursion, a sample counts once, at the innermost call.
        ours = [at for at, chain in enumerate(frames) if any(p.function == name for p in chain)]
        spots += [Spot(frames[at], (count * (at == len(frames) - 1), count)) for at in ours[-1:]]
    own, inclusive = (int(sum(spot.values[column] for spot in spots)) for column in (0, 1))
    yield (f"{name}: in {inclusive} of {sampled.node}'s "
           f"{words.plural(sampled.kept(stream.TIMER), 'sample')}, and running in {own}")
    if not sampled.notices:
        yield "Under TCG a sample lands on the first line of a straight run of code."
    yield from _part_lines(listing.parts(spots, name, has_runs=False), texts, ("self", "inclusive"),
                           lambda _, value: str(value))


def main(args: argparse.Namespace) -> int:
    if args.source and not args.source.is_dir():
        raise UsageError(f"--source {args.source} is not a folder")
    is_exact = reader.exists(args.run) and not args.samples
    if is_exact and args.node is not None:
        raise UsageError("an exact profile has each line once for all nodes; drop --node")
    texts = Texts(reader.folder_of(args.run), args.source)
    first, *rest = (_exact if is_exact else _sampled)(args, texts)
    output.write("".join(f"{line}\n" for line in (first, *simulation.notice(args.run), *rest)),
                 args.output)
    return 0
