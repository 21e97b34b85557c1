"""Opens the HTTP port. Only a run that has one pays for importing the server."""

import socket
from collections.abc import Callable
from contextlib import ExitStack

from legoprof import layout
from legoprof.cluster.machine import Extension
from legoprof.errors import UsageError

ADDRESS = "127.0.0.1"
DEFAULT_PORT = 9090


def open_server(port: int | None, has_locks: bool, notice: Callable[[str], None],
                resources: ExitStack) -> Extension:
    """A port that was asked for must be served. Without the default one, the run goes on."""
    wanted = DEFAULT_PORT if port is None else port
    try:
        from legoprof.cluster.http_server import HttpServer
        listener = resources.enter_context(socket.create_server((ADDRESS, wanted)))
    except ModuleNotFoundError as error:
        cause = layout.missing_module(error)
    except OSError as error:
        cause = (f"cannot listen on port {wanted}: {str(error.strerror).partition(' (')[0]}; "
                 "choose another with --http-port PORT, or 0 for any free one")
    else:
        notice(f"serving http://{ADDRESS}:{listener.getsockname()[1]}/")
        return HttpServer(listener, has_locks, notice)
    if port is not None:
        raise UsageError(cause)
    notice(f"warning: this run serves no HTTP: {cause}")
    return Extension()
