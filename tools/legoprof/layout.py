"""Where this copy of legoprof has its files: in a source tree, or in PREFIX/lib/legoprof.

Both keep this package in tools/. An installed copy has beside it what a source tree has in build/.
"""

import os
import sys
from pathlib import Path

from legoprof import __version__
from legoprof.errors import RunError, UsageError

TOOLS = Path(__file__).resolve().parents[1]
ROOT = TOOLS.parent
PROGRAM = (sys.executable, str(TOOLS / "legoprof/__main__.py"))
TESTS = ROOT / "tests"
# The packages there that `legoprof bench` and `legoprof soak` run. An installed copy has them too.
TEST_PACKAGES = ("benchmarks", "soak", "softroce")
REVISION_FILE = "revision"
TRACE_TOOL = "lego-trace"
REPLAY_TOOL = "lego-replay"
EXACT_PLUGIN = "lego-exact.so"

INSTALLED = (ROOT / REVISION_FILE).is_file() and not (ROOT / "Kconfig").exists()
BUILT = ROOT if INSTALLED else ROOT / "build"


def version() -> str:
    if not INSTALLED:
        return f"legoprof {__version__} (source in {ROOT})"
    revision = (ROOT / REVISION_FILE).read_text(encoding="utf-8").strip()
    return f"legoprof {__version__} (revision {revision}, installed in {ROOT})"


def command() -> str:
    """What to type, in the current folder, to start this copy."""
    script = ROOT / "scripts/legoprof"
    if INSTALLED:
        return "legoprof"
    if not script.is_relative_to(Path.cwd()):
        return str(script)
    return os.path.relpath(script) if script.parent != Path.cwd() else "./legoprof"


def source_tree(what: str, way_out: str = "") -> Path:
    """The tree that `what` builds kernels from. An installed copy takes the current folder."""
    if not INSTALLED:
        return ROOT
    if Path("tools/legoprof").is_dir() and Path("Kconfig").is_file():
        return Path.cwd()
    raise UsageError(f"{what} builds kernels, and an installed legoprof has no source; "
                     f"run it in the top folder of a clone{way_out}")


def how_to_build(goal: str = "make") -> str:
    return "install legoprof again" if INSTALLED else f"run `{goal}` in {ROOT}"


def tool(name: str, variable: str, goal: str) -> Path:
    """One of the host's programs that `make` builds."""
    program = Path(os.environ.get(variable) or BUILT / name)
    if not program.is_file():
        raise RunError(f"there is no {program}; {how_to_build(goal)}, or name one with {variable}")
    return program.absolute()


def how_to_get(package: str, goal: str) -> str:
    """The way out when a Debian package is missing. Only a source tree has scripts/bootstrap."""
    return (f"install the package {package}"
            + ("" if INSTALLED else f", or run `scripts/bootstrap --install-only {goal}`"))


def missing_module(error: ModuleNotFoundError) -> str:
    module = str(error.name).partition(".")[0]
    goal = "run" if module in ("aiohttp", "elftools", "webencodings", "xopen") else "compare"
    package = "python3-pyelftools" if module == "elftools" else f"python3-{module}"
    return f"the Python module {module} is not installed; {how_to_get(package, goal)}"
