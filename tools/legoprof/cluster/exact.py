"""Loads the QEMU plugin of tools/exact/: for --exact, --record-pages, and a simulated --probe."""

import os
import struct
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from legoprof import layout
from legoprof.cluster import variables
from legoprof.cluster.folder import EXACT, PAGES
from legoprof.cluster.image import Image
from legoprof.cluster.machine import Extension, Machine, memory_file
from legoprof.cluster.options import RunOptions
from legoprof.errors import RunError, UsageError
from legoprof.guest.initrd import Member
from legoprof.guest.inputs import read_input

FILE, PAGES_FILE = EXACT, PAGES
# The start of struct exact_layout, in include/lib/exact_abi.h.
_MAGIC = b"legoprof exact \0"
_LAYOUT = struct.Struct("<16xQQ")
_VERSION = 3
_MAX_PLUGIN_BYTES = 64 << 20
_SECONDS = 30


def refusal(image: Image) -> str | None:
    """Why the plugin cannot follow this kernel."""
    at = image.data.find(_MAGIC)
    if at < 0 or not image.has("EXACT_PROFILE"):
        return "was built without CONFIG_EXACT_PROFILE"
    if _LAYOUT.unpack_from(image.data, at)[0] != _VERSION:
        return "is of another version than this legoprof's plugin"
    return None


def lacks_plugins(qemu: str) -> bool:
    """One that was built without them does not know the option. Another names the file."""
    missing = "/dev/null/plugin"
    try:
        answer = subprocess.run([qemu, "-plugin", missing, "-machine", "none", "-nodefaults",
                                 "-display", "none"], stdin=subprocess.DEVNULL, timeout=_SECONDS,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunError(f"cannot ask {qemu} whether it loads plugins: {error}") from None
    return b"Could not load plugin" not in answer


def _read_plugin(image: Image) -> bytes:
    """The one that was built with the kernel, or else ours."""
    given = os.environ.get("LEGOPROF_EXACT_PLUGIN")
    paths = [Path(given)] if given else [layout.BUILT / layout.EXACT_PLUGIN,
                                         image.path.parent / layout.EXACT_PLUGIN]
    for path in reversed(paths):
        if path.is_file():
            return read_input("the plugin", path, _MAX_PLUGIN_BYTES)
    way_out = layout.how_to_build()
    raise RunError(f"there is no {paths[0]}; {way_out}, or name one with LEGOPROF_EXACT_PLUGIN")


class Plugin(Extension):
    """`out` and `files` are set once there is a run folder."""

    def __init__(self, options: RunOptions, image: Image) -> None:
        self._data = _read_plugin(image)
        self._address = _LAYOUT.unpack_from(image.data, image.data.find(_MAGIC))[1]
        self._options = options
        self.out = Path()
        self.files: Mapping[str, Member] = {}

    def _create(self, name: str, machine: Machine, resources: ExitStack) -> str:
        try:
            return machine.inherit(resources.enter_context(open(self.out / name, "wb")).fileno())
        except OSError as error:
            raise RunError(f"cannot write {self.out / name}: {error.strerror}; "
                           "choose another --out") from None

    def prepare(self, machines: Sequence[Machine], resources: ExitStack) -> None:
        machine, = machines
        words = [machine.inherit(memory_file("plugin", self._data, resources)),
                 f"layout={self._address:#x}", f"ram={machine.ram >> 20 << 20}"]
        if self._options.exact:
            words += [f"unit={'ns' if self._options.machine else 'instructions'}",
                      f"out={self._create(FILE, machine, resources)}",
                      *["totals=on"] * self._options.only_totals]
        if self._options.record_pages:
            listing = memory_file("variables", variables.listing(self.files), resources)
            words += [f"pages={self._create(PAGES_FILE, machine, resources)}",
                      f"variables={machine.inherit(listing)}"]
        machine.arguments += ["-plugin", ",".join(words)]


def plugin_for(options: RunOptions, image: Image, qemu: str) -> Plugin | None:
    """Refuses what cannot work, before the run folder is touched."""
    if options.probes and not image.has("PROFILING_FUNCTIONS"):
        raise UsageError(f"--probe: {image.path} was built without CONFIG_PROFILING_FUNCTIONS; "
                         "turn it on with `make menuconfig`")
    option = "--record-pages" if options.record_pages else "--exact" if options.exact else "--probe"
    can_patch = option == "--probe" and (not options.probes or image.has("PATCHABLE_ENTRIES"))
    if not options.simulation and not can_patch:
        raise UsageError(f"--probe in a timed run: {image.path} was built without "
                         "CONFIG_PATCHABLE_ENTRIES; run `make probes.config all`, or add "
                         "--machine legoos, which needs no rebuild")
    if not options.simulation or option == "--probe" and not options.probes:
        return None
    if options.record_pages and not image.has("PROFILING"):
        raise UsageError(f"--record-pages: {image.path} was built without CONFIG_PROFILING; "
                         "turn it on with `make menuconfig`")
    if why := refusal(image):
        if can_patch:
            return None
        raise UsageError(f"{option}: {image.path} {why}; see `make menuconfig`, and rebuild")
    if lacks_plugins(qemu):
        if can_patch:
            return None
        raise RunError(f"{option} needs a QEMU that loads TCG plugins, and {qemu} was built "
                       "without them; use Debian's, or build yours with --enable-plugins"
                       + ", or run `make probes.config all`" * (option == "--probe"))
    return Plugin(options, image)
