"""`legoprof run --gdb`, with the commands that it prints, started outside the source."""

import re
import shlex
import subprocess

import pytest
from harness import WAIT_SECONDS, wait_until


def attach(launched, node, *steps):
    hint = wait_until(lambda: re.search(rf"debug {node} with: (.*)\n", launched.stderr), "gdb")
    with open(launched.folder / f"{node}.gdb", "w") as output:
        return subprocess.Popen([*shlex.split(hint[1]), "-nx", "-batch",
                                 *(word for step in steps for word in ("-ex", step))],
                                cwd=launched.folder, stdin=subprocess.DEVNULL, stdout=output,
                                stderr=subprocess.STDOUT)


def transcript(launched, node):
    return (launched.folder / f"{node}.gdb").read_text()


@pytest.mark.parametrize("transport", ["shm", "roce"])
def test_both_nodes_stop_at_symbols_and_the_program_goes_on(launch, transport):
    launched = launch("--gdb", "--no-bench", "--cpus", 2, "--transport", transport,
                      "--pcache", "1M", "--", "scan", "2M", "1")
    sessions = [attach(launched, "memory1", "hbreak store_write_page", "continue", "backtrace",
                       "print this_node.id", "info threads", "delete", "detach")]
    try:
        wait_until(lambda: "breakpoint 1 at" in transcript(launched, "memory1"), "the breakpoint")
        sessions.append(attach(
            launched, "processor", "hbreak start_kernel", "continue", "delete",
            "hbreak handle_syscall", "continue", "backtrace", "print this_node.id",
            "print (*(struct thread **)((char *)&current_thread + $gs_base))->name",
            "delete", "detach"))
        assert [session.wait(WAIT_SECONDS) for session in sessions] == [0, 0]
    finally:
        for session in sessions:
            session.kill()
    processor, memory = transcript(launched, "processor"), transcript(launched, "memory1")
    assert re.search(r"start_kernel \(magic=\d+, address=\d+\) at init/main\.c:\d+", processor)
    assert re.search(r"#0 +handle_syscall .*\n#1 .* syscall_entry", processor)
    assert "$1 = 0\n" in processor and '$2 = "scan' in processor
    assert re.search(r"#\d .*rpc_worker .* at net/\w+\.c:\d+", memory) and "$1 = 1\n" in memory
    assert "CPU#1" in memory and re.search(r"^\d+\t\t\S", memory, re.M)  # a line of source
    assert "No such file" not in processor + memory
    # A person at a breakpoint outlasts the usual deadlines.
    for name in ("rpc.timeout_ms", "peer_timeout", *["roce.timeout_ms"] * (transport == "roce")):
        assert f" {name}=3600000" in launched.log()
    assert "pass 1: 512 pages" in (launched.finish().expect(0).out / "stdout").read_text()
