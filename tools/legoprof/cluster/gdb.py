"""--gdb: a gdb stub for each node, on a private Unix socket, since a stub asks for no password."""

import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from legoprof import layout
from legoprof.cluster import runtime
from legoprof.cluster.machine import Extension, Machine
from legoprof.errors import RunError

_MAX_ADDRESS_BYTES = 107
_PATIENCE_MS = 3600_000  # a node at a breakpoint must not be taken for a dead one
# The image names its files from the top of the source, wherever gdb is started.
_SOURCE = [] if layout.INSTALLED else ["-d", str(layout.ROOT)]


class GdbStubs(Extension):
    def __init__(self, sockets: Path, image: Path, notice: Callable[[str], None]) -> None:
        self._sockets = sockets
        self._image = image.resolve()
        self._notice = notice

    def prepare(self, machines: Sequence[Machine], resources: ExitStack) -> None:
        for machine in machines:
            path = self._sockets / machine.name
            if len(os.fsencode(path)) > _MAX_ADDRESS_BYTES:
                raise RunError(f"{path} is too long a socket name for gdb; "
                               "set XDG_RUNTIME_DIR to a shorter path")
            listener = resources.enter_context(runtime.listen(path))
            machine.add_socket("gdb", listener.fileno(), listening=True)
            machine.arguments += ["-gdb", "chardev:gdb"]
            machine.words.update({"peer_timeout": _PATIENCE_MS, "rpc.timeout_ms": _PATIENCE_MS})
            if machine.words.get("transport") == "roce":
                machine.words["roce.timeout_ms"] = _PATIENCE_MS
            command = ["gdb", *_SOURCE, str(self._image), "-ex", f"target remote {path}"]
            self._notice(f"debug {machine.name} with: {shlex.join(command)}")
        # Memory nodes wait for the processor for ever, so holding it holds the whole cluster.
        machines[0].arguments.append("-S")
        self._notice(f"{machines[0].name} is held at reset; in gdb, `hbreak FUNCTION`, `continue`")
