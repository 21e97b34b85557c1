"""The HTML report: what was run, then for each node the sections of legoprof.report.sections."""

from collections.abc import Iterator, Sequence

from legoprof.errors import UsageError
from legoprof.logs.model import EXPERIMENT, Boot, NodeLog
from legoprof.report import page, sections, words

MAX_TABLES = 200
_KEY_FACTS = ("revision", "accelerator", "cpus", "host cores", "transport", "unit", "machine",
              *EXPERIMENT)


def _setup(node: NodeLog) -> Iterator[page.Section]:
    body = []
    if node.header:
        body.append(page.folded("Log header",
                                page.grid(["field", "value"], words.setup(node), (0, 1))))
    if node.config:
        body.append(page.folded(f"Kernel config ({words.plural(len(node.config), 'symbol')})",
                                page.grid(["symbol", "value"], node.config.items(), (0, 1))))
    if body:
        yield page.Section("Set-up", body)


def _lead(boots: Sequence[Boot]) -> Iterator[page.Html]:
    header = boots[0].node().setup
    if len(boots) == 1 and header:
        yield page.facts((key, header[key]) for key in _KEY_FACTS if key in header)
    nodes = [node for boot in boots for node in boot.nodes.values()]
    for notice in dict.fromkeys(filter(None, map(words.notice, nodes))):
        yield page.banner(notice)
    for node in nodes:
        if partial := words.partial_notice(node):
            yield page.banner(partial, serious=True)
        if signs := words.signs_of_a_busy_host(node):
            yield page.banner(f"The host was busy, and the times of {node.name} include that: "
                              f"{'; '.join(signs)}.", serious=True)
        for problem in node.problems:
            yield page.banner(f"Left out: {problem}", serious=True)
        for error in node.errors:
            yield page.banner(f"{node.name}: {error}", serious=True)


def render(boots: Sequence[Boot]) -> str:
    if sum(1 for boot in boots for _ in boot.whole_tables()) > MAX_TABLES:
        raise UsageError(f"a page holds at most {MAX_TABLES} tables; choose one boot with "
                         "--boot N, or one node's log")
    modules = page.modules_of(sections)
    found = []
    for number, boot in enumerate(boots, 1):
        for node in boot.nodes.values():
            unclaimed = node.whole_tables
            mine = []
            for module in modules:
                mine += module.render(boot, node, unclaimed)
            for section in [*mine, *_setup(node)]:
                section.group = node.name + f", boot {number}" * (len(boots) > 1)
                found.append(section)
    sources = ", ".join(dict.fromkeys(boot.source for boot in boots))
    return page.document("legoprof report", sources, list(_lead(boots)), found)
