"""Reads one node's messages into NodeLogs, one for each boot.

It owns what lies between tables: the header, where a new boot begins, and where dmesg replays.
"""

import re

from legoprof import names
from legoprof.errors import UsageError
from legoprof.logs import limits, tables
from legoprof.logs.budget import Budget
from legoprof.logs.model import INSTRUCTIONS, NS, PANIC, NodeLog, Problem, Table
from legoprof.logs.replays import Replay, is_part_of, repeats, was_seen
from legoprof.logs.table_reader import TableReader
from legoprof.nodes import name_of

FORMAT_VERSION = "1"
_READERS = tables.readers()
_OPENING = re.compile("|".join(f"(?P<r{i}>{r.OPENING})" for i, r in enumerate(_READERS)))
_PROMPT, _CUT_SHORT = "lego> ", "Cut short: "
_FRAME = ("legoprof: ", "End of ", "dmesg: ", "error: ", PANIC, "Power off: ", _PROMPT, _CUT_SHORT)
HINTS = _FRAME + tuple(hint for reader in _READERS for hint in reader.HINTS)
_END = re.compile(r"End of ([\w.-]{1,64}): +(rows=.*)")
_END_FIELDS = re.compile(r"rows=[0-9]{1,20} +lost=[0-9]{1,20} +unit=\w+(?: +[\w./-]+=\S+)*")
_HEADER = re.compile(r"legoprof: ([a-z][a-z ]{0,30}): *(.*)")
_NODE = re.compile(r"([0-9]{1,3}) +(\S+)")
_SETTING = re.compile(r'\b(CONFIG_\w+)=("(?:[^"\\]|\\.)*"|\S*)')
_COST = re.compile(r"(?<!\S)([^\s=]+)=(\S+)")
_REPLAY = re.compile(r"dmesg: begin, \d+ lines, (\d+) overwritten")


def _seconds(stamp: str | None) -> float | None:
    return float(stamp.replace(",", ".")) if stamp else None


class NodeReader:
    def __init__(self, name: str, source: str, budget: Budget) -> None:
        self._name, self._source, self._budget = name, source, budget
        self._logs: list[NodeLog] = []
        self._log = NodeLog(name, source, 0)
        self._open: TableReader | None = None
        self._stamp: float | None = None  # of the open table's first line
        self._last_stamp: float | None = None  # of the last table that was kept
        self._just_closed = ""  # a table in LegoOS's form, which an end line may still follow
        self._replay: Replay | None = None
        self._header_may_replay = False
        self._retelling = False  # in a replay of lines that were read before
        self._stamped = False  # the header's lines had time stamps

    @property
    def in_table(self) -> bool:
        return self._open is not None

    def feed(self, text: str, stamp: str | None, line: int) -> None:
        reader = self._open
        if reader and not reader.closed and text.startswith(reader.ROW_STARTS):
            pass  # most lines, and neither of the next two
        elif text.startswith(_FRAME):
            self._frame(text, stamp, line)
            return
        elif match := _OPENING.match(text):
            kind = _READERS[int(str(match.lastgroup)[1:])]
            if type(reader) is not kind or (reader and not reader.continues(text)):
                self._close()
                reader = self._open = kind(self._source, line)
                reader.needs_end_line |= "log format" in self._log.header
                self._stamp = _seconds(stamp)
                self._log.line = self._log.line or line
        if reader is None:
            return
        reader.line = line
        if text[0] == "#" and text.startswith("# "):
            if len(reader.notes) < limits.MAX_REMARKS:
                reader.notes.append(text[2:500])
        elif reader.feed(text):
            reader.last_line = line
            if reader.closed and not reader.needs_end_line:
                self._close()
                self._just_closed = reader.name

    def finish(self) -> list[NodeLog]:
        self._next_boot()
        return self._logs

    def _frame(self, text: str, stamp: str | None, line: int) -> None:
        log = self._log
        if match := _HEADER.match(text):
            self._header(match[1], match[2], line)
            if match[1] == "log format":
                self._stamped = stamp is not None
        elif match := _END.match(text):
            self._end_line(match[1], match[2], line)
        elif match := _REPLAY.match(text):
            self._close()
            self._replay, self._header_may_replay = Replay(_seconds(stamp)), match[1] == "0"
            self._retelling = bool(log.header)
        elif text == "dmesg: end":
            self._close()
            self._replay, self._header_may_replay = None, False
        elif match := re.fullmatch(r"Power off: status ([0-9]{1,3})", text):
            self._close()
            log.status = int(match[1])
        elif text.startswith(_CUT_SHORT):
            log.cut_short = text.removeprefix(_CUT_SHORT)[:500]
        # Without a stamp, it is the line editor's echo of what is being typed.
        elif text.startswith(_PROMPT) and (stamp is not None or not self._stamped):
            self._command(text.removeprefix(_PROMPT).strip())
        # After the power has gone, an error is the next boot loader's.
        elif text.startswith(("error: ", PANIC)) and log.status is None:
            if len(log.errors) < limits.MAX_REMARKS and \
                    (text := names.demangle(text)[:500]) not in log.errors:
                log.errors.append(text)

    def _command(self, text: str) -> None:
        name, _, rest = text.partition(" ")
        if name == "run":
            self._record("program", rest.strip())
        elif name not in ("dmesg", "poweroff"):
            self._record("commands", text)

    def _record(self, key: str, value: str) -> None:
        if "log format" in self._log.header and not (self._replay and self._retelling):
            values = self._log.work.setdefault(key, [])
            if len(values) < limits.MAX_COMMANDS:
                values.append(value)

    def _header(self, key: str, value: str, line: int) -> None:
        if key == "log format":
            if value != FORMAT_VERSION and value.isdigit():
                raise UsageError(f"{self._source}:{line}: this is log format {value[:20]}, and "
                                 f"only {FORMAT_VERSION} is known here; use that build's legoprof")
            if not self._header_may_replay:
                self._next_boot()
                self._log.line = line
            self._header_may_replay = False
        log = self._log
        # The host command's own messages start like header lines.
        if "log format" not in log.header and key != "log format" or key in ("error", "warning"):
            return
        if key == "config":
            for name, setting in _SETTING.findall(value):
                if len(log.config) < limits.MAX_SETTINGS:
                    log.config[name] = setting
        elif key == "machine costs":
            for name, cost in _COST.findall(value):
                if len(log.costs) < limits.MAX_SETTINGS:
                    log.costs[name] = cost
        elif key == "link delay":
            self._record(key, value)
        elif len(log.header) < limits.MAX_SETTINGS:
            log.header.setdefault(key, value)
        if key == "node" and (match := _NODE.match(value)):
            log.name = name_of(int(match[1]) if match[2] == "memory" else 0)

    def _end_line(self, name: str, rest: str, line: int) -> None:
        reader = self._open
        if reader is None or reader.name != name:
            self._close()
            if name != self._just_closed and self._replay is None:
                self._note(Problem(self._source, line, f"the {name} table has lost its start: "
                                                       "this end line closes no table"))
            return
        reader.line, reader.certain = line, True
        end = dict(word.partition("=")[::2] for word in rest.split()[:limits.MAX_COLUMNS])
        unit = end.get("unit", "")
        cut = any(known != unit and known.startswith(unit) for known in (NS, INSTRUCTIONS))
        if cut or not _END_FIELDS.fullmatch(rest):
            reader.needs_end_line, reader.last_line = True, line
            self._close()
        else:
            self._close(end)

    def _note(self, problem: Problem) -> None:
        self._log.line = self._log.line or problem.line
        if len(self._log.problems) < limits.MAX_REMARKS:
            self._log.problems.append(problem)

    def _close(self, end: dict[str, str] | None = None) -> None:
        reader, self._open = self._open, None
        if reader is None:
            return
        self._just_closed = ""
        ours = "log format" in self._log.header
        if not reader.certain and (self._stamp is None or not ours):
            return
        read = reader.close(end, self._log.header.get("unit", NS))
        for table in read:
            table.stamp = self._stamp
        if self._is_replay(reader, read):
            return
        if not ours and self._is_another_boot(reader, read):
            self._next_boot()
            self._log.line = reader.first_line
        self._last_stamp = self._stamp
        for problem in reader.problems:
            self._note(problem)
        for table in read:
            self._keep(table)
        self.table_kept(reader)

    def table_kept(self, reader: TableReader) -> None:
        """For a subclass that wants more of a printing than its tables hold."""

    def _is_replay(self, reader: TableReader, read: list[Table]) -> bool:
        if not any(table.rows for table in read) and not read[0].whole:
            return self._replay is not None
        return all(was_seen(table, self._log, self._replay, reader.once_a_boot)
                   for table in read if table.rows or table.whole)

    def _is_another_boot(self, reader: TableReader, read: list[Table]) -> bool:
        """Without a header, only a table that the boot already has can show a new boot."""
        earlier = self._log.printings.get(read[0].name)
        if not earlier or (earlier[-1].rows and repeats(earlier[-1], read[0])):
            return False
        if reader.once_a_boot:
            return True
        return self._stamp is not None and self._stamp < (self._last_stamp or 0)

    def _keep(self, table: Table) -> None:
        log = self._log
        table.programs_before = len(log.work.get("program", ()))
        printings = log.printings.setdefault(table.name, [])
        if len(log.printings) > limits.MAX_TABLES:
            raise UsageError(f"{self._source}:{table.line}: more than {limits.MAX_TABLES} "
                             "different tables, the limit for one node; cut the log")
        if printings and not printings[-1].whole and repeats(printings[-1], table):
            mended = printings.pop()
            self._budget.charge([mended], self._source, -1)
            log.problems = [problem for problem in log.problems if problem not in mended.problems]
        if len(printings) == limits.MAX_PRINTINGS:
            self._budget.charge([printings.pop(0)], self._source, -1)
        printings.append(table)
        self._budget.charge([table], self._source)

    def _next_boot(self) -> None:
        self._close()
        log, self._log = self._log, NodeLog(self._name, self._source, 0)
        self._replay = self._last_stamp = None
        if not (log.header or log.printings or log.problems):
            return
        earlier = next((old for old in reversed(self._logs) if old.name == log.name), None)
        # Of two copies with the same tables, keep the one that goes on to the power-off.
        goes_further = earlier and earlier.status is None and log.status is not None \
            and is_part_of(earlier, log)
        if earlier and is_part_of(log, earlier) and not goes_further:
            self._budget.charge(log.all_printings, self._source, -1)
            return
        if earlier and is_part_of(earlier, log):
            self._budget.charge(earlier.all_printings, self._source, -1)
            self._logs = [old for old in self._logs if old is not earlier]
        self._logs.append(log)
        if len(self._logs) > limits.MAX_BOOTS:
            raise UsageError(f"{self._source} has more than {limits.MAX_BOOTS} boots, the limit "
                             "for one input; split it")
