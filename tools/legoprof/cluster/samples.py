"""Gives each node the timers that its sampler needs, and saves the stacks that it sends."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from legoprof.cluster import ports
from legoprof.cluster.machine import Extension, Machine

# An HPET comparator for each CPU, able to send it an NMI. QEMU has room for 24.
_NMI_TIMERS = ["-global", "hpet.msi=on", "-global", "hpet.timers=24"]


class Sampling(Extension):
    def __init__(self, out: Path, sends_stacks: bool) -> None:
        self._out, self._sends_stacks = out, sends_stacks

    def prepare(self, machines: Sequence[Machine], resources: ExitStack) -> None:
        for machine in machines:
            machine.arguments += _NMI_TIMERS
            if self._sends_stacks:
                path = self._out / f"{machine.name}.samples"
                ports.save_port_if_used(machine, ports.Port.SAMPLES, path, resources)
