"""The report as text, CSV, JSON and benchstat input. No format has a row of a broken table."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from legoprof.exact.tables import shortened
from legoprof.logs.model import (COUNT, EXPERIMENT, PERCENT, RATE_UNITS, TIME_UNITS, Boot,
                                 NodeLog, Table)
from legoprof.report import output, words

JSON_VERSION = 1
_EXACT_ROWS = 20


def _table_lines(node: NodeLog, table: Table) -> Iterator[str]:
    yield ""
    yield table.title if table.title.startswith(table.name) else f"{table.name}: {table.title}"
    if not table.whole:
        yield from (f"  NOT READ: {problem}" for problem in table.problems)
        return
    yield from output.columns(words.cells(table)) if table.rows else ["  (no rows)"]
    yield from (f"  {remark}" for remark in words.remarks(node, table))


def _node_lines(node: NodeLog, headers: bool) -> Iterator[str]:
    yield f"== {node.name} =="
    if headers and node.header:
        yield from output.columns(words.setup(node), left=(0, 1))
    yield from filter(None, (words.notice(node), words.partial_notice(node)))
    yield from node.errors
    for table in node.tables.values():
        yield from _table_lines(node, shortened(table, _EXACT_ROWS) if headers else table)
    yield ""


def as_text(boots: Sequence[Boot], headers: bool = True) -> str:
    lines = []
    for number, boot in enumerate(boots, 1):
        if len(boots) > 1:
            lines += [f"==== boot {number} of {len(boots)}: {boot.source} ====", ""]
        for node in boot.nodes.values():
            if headers or node.tables or node.errors:
                lines += _node_lines(node, headers)
    return "\n".join(lines)


def as_bare_text(boots: Sequence[Boot]) -> str:
    return as_text(boots, headers=False)


def as_csv(boots: Sequence[Boot]) -> str:
    several = len(boots) > 1
    rows: list[list[str | float]] = [["node", "table", "case", "metric", "value", "unit"]]
    rows[0] += ["boot"] * several
    for number, boot in enumerate(boots, 1):
        rows += [[node.name, table.name, row.case, metric, row.values[metric], unit,
                  *[number] * several]
                 for node, table in boot.whole_tables() for row in table.rows.values()
                 for metric, unit in table.units.items() if metric in row.values]
    return output.to_csv(rows)


def _table_json(table: Table) -> dict[str, Any]:
    return {"title": table.title, "units": table.units, "lost": table.lost, "facts": table.facts,
            "notes": table.notes,
            "rows": [{"case": row.case, "oversubscribed": row.oversubscribed,
                      "values": {name: words.exact(value) for name, value in row.values.items()}}
                     for row in table.rows.values()]}


def as_json(boots: Sequence[Boot]) -> str:
    return json.dumps({"version": JSON_VERSION, "boots": [{
        "unit": boot.unit, "machine": boot.node().machine, "notice": words.notice(boot.node()),
        "problems": [asdict(problem) for problem in boot.problems],
        "nodes": {name: {
            "header": node.header, "config": node.config, "errors": node.errors,
            "machine_costs": node.costs, "work": node.work,
            "status": node.status, "partial": node.partial,
            "tables": {name: _table_json(table) for name, table in node.whole_tables.items()},
        } for name, node in boot.nodes.items()},
    } for boot in boots]}, indent=1) + "\n"


def _go_word(text: str) -> str:
    return re.sub(r"[\s/=]+", "_", text)


def _go_unit(metric: str, unit: str, main: str | None) -> str:
    if unit in TIME_UNITS:
        return f"{unit}/op" if metric == main else f"{_go_word(metric)}-{unit}/op"
    if unit in RATE_UNITS:
        return _go_word(metric.removesuffix("_per_s")) + unit[1:]
    return _go_word(metric if unit in (COUNT, PERCENT) else f"{metric}-{unit}")


def as_benchstat(boots: Sequence[Boot]) -> str:
    """Go's benchmark format, a line for each row of each boot."""
    lines = []
    settings: dict[str, str] = {}
    described: set[str] = set()
    for boot in boots:
        # benchstat compares only results whose settings agree, so the build is not among them.
        for key in ("accelerator", "cpus", "transport", "machine"):
            value = boot.node().header.get(key, "")
            if settings.get(key, "") != value:
                settings[key] = value
                lines.append(f"{key}: {value}")
        # Any other line is a comment, if it starts neither in lower case nor like a result.
        remarks = [words.notice(boot.node()), *(
            f"{key} = {value}" for key, value in words.setup(boot.node()) if key in EXPERIMENT)]
        lines += [f"# {text}" for text in remarks if text and text not in described]
        described.update(filter(None, remarks))
        for node, table in boot.whole_tables():
            main = next((m for m, unit in table.units.items()
                         if unit in TIME_UNITS and m != "total"), None)
            names = {m: _go_unit(m, unit, main) for m, unit in table.units.items() if m != "n"}
            for metric, name in names.items():
                traits = (" better=higher" * (table.units[metric] in RATE_UNITS)
                          + " assume=exact" * boot.exact)
                if traits and name not in described:
                    described.add(name)
                    lines.append(f"Unit {name}{traits}")
            for row in table.rows.values():
                results = "".join(f" {words.exact(row.values[metric])} {name}"
                                  for metric, name in names.items() if metric in row.values)
                if results:
                    lines.append(f"Benchmark{table.name.capitalize()}/node={node.name}"
                                 f"/case={_go_word(row.case)} "
                                 f"{max(1, int(row.values.get('n', 1)))}{results}")
    return "".join(f"{line}\n" for line in lines)
