"""The configuration goals of make. Runs at the top of the source.

A fragment or defconfig must hold in full, or .config stays as it was. A .config may be older
than Kconfig: an option that has gone or lost its dependency is dropped with a warning, and a new
one takes its default.
"""

import argparse
import difflib
import os
import random
import re
import shutil
import sys
import tempfile
from pathlib import Path

try:
    import elftools  # noqa: F401  (the link needs it, and should not be the one to say so)
    import webencodings  # noqa: F401
    from kconfiglib import Kconfig, KconfigError
except ImportError as error:
    package = "pyelftools" if error.name == "elftools" else error.name
    sys.exit(f"error: {sys.executable} has no {package}; install python3-{package}, "
             "or run scripts/bootstrap build")

import generate
import randconfig
import settings
from files import write_if_changed
from settings import ConfigError

CONFIGS = Path("arch/x86/configs")
DEFCONFIG = CONFIGS / "defconfig"
HEADER = "# legoprof configuration. Change it with make menuconfig or make NAME.config.\n"


def apply_strictly(kconfig: Kconfig, path: Path) -> None:
    if problems := settings.apply(kconfig, path):
        raise ConfigError(*(f"{path}:{problem.line}: {problem.message}" for problem in problems))


def load(kconfig: Kconfig, config: Path, repair: bool = False) -> None:
    """A value that cannot be used is an error; with repair, it falls back to the default."""
    if not config.exists():
        print(f"No {config} found: applying defconfig")
        apply_strictly(kconfig, DEFCONFIG)
        # As if it had been written and read back, so that a fragment acts the same either way.
        for symbol in kconfig.unique_defined_syms:
            if symbol.visibility:
                symbol.set_value(symbol.str_value)
        return

    problems = settings.apply(kconfig, config)
    errors = [f"{config}:{problem.line}: {problem.message} (or make olddefconfig resets it)"
              for problem in problems if problem.bad_value]
    if errors and not repair:
        raise ConfigError(*errors)
    for problem in problems:
        print(f"warning: {config}:{problem.line}: ignored: {problem.message}", file=sys.stderr)


def save(kconfig: Kconfig, config: Path) -> bool:
    """Returns whether the file changed. Its former content stays in .config.old."""
    with tempfile.NamedTemporaryFile() as scratch:
        kconfig.write_config(scratch.name, header=HEADER, save_old=False)
        text = Path(scratch.name).read_text()
    if config.exists():
        if config.read_bytes() == text.encode():
            return False
        shutil.copyfile(config, f"{config}.old")
    write_if_changed(config, text)
    return True


def find_fragment(name: str) -> Path:
    for path in (Path(name), CONFIGS / name):
        if path.is_file():
            return path
    known = sorted(path.name for path in CONFIGS.glob("*.config"))
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.8)
    hint = f"did you mean {close[0]}?" if close else "make help lists the ready-made ones"
    raise ConfigError(f"there is no fragment {name}, here or in {CONFIGS}; {hint}")


def run_menu(kconfig: Kconfig, config: Path) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise ConfigError("menuconfig needs a terminal; in a script, use make NAME.config")
    import curses
    import menuconfig

    save(kconfig, config)  # the menu reads the file again, with Kconfiglib's own reader
    os.environ.update(KCONFIG_CONFIG=str(config))
    kconfig.config_header = HEADER
    try:
        menuconfig.menuconfig(kconfig)
    except curses.error as error:
        raise ConfigError(f"menuconfig cannot use this terminal ({error}); check TERM")


def run(action: str, argument: str, config: Path) -> None:
    kconfig = Kconfig("Kconfig")
    kconfig.warn = False  # settings.py says the same more exactly

    if action == "defconfig":
        apply_strictly(kconfig, DEFCONFIG)
    elif action == "randconfig":
        if not re.fullmatch("[0-9]{0,30}", argument):
            raise ConfigError(f"SEED={argument} is not a number")
        seed = int(argument) if argument else random.randrange(10**9)
        randconfig.apply(kconfig, seed)
        print(f"Drawn with SEED={seed}")
    elif action == "fragment":
        fragment = find_fragment(argument)
        load(kconfig, config, repair=True)
        apply_strictly(kconfig, fragment)
        print(f"Applied {fragment}")
    else:
        load(kconfig, config, repair=action in ("olddefconfig", "menuconfig"))

    if action == "savedefconfig":
        kconfig.write_min_config(str(config.with_name("defconfig")))
        print(f"Minimal configuration written to {config.with_name('defconfig')}")
        return
    if action == "menuconfig":
        run_menu(kconfig, config)
        return

    if save(kconfig, config):
        print(f"Configuration written to {config}")
    elif action != "sync":
        print(f"No change to {config}")
    if action == "sync":
        generate.write_all(kconfig, Path(argument))


def main() -> int:
    parser = argparse.ArgumentParser(description="The configuration goals of make.")
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("action", choices=["defconfig", "olddefconfig", "savedefconfig",
                                           "menuconfig", "randconfig", "fragment", "sync"])
    parser.add_argument("argument", nargs="?", default="",
                        help="the fragment's name, the seed, or the folder that sync writes to")
    args = parser.parse_args()

    # Set for another kernel's build, these would change what Kconfiglib reads.
    for name in ("srctree", "CONFIG_"):
        os.environ.pop(name, None)
    try:
        run(args.action, args.argument, args.config)
        return 0
    except ConfigError as error:
        messages = list(error.args)
    except (KconfigError, OSError) as error:
        messages = [" ".join(str(error).split())]
    except KeyboardInterrupt:
        return 130
    for message in messages:
        print(f"error: {message}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
