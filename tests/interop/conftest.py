"""One Linux guest with Soft-RoCE for all tests here, and our nodes at the far end of its cable."""

from contextlib import ExitStack
from dataclasses import dataclass

import harness
import pytest
from legoprof.cluster import network
from softroce.guest import Guest

LINUX = "192.0.2.100"


@pytest.fixture(scope="session")
def rdma_tools(shared_folder):
    def build(folder):
        harness.make(folder, "WERROR=1", "rdma-tools")
        return folder
    return harness.once(shared_folder, "rdma-tools", build)


@dataclass
class Cable:
    guest: Guest
    far_end: int


@pytest.fixture(scope="session")
def cable(rdma_tools):
    with ExitStack() as resources:
        near, far = network.cable(resources)
        yield Cable(Guest(rdma_tools, near, LINUX, resources), far.fileno())


@pytest.fixture
def linux(cable):
    cable.guest.wait_for_boot()
    yield cable.guest
    cable.guest.run("kill -9 $memd $bench 2>/dev/null; wait; memd= bench=")


@pytest.fixture
def lego(cable, launch):
    """lego(node, *arguments) starts one of our nodes. To the processor, Linux is memory node 1."""
    def start(node, *arguments):
        words = ["--append", f"roce.ip1={LINUX}"] if node == 0 else []
        return launch("--transport", "roce", "--node", node, "--link", f"fd:{cable.far_end}",
                      "--cpus", 1, *words, *arguments, pass_fds=[cable.far_end])
    return start
