"""Splits the pytest cases in two: the quick ones, which `make test` runs, and the rest."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def entries():
    lines = (ROOT / "tests/quick.list").read_text().splitlines()
    return {word for line in lines for word in line.partition("#")[0].split()}


def is_quick(nodeid, listed):
    """The most exact entry decides: that of the case, of its function, or of its file."""
    for name in (nodeid, nodeid.partition("[")[0], nodeid.partition("::")[0]):
        if name in listed or f"!{name}" in listed:
            return name in listed
    return False


def pytest_addoption(parser):
    parser.addoption("--suite", choices=("quick", "rest", "all"), default="all",
                     help="the tests in tests/quick.list, the others, or both")


def pytest_ignore_collect(collection_path, config):
    """The other files import packages that the quick suite does without."""
    if config.getoption("suite") == "quick":
        files = {ROOT / entry.partition("::")[0] for entry in entries()}
        if not any(collection_path in (file, *file.parents) for file in files):
            return True
    return None


def pytest_collection_modifyitems(config, items):
    suite, listed = config.getoption("suite"), entries()
    if suite != "all":
        wanted = {item for item in items if is_quick(item.nodeid, listed) == (suite == "quick")}
        config.hook.pytest_deselected(items=[item for item in items if item not in wanted])
        items[:] = [item for item in items if item in wanted]
