"""Runs a cluster from start to end. No process or shared file outlives `run_cluster`."""

import asyncio
import shlex
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from legoprof.cluster import accel, capture, folder, image, qemu, qemu_version, runtime
from legoprof.cluster.awake import AwakeLoop
from legoprof.cluster.control_server import ControlServer
from legoprof.cluster.cut_short import Reason
from legoprof.cluster.disk import Disk
from legoprof.cluster.exact import plugin_for
from legoprof.cluster.gdb import GdbStubs
from legoprof.cluster.http_port import open_server
from legoprof.cluster.keyboard import Keyboard
from legoprof.cluster.machine import Extension, Machine, memory_file
from legoprof.cluster.node import Node
from legoprof.cluster.options import RunOptions
from legoprof.cluster.plan import make_plan
from legoprof.cluster.repeats import Repeats
from legoprof.cluster.samples import Sampling
from legoprof.cluster.stdio import Stdio, redirected_input
from legoprof.cluster.supervisor import Supervisor
from legoprof.cluster.terminal import Terminal
from legoprof.cluster.timer_thread import TimerThreads
from legoprof.cluster.trace import TraceFiles
from legoprof.cluster.written_files import WrittenFiles
from legoprof.errors import Interrupted, RunError, UsageError
from legoprof.guest import initrd, missing, work

_LAST_OUTPUT_SECONDS = 3.0
# timeout(1) signals its child and then its group, which is not a second Ctrl-C.
_SAME_SIGNAL_SECONDS = 0.05


@dataclass(frozen=True)
class RunResult:
    out: Path
    logs: dict[str, Path]  # by node name: processor, memory1, ...
    accel: str
    failure: str | None
    kernel: Path = Path()  # where the user has the image, and the files
    files: Mapping[str, Path] = field(default_factory=dict)

    @property
    def status(self) -> int:
        return 1 if self.failure else 0

    def check(self) -> "RunResult":
        """Raise RunError if the run failed."""
        if self.failure:
            raise RunError(f"{self.failure}; logs are in {self.out}")
        return self


def _pack_work(options: RunOptions, kernel: Path) -> work.Work:
    commands = [*options.commands]
    if options.trace is not None:
        commands[:0] = [f"echo trace {shlex.quote(options.trace)} on > /prof/kpctl",
                        "echo opstart > /prof/kpctl"]
    return work.prepare(kernel, commands, options.program, options.files, options.folders,
                        options.environment, redirected_input() if options.simulation else None)


def run_cluster(options: RunOptions, extensions: Sequence[Extension] = (),
                conclude: Callable[[RunResult], Sequence[str]] = lambda _: ()) -> RunResult:
    """Boot the nodes, wait for them to end, and say how it went.

    A run that boots and fails is a result. Bad options raise UsageError, before the run folder is
    touched; a host that cannot do the run raises RunError; a signal raises Interrupted,
    once the results so far are saved. `conclude` ends the work, and gives its last lines.
    """
    options.validate()
    kernel = image.load(options.kernel)
    if options.trace is not None and not kernel.has("PROFILING_TRACE"):
        raise UsageError(f"--trace: {kernel.path} was built without CONFIG_PROFILING_TRACE; "
                         "turn it on with `make menuconfig`")
    given = _pack_work(options, kernel.path)
    files = given.members
    options = replace(options, bench=options.bench and not given.is_installed)
    plan = make_plan(options, kernel, sum(len(member.data) for member in files.values()),
                     given.tree_size)
    if options.pcap:
        capture.check_path(options.pcap, options.out)
    program = qemu.find()
    plugin = plugin_for(options, kernel, program)
    # A comparison also boots older revisions, and a kernel refuses a word that it does not know.
    if b"legoprof: qemu: " in kernel.data:
        for machine in plan.machines:
            machine.words["qemu"] = str(qemu_version.of(program))

    terminal = Terminal(options.quiet)
    patience: float | None = _LAST_OUTPUT_SECONDS
    try:
        with ExitStack() as resources:
            if options.interactive or options.http_port is not None:
                extensions = [*extensions, open_server(
                    options.http_port, kernel.has("PROFILING_LOCKS"), terminal.notice, resources)]
            kernel_fd = memory_file("kernel", kernel.data, resources)
            wanted = "tcg" if options.simulation else options.accel
            emulator = qemu.Emulator(program, kernel_fd,
                                     accel.choose(wanted, program, kernel_fd, terminal.notice),
                                     bool(options.simulation), options.append)
            first = plan.machines[0]
            if (emulator.accel == "tcg" and not emulator.deterministic and first.cpus > 1
                    and first.role != "memory" and (options.program or given.sources)):
                qemu_version.require_atomic_paging(program)
            archive = memory_file("initrd", initrd.pack(files), resources)
            first.arguments += ["-initrd", first.inherit(archive)]
            sockets = resources.enter_context(runtime.cluster_folder())
            out, disk = folder.claim(options.out, kernel.data, files, resources)

            parts = [plan.link, ControlServer(sockets, out, bool(options.simulation)), *extensions]
            parts.append(Stdio(out, terminal, not (options.interactive or options.simulation)))
            parts.append(WrittenFiles(out, terminal.notice))
            if kernel.has("PROFILING_TRACE"):
                parts.append(TraceFiles(out))
            parts.append(Sampling(out, kernel.has("PROFILING_SAMPLING")))
            parts.append(TimerThreads())
            if plugin:
                plugin.out, plugin.files = out, files
                parts.append(plugin)
            if options.interactive:
                parts.append(Keyboard())
            if options.gdb:
                parts.append(GdbStubs(sockets, kernel.path, terminal.notice))
            for part in parts:
                part.prepare(plan.machines, resources)

            terminal.notice(f"booting {_describe(plan.machines)} under {emulator.accel}, "
                            f"transport {plan.transport}")
            session = _Session(options, emulator, out, disk, terminal, resources)
            result = replace(session.run(plan.machines, parts), kernel=kernel.path,
                             files=given.sources)
        if result.failure and (log := result.logs.get("processor")):
            hint = missing.hint(log, works_at_root=".cwd" not in files)
            result = replace(result, failure=result.failure + hint)
        last_lines = conclude(result)
        if not options.quiet:
            terminal.say(last_lines)
        if session.interruption:
            raise session.interruption
        patience = None  # a pager may take as long as it likes, now that the nodes are gone
    finally:
        terminal.close(patience)
    if terminal.lost_output:
        raise RunError(f"cannot write to standard output: {terminal.lost_output}; "
                       f"logs are in {result.out}")
    return result


def _describe(machines: Sequence[Machine]) -> str:
    return ", ".join(f"{m.name} ({m.cpus} CPU{'s' if m.cpus > 1 else ''})" for m in machines)


@contextmanager
def _catch_signals(loop: asyncio.AbstractEventLoop,
                   handler: Callable[[signal.Signals], None]) -> Iterator[None]:
    """Off the main thread signals are the caller's; QEMU still dies with the process."""
    numbers: list[signal.Signals] = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    previous = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        loop.add_signal_handler(number, handler, number)
    try:
        yield
    finally:
        for number, action in previous.items():
            loop.remove_signal_handler(number)
            signal.signal(number, action)


@dataclass
class _Session:
    """The part of a run that happens inside the event loop."""

    options: RunOptions
    emulator: qemu.Emulator
    out: Path
    disk: Disk
    terminal: Terminal
    resources: ExitStack

    def __post_init__(self) -> None:
        self._over = asyncio.Event()
        self._error: BaseException | None = None
        self._supervisor: Supervisor | None = None
        self._signalled_at = 0.0
        self.interruption: Interrupted | None = None

    def run(self, machines: Sequence[Machine], parts: Sequence[Extension]) -> RunResult:
        loop = AwakeLoop()
        loop.set_exception_handler(self._on_callback_error)
        try:
            with _catch_signals(loop, self._on_signal):
                return loop.run_until_complete(self._run(machines, parts))
        finally:
            loop.close()

    def _abort(self, error: BaseException) -> None:
        self._error = self._error or error
        self._over.set()

    def _on_signal(self, number: signal.Signals) -> None:
        error = Interrupted(f"stopped by {number.name}; logs are in {self.out}", number)
        if not self._supervisor:
            self._abort(error)
        elif not self.interruption:
            self.interruption, self._signalled_at = error, time.monotonic()
            self.terminal.notice(f"{number.name}: saving the results so far; "
                                 "Ctrl-C now stops at once")
            self._supervisor.stop(Reason[number.name])
        elif (number == signal.SIGINT
              and time.monotonic() - self._signalled_at > _SAME_SIGNAL_SECONDS):
            self._abort(error)

    def _on_callback_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        self._abort(context.get("exception") or RuntimeError(context["message"]))

    def _on_task_done(self, task: "asyncio.Task[None]") -> None:
        if not task.cancelled() and (error := task.exception()):
            self._abort(error)

    async def _run(self, machines: Sequence[Machine], parts: Sequence[Extension]) -> RunResult:
        nodes = [Node(machine, self.emulator, self.out, self.disk, self.terminal,
                      machine is machines[0], self.resources) for machine in machines]
        if self.terminal.is_screen:  # a pipe or a file may be read as a log, so it gets every line
            for node in nodes[1:]:
                node.worth_showing = Repeats(self.options).remove
        supervisor = self._supervisor = Supervisor(nodes, self.options, self.disk,
                                                   self.terminal.notice)
        watch = asyncio.create_task(supervisor.watch())
        watch.add_done_callback(lambda _: self._over.set())
        tasks = [watch, *(asyncio.create_task(part.serve(nodes)) for part in parts)]
        for task in tasks:
            task.add_done_callback(self._on_task_done)

        await self._over.wait()
        for node in nodes:
            node.kill()
        self.disk.finish()
        await _cancel(tasks)
        await _cancel(list(asyncio.all_tasks() - {asyncio.current_task()}))
        if self._error:
            raise self._error
        return RunResult(self.out, {node.name: node.log_path for node in nodes},
                         self.emulator.accel, supervisor.failure())


async def _cancel(tasks: Sequence["asyncio.Task[Any]"]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
