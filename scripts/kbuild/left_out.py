"""Finds the commands, files and parameters that a configuration leaves out, so that an error can
name the option. It reads the obj-y lists, and the DEFINE_ lines of the files that are not built.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from kconfiglib import BOOL, Kconfig, Symbol, expr_items

TOP_FOLDERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("arch/x86", "init", "kernel", "mm", "drivers", "net", "managers"), ()),
    "tests/kernel": ("KERNEL_TESTS",)}
OBJECT_LIST = re.compile(r"^obj-(?:y|\$\(CONFIG_(\w+)\))\s*\+=((?:.*\\\n)*.*)", re.MULTILINE)

# By the kind under which the kernel registers each.
DEFINITIONS = {kind: re.compile(f"^DEFINE_{pattern}", re.MULTILINE) for kind, pattern in {
    "command": r"COMMAND\((\w+)",
    "profile_verb": r"(?:KPCTL_VERB|SWITCH_VERB|PROFILER)\((\w+)",
    "bench_entry": r"(?:BENCHMARK\(|BOOT_BENCHMARK\(\w+,\s*)(\w+)",
    "workload": r"\w*WORKLOAD\((\w+)",
    "pcache_policy": r"PCACHE_POLICY\((\w+)",
    "rpc_transport": r"RPC_TRANSPORT\((\w+)",
    "file": r'(?:FILE|PROFILE_REPORT)\(\w+,\s*"([\w./]+)"',
    "param": r'(?:\w*PARAM\w*|BOOT_TEXT|BOOT_CHOICE)\(\w+,\s*"([\w.]+)"',
}.items()}


def sources(folder: Path, options: tuple[str, ...]) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """Each C file under the folder, with the options that it takes to build it."""
    if not (folder / "Makefile").is_file():
        return
    for option, entries in OBJECT_LIST.findall((folder / "Makefile").read_text(errors="replace")):
        needed = (*options, option) if option else options
        for entry in entries.partition("#")[0].split():
            if entry.endswith("/"):
                yield from sources(folder / entry, needed)
            elif entry.endswith(".o") and (path := (folder / entry).with_suffix(".c")).is_file():
                yield path, needed


def switches_in(expression: object) -> list[Symbol]:
    switches = [item for item in expr_items(expression)
                if isinstance(item, Symbol) and item.orig_type == BOOL and not item.is_constant]
    return sorted(switches, key=lambda item: str(item.name))


def to_turn_on(symbol: Symbol) -> list[str]:
    """What a user must set for this option to be on, outermost first."""
    if symbol.tri_value:
        return []
    steps = [step for parent in switches_in(symbol.direct_dep) for step in to_turn_on(parent)]
    if any(node.prompt for node in symbol.nodes):
        return [*steps, f"CONFIG_{symbol.name}"]
    selectors = [f"CONFIG_{each.name}" for each in switches_in(symbol.rev_dep)
                 if any(target is symbol for target, _ in each.selects)]
    return [*steps, "either " + " or ".join(selectors)]


def rows(kconfig: Kconfig) -> Iterator[tuple[str, str, str]]:
    """The kind, the name and the options of each."""
    for folder, outer in TOP_FOLDERS.items():
        for path, options in sources(Path(folder), outer):
            steps = dict.fromkeys(step for option in options if option in kconfig.syms
                                  for step in to_turn_on(kconfig.syms[option]))
            text = path.read_text(errors="replace") if steps else ""
            for kind, pattern in DEFINITIONS.items():
                for name in pattern.findall(text):
                    yield kind, name, " and ".join(steps)
