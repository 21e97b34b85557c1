"""The kit as a module in Debian's Linux, with one task and with one on each of two CPUs."""

from contextlib import ExitStack

import pytest
from harness import ROOT
from kit import known

from legoprof.cluster import network
from legoprof.logs import read_run
from softroce import kernel
from softroce.guest import Guest


@pytest.fixture(scope="module")
def guest(rdma_tools, tmp_path_factory):
    port = known.written(tmp_path_factory.mktemp("kit")) / "ports/linux"
    known.make(port, f"KDIR={kernel.get().headers}")
    with ExitStack() as resources:
        yield Guest(rdma_tools, network.cable(resources)[0], "192.0.2.100", resources, cpus=2,
                    files=[port / "legoprof.ko"])


def write(command):
    return f"echo '{command}' >/proc/legoprof"


def test_the_port_is_short():
    assert len((ROOT / "kit/ports/linux/port.c").read_text().splitlines()) < 200


@pytest.mark.parametrize("tasks", [1, 2])
def test_known_answers_in_linux(guest, tmp_path, tasks):
    guest.output("dmesg -c >/dev/null; insmod /legoprof.ko")
    for verb in ("heatmap period 1000", "stacks on", "trace on"):
        guest.output(write(f"echo {verb} > /prof/kpctl"))
    # Linux preempts no module's code, and the rings' drain needs a turn now and then.
    for command, times in (("spans 50", 1), ("split 50", 50)):
        script = f"seq {times} | while read turn; do {write(command)}; done"
        guest.output("".join(f'taskset {1 << cpu} sh -c "{script}" & '
                             for cpu in range(tasks)) + "wait")
    guest.output(write("bench wait"))
    (log := tmp_path / "dmesg").write_text(guest.output("rmmod legoprof; dmesg"))

    boot = read_run(log)
    assert "BUG" not in log.read_text() and "WARNING" not in log.read_text()
    known.check_spans(boot.table("points"), 50 * tasks)
    known.check_split(boot.table("heatmap"), 0.1)
    assert boot.value("wait", "60us", "min") >= 60000
    assert boot.table("trace_me").facts["taken"] == str(150 * tasks)
    assert any("vfs_write" in stack and stack.endswith("example_sixty")
               for stack in boot.table("stacks").rows)
    assert sum(boot.table("trace").column("emitted").values()) >= 200 * tasks
    assert "example_outer" in known.legoprof("report", log)
    assert "example_outer" in known.legoprof("compare", log, log, "--format", "csv")
