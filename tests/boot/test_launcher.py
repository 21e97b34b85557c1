"""`legoprof run` and `legoprof ctl` against the real kernel, in real QEMU."""

import os
import pty
import re
import select
import signal
import termios
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import is_running, wait_until

SMALL = ("--no-bench", "--cpus", 2)
SHORT_DEADLINE = ("--append", "rpc.timeout_ms=1000")
UP = "] lego> echo up"


def messages(log):
    return [line.partition("] ")[2] for line in log.splitlines()]


@pytest.fixture
def at_prompt(launch):
    def start(*arguments, **options):
        return launch(*SMALL, "--interactive", "-c", "echo up", *arguments, **options).wait_for(UP)
    return start


def test_files_commands_and_several_memory_nodes(boot, tmp_path):
    (tmp_path / "a b,c.txt").write_text("from the host\n")
    run = boot(*SMALL, "--memory-nodes", 3, "--file", tmp_path / "a b,c.txt", "--out", "x y,z",
               "-c", "cat '/a b,c.txt'", "-c", "on 3 echo 'far  away'")
    assert "from the host" in messages(run.log) and "] far  away" in run.stdout
    assert list(run.logs) == ["memory1", "memory2", "memory3", "processor"]
    for log in run.logs.values():
        assert messages(log)[-1] == "Power off: status 0"
    assert "legoprof: node: 3 memory" in run.logs["memory3"]


def test_bad_command_fails_the_run_but_not_the_next_command(boot):
    run = boot(*SMALL, "-c", "frobnicate", "-c", "echo still here", status=1)
    assert "frobnicate" in run.error
    assert "still here" in messages(run.log)
    assert messages(run.logs["memory1"])[-1].startswith("Power off")


def test_unknown_kernel_word_is_named(boot):
    assert "no_such_word" in boot(*SMALL, "--append", "no_such_word=1", status=1).error


def test_auto_boots_under_the_accelerator_that_it_names(boot):
    run = boot(*SMALL, "--accel", "auto", "--memory-nodes", 0)
    chosen = re.search(r"booting .* under (tcg|kvm)", run.stderr)[1]
    assert f"legoprof: accelerator: {chosen}" in run.log


def test_deterministic_boots_are_identical(boot):
    first, second = (boot(*SMALL, "--deterministic", "-c", "sleep 20", repeat=n) for n in (0, 1))
    assert list(first.logs) == ["processor"] and "unit: instructions" in first.log
    assert first.log == second.log


def test_panic_is_named(boot, tests_image):
    run = boot(*SMALL, "-c", "fault panic", image=tests_image, status=1)
    reason = re.search(r"Kernel panic: (.+)", run.log)[1]
    assert f"processor panicked: {reason}" in run.error


def test_panic_of_a_memory_node_is_named_first(boot, tests_image):
    run = boot(*SMALL, *SHORT_DEADLINE, "-c", "on 1 fault panic", image=tests_image, status=1)
    assert run.error.startswith("legoprof: error: memory1 panicked: ")
    assert "error: memory node 1 " in run.log


def test_timeout_shows_where_the_program_is(boot, program):
    endless = program("endless", "gcc", "-O2", "-static")
    # A host too busy to reach the loop in time gets a longer limit.
    for seconds in (2, 12, 48):
        run = boot(*SMALL, "--timeout", seconds, "--", endless, "spin", status=1)
        assert f"timed out after {seconds} s" in run.error
        if re.search(r"Cut short: timeout\n.*endless_spin\+0x.*End of summary: [^\n]* partial=1\n",
                     run.log, re.DOTALL):
            return
    pytest.fail(f"no backtrace names the loop:\n{run.log}")


def test_killed_memory_node_is_named(at_prompt):
    launched = at_prompt(*SHORT_DEADLINE)
    os.kill(launched.qemus()["memory1"], signal.SIGKILL)
    wait_until(lambda: "memory1 died" in launched.stderr, "the notice")
    assert "memory1" in launched.ctl("--node", 1, "help").stderr
    assert "memory1 died: its QEMU got signal 9" in launched.finish().expect(1).error


def test_two_clusters_and_killing_one(at_prompt):
    first = at_prompt()
    second = at_prompt(env=first.env)
    qemus = first.qemus().values()
    assert len(qemus) == 2
    first.kill()
    wait_until(lambda: not any(map(is_running, qemus)), "the QEMUs to end")
    assert second.ctl("echo alive").stdout == "alive\n"
    second.finish().expect(0)
    wait_until(lambda: not first.runtime_files(), "the sockets to go")


def test_ctl(at_prompt, tmp_path):
    big = "".join(f"line {number} of a long file\n" for number in range(1500))
    (tmp_path / "big").write_text(big)
    launched = at_prompt("--file", tmp_path / "big")
    assert launched.ctl("cat", "/big").stdout == big
    assert "legoprof: node: 1 memory" in launched.ctl("--node", 1, "dmesg").stdout

    failed = launched.ctl("frobnicate")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert re.fullmatch(r"legoprof: error: .*frobnicate.*\n", failed.stderr)

    words = [f"caller {number}" for number in range(6)]  # more than the kernel has workers
    with ThreadPoolExecutor(len(words)) as pool:
        replies = list(pool.map(lambda word: launched.ctl("echo", word).stdout, words))
    assert replies == [word + "\n" for word in words]
    assert "caller" not in launched.finish().expect(0).log


def test_piped_script_loses_no_line(at_prompt):
    launched = at_prompt()
    lines = [f"{number} {'x' * 8}" for number in range(60)]
    launched.type("\ufeffsleep 300\r\n" + "\r\n".join(f"echo {line}" for line in lines))
    run = launched.finish().expect(0)
    assert [text for text in messages(run.log) if text in lines] == lines
    assert not re.search("[\r\033]", run.stdout + run.log)


class Screen:
    """The user's side of a pseudo-terminal."""

    def __init__(self):
        self.master, self.device = pty.openpty()
        self.seen = b""

    def wait_for(self, text):
        def arrived():
            while select.select([self.master], [], [], 0)[0]:
                self.seen += os.read(self.master, 65536)
            return text in self.seen

        wait_until(lambda: arrived() or b"Kernel panic" in self.seen, text)
        assert text in self.seen
        self.seen = self.seen.partition(text)[2]

    def press(self, keys, then):
        os.write(self.master, keys)
        self.wait_for(then)


@pytest.fixture
def screen():
    opened = Screen()
    yield opened
    os.close(opened.master)
    os.close(opened.device)


def test_line_editing_on_a_terminal(launch, screen):
    modes = termios.tcgetattr(screen.device)
    launched = launch(*SMALL, "--interactive", stdin=screen.device, stdout=screen.device)
    screen.wait_for(b"lego> ")
    screen.press(b"echo helo", then=b"lego> echo helo")  # drawn before any Enter
    screen.press(b"\033[Dl\033[Cxy\x7f\x7f\r", then=b"] hello\r\n")
    screen.press(b"\033[A again\r", then=b"] hello again\r\n")
    screen.press(b"\x04", then=b"Power off")
    run = launched.finish().expect(0)
    assert "lego> echo hello again" in messages(run.log)
    assert not re.search("[\r\033]|helo", run.log)
    assert termios.tcgetattr(screen.device) == modes
