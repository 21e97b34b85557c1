"""Reads legoprof's and LegoOS's logs into tables.

    boot = read_run("build/run")                     # a run folder, a log file or "-"
    boot.value("rpc", "s32-r4-t1", "p50")            # UsageError if missing or not whole
    boot.table("points", node="memory1").rows        # case -> Row
    boot.node().header["accelerator"]
    read_boots("runs/")                              # every boot of a file or a folder of runs
    parse_text(text)                                 # the same, from a string
"""

from legoprof.logs.model import INSTRUCTIONS, NS, Boot, NodeLog, Problem, Row, Table
from legoprof.logs.runs import parse_text, read_boots, read_run

__all__ = ["INSTRUCTIONS", "NS", "Boot", "NodeLog", "Problem", "Row", "Table", "parse_text",
           "read_boots", "read_run"]
