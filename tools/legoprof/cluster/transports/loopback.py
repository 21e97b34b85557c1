"""Both managers in one machine. The link is inside the kernel, so the host adds nothing."""

from legoprof.cluster.machine import Extension
from legoprof.cluster.options import RunOptions

ONE_MACHINE = True


def create(options: RunOptions) -> Extension:
    return Extension()
