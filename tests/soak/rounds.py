"""Drives one boot through its control channels: rounds of work, each ending at a quiet point."""

import asyncio
import random
import re
import shlex
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from legoprof.cluster.image import Image
from legoprof.cluster.machine import Extension
from legoprof.cluster.node import Node
from legoprof.errors import RunError

PROGRAMS = ("churn", "scan", "random", "hashtable")
TRANSCRIPT = "commands.txt"
MOST_SAVED_BYTES = 1 << 30  # a boot ends early once its traces and samples are this large

_COMMAND_SECONDS = 180.0
_SETTLE_SECONDS = 2.0
_BACKTRACE_SECONDS = 2.0
_SWITCHES = {"pcache.policy": ("lru", "fifo", "random"), "pcache.prefetch": ("0", "0", "2", "16"),
             "pcache.prefetcher": ("stride", "stride", "next"), "rpc.yield": ("1", "1", "0"),
             "pcache.write_back": ("background", "background", "piggyback", "wait"),
             "pcache.shootdown_batch": ("1", "32", "64"), "pcache.victims": ("0", "0", "4", "64")}
_ROW = re.compile(r"(\w+) +(\d+)")


class Rounds(Extension):
    """Stops at the first failure, which is then in `failure`, and powers the cluster off."""

    def __init__(self, image: Image, out: Path, seed: int, seconds: float,
                 extra_commands: Sequence[str]) -> None:
        self.failure: str | None = None
        self.counts: Counter[str] = Counter()
        self._image, self._out, self._seconds = image, out, seconds
        self._random = random.Random(seed)
        self._extra_commands = extra_commands
        self._runs_programs = image.has("COMP_PROCESSOR") and image.has("COMP_MEMORY")
        self._nodes: Sequence[Node] = ()
        self._stirred: list[Node] = []
        self._started = time.monotonic()
        self._hung = False

    async def serve(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        (self._out / TRANSCRIPT).write_text("")
        try:
            await self._soak()
        except RunError as error:
            self.failure = f"round {self.counts['rounds']}: {error}"
        # No node answers `poweroff`; the supervisor judges how they end.
        last = [*((node, "stir stop") for node in self._stirred), (nodes[0], "poweroff")]
        for node, command in last:
            if not self._hung:
                with suppress(RunError):
                    await self._ask(node, command)
        if self._hung:
            raise RunError(self.failure or "the cluster did not power off")

    async def _soak(self) -> None:
        await self._ask(self._nodes[0], "echo")
        deadline = time.monotonic() + self._seconds
        # A program and a profiler take some memory for good when they are first used.
        await self._in_turn(self._nodes[0], [
            f"run /{name} {'1 1 1 4K' if name == 'churn' else '1 1'}"
            for name in PROGRAMS if self._runs_programs])
        await self._start_stirring()
        await self._stop_stirring()
        baseline = [await self._usage(node) for node in self._nodes]
        while True:
            self.counts["rounds"] += 1
            await self._round(self._draw_work())
            for node, before in zip(self._nodes, baseline):
                await self._check_at_rest(node, before)
            if time.monotonic() >= deadline or self._saved_bytes() > MOST_SAVED_BYTES:
                return

    def _saved_bytes(self) -> int:
        return sum(path.stat().st_size for path in self._out.iterdir())

    def _draw_work(self) -> list[str]:
        draw = self._random
        if not self._runs_programs:
            command = "load mixed" if self._image.has("WORKLOADS") else "sleep"
            return [f"{command} {draw.randint(200, 1000)}"]
        return [
            "set " + " ".join(f"{name}={draw.choice(each)}" for name, each in _SWITCHES.items()),
            f"run /churn {draw.randint(1, 1 << 30)} {draw.randint(500, 2000)} "
            f"{draw.randint(1, 6)} {draw.choice(['256K', '1M', '2M'])}",
            draw.choice([f"run /scan 1M 2 {draw.choice(['read', 'write', 'cold'])}",
                         "run /random 1M 300", f"run /hashtable {draw.randint(1, 8)} 300"])]

    def _draw_side_work(self) -> list[str]:
        choices: list[list[str]] = [[]]
        if self._image.has("WORKLOADS"):
            choices += [["load mixed 200"], ["load split 100"]]
        if self._image.has("PROFILING"):
            choices.append(["bench overhead"])
        if self._image.has("PROFILING_BOOT"):
            choices.append(["set tlb.runs=3", "bench tlb"])
        return self._random.choice(choices)

    async def _start_stirring(self) -> None:
        for node in self._nodes if self._image.has("KERNEL_TESTS") else ():
            await self._ask(node, f"stir start {self._random.getrandbits(32)}")
            self._stirred.append(node)

    async def _stop_stirring(self) -> None:
        while self._stirred:
            await self._ask(self._stirred.pop(0), "stir stop")

    async def _round(self, work: Sequence[str]) -> None:
        await self._start_stirring()
        console, side = self._nodes[0], self._random.choice(self._nodes)
        results = await asyncio.gather(
            self._in_turn(console, work), self._in_turn(side, self._draw_side_work()),
            self._in_turn(console, self._extra_commands), return_exceptions=True)
        for result in results:
            if result:
                raise result
        await self._stop_stirring()
        self.counts["programs"] += sum(command.startswith("run ") for command in work)

    async def _in_turn(self, node: Node, commands: Sequence[str]) -> None:
        for command in commands:
            await self._ask(node, command)

    async def _ask(self, node: Node, command: str) -> list[str]:
        self._write(f"{time.monotonic() - self._started:9.3f} {node.name}> {command}")
        try:
            answer = await asyncio.wait_for(node.channel.request(command), _COMMAND_SECONDS)
        except asyncio.TimeoutError:
            self._hung = True
            for each in self._nodes:
                each.send_nmi()
            await asyncio.sleep(_BACKTRACE_SECONDS)
            raise RunError(f"{node.name} has not finished `{command}` after "
                           f"{_COMMAND_SECONDS:g} s; the logs end with backtraces") from None
        if answer.ok:
            return answer.lines
        self._write(*answer.lines)
        errors = [line.removeprefix("error: ") for line in answer.lines if "error: " in line]
        if shlex.split(command)[0] == "run" and (self._out / "stderr").exists():
            errors += (self._out / "stderr").read_text(errors="replace").splitlines()[:1]
        raise RunError(f"`{command}` failed on {node.name}: {'; '.join(errors)}")

    def _write(self, *lines: str) -> None:
        with open(self._out / TRANSCRIPT, "a", errors="replace") as transcript:
            transcript.writelines(f"{line}\n" for line in lines)

    async def _usage(self, node: Node) -> dict[str, int]:
        """All that must come back to where it was."""
        files = "/sys/resources /sys/rpc_errors" + " /sys/store" * self._image.has("COMP_MEMORY")
        rows = {match[1]: int(match[2]) for line in await self._ask(node, f"cat {files}")
                if (match := _ROW.fullmatch(line))}
        return {"pages in use": rows["pages_total"] - rows["pages_free"],
                "slab objects": rows["objects"], "threads": rows["threads"],
                "stored pages": rows.get("pages", 0), "address spaces": rows.get("spaces", 0),
                "timed-out calls": rows["timeouts"], "bad frames": rows["bad_frames"]}

    async def _check_at_rest(self, node: Node, before: dict[str, int]) -> None:
        deadline = time.monotonic() + _SETTLE_SECONDS
        while grown := [f"{name} grew from {before[name]} to {now}"
                        for name, now in (await self._usage(node)).items() if now > before[name]]:
            if time.monotonic() > deadline:
                raise RunError(f"on {node.name}, {', '.join(grown)}")
            await asyncio.sleep(_SETTLE_SECONDS / 10)
        if node.console.first_error:
            raise RunError(f"{node.name} logged: {node.console.first_error}")
