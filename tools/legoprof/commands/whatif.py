"""`legoprof whatif`: other pcaches and links, from the page references of one run."""

import argparse
from dataclasses import replace

from legoprof.logs import read_run
from legoprof.pages import grid, study
from legoprof.pages.predict import Predictor
from legoprof.pages.recording import Recording
from legoprof.report import far_memory, output, words

SUMMARY = "predict misses and run time for any pcache size, policy and link, from one recorded run"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a folder from `legoprof run --record-pages`")
    grid.add_arguments(parser)
    output.add_arguments(parser, far_memory.FORMATS)


def main(args: argparse.Namespace) -> int:
    kind = output.pick_format(args.format, args.output, far_memory.FORMATS)
    asked = grid.Grid.of(args)
    Recording.require(args.run)
    predictor = Predictor(read_run(args.run))
    is_plain = not any(vars(asked).values())
    caches = (replace(asked, shares=[*study.CURVE]) if is_plain else asked).caches(predictor)
    found = predictor.predict(caches, asked.link_delays or [predictor.link_delay])
    notes = [f"Predicted from {predictor.recording.references:,} recorded references. "
             f"{words.notice(predictor.boot.node())}", *study.caveats(predictor, caches)]
    facts = {"source": args.run, "footprint": predictor.footprint,
             "all_local": round(predictor.all_local)}
    output.write(far_memory.render(
        kind, "whatif", [*map(far_memory.point_of, found)], predictor.boot.unit, notes, facts,
        far_memory.Answer(predictor) if is_plain and kind != "csv" else None),
        args.output, [predictor.boot])
    return 0
