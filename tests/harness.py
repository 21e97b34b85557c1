"""Builds images and drives scripts/legoprof the way a user does. conftest.py has the fixtures."""

import fcntl
import hashlib
import os
import pickle
import re
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LEGOPROF = ROOT / "scripts/legoprof"
GIT = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]

# Deadlines only end a test that has hung, so they are far above what any step needs.
RUN_SECONDS = 240
WAIT_SECONDS = 90
BUILD_SECONDS = 600


def wait_until(condition, what, seconds=WAIT_SECONDS):
    """Poll until `condition()` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def once(store, key, produce):
    """Call `produce(folder)` once for all pytest workers; each gets its result or its failure."""
    folder = store / hashlib.sha256(repr(key).encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    saved = folder / "result.pickle"
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not saved.exists():
            try:
                outcome = produce(folder), None
            except AssertionError as error:
                outcome = None, str(error)
            saved.write_bytes(pickle.dumps(outcome))
        result, failure = pickle.loads(saved.read_bytes())
    assert failure is None, failure
    return result


def make(out, *words):
    """Run make with its output in `out`. It must succeed. Gives what it printed."""
    # `make test O=DIR ARGS=...` must not reach into this make.
    environment = {name: value for name, value in os.environ.items()
                   if name not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES")}
    result = subprocess.run(["make", f"O={out}", *words], cwd=ROOT,
                            env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            text=True, timeout=BUILD_SECONDS)
    assert result.returncode == 0, f"the build failed:\n{result.stdout[-6000:]}"
    return result.stdout


def build_image(folder, settings, variables=()):
    """Build defconfig plus `settings`, each a fragment's name or a line such as CONFIG_X=n."""
    goals = ["defconfig", *(s for s in settings if s.endswith(".config"))]
    if lines := [s for s in settings if not s.endswith(".config")]:
        (folder / "extra.config").write_text("\n".join(lines) + "\n")
        goals.append(str(folder / "extra.config"))
    make(folder / "build", *variables, *goals, "all")
    return folder / "build/vmImage"


def clone(tree):
    """Make `tree` a git repository whose one commit has the source as it is now."""
    for name in ("arch", "drivers", "include", "init", "kernel", "kit", "lib", "managers", "mm",
                 "net", "scripts", "tests", "tools", "usr"):
        shutil.copytree(ROOT / name, tree / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Kconfig", "Makefile", ".gitignore"):
        shutil.copy(ROOT / name, tree)
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "base"]):
        subprocess.run([*GIT, *step], cwd=tree, check=True, timeout=BUILD_SECONDS)


def commands(*lines):
    """The arguments of `legoprof run` that run these console commands."""
    return [word for line in lines for word in ("-c", line)]


def resources_are_steady(log):
    """Whether the log's two printings of /sys/resources agree."""
    rows = re.findall(r"\] (?:pages_free|objects|threads) +(\d+)$", log, re.MULTILINE)
    return len(rows) == 6 and rows[:3] == rows[3:]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def _text(path):
    return path.read_bytes().decode(errors="replace") if path.exists() else ""


@dataclass(repr=False)
class Boot:
    """A finished `legoprof run`."""

    status: int
    out: Path
    logs: dict  # the text of each log, by node: "processor", "memory1", ...
    stdout: str
    stderr: str

    @property
    def log(self):
        """The log of the node that has the console."""
        return self.logs["processor" if "processor" in self.logs else "memory1"]

    @property
    def error(self):
        """The launcher's closing error line, which must be its only one."""
        errors = [line for line in self.stderr.splitlines() if line.startswith("legoprof: error: ")]
        assert len(errors) == 1 and "Traceback" not in self.stderr, self.stderr
        return errors[0]

    def __repr__(self):
        return f"Boot(status={self.status}, out={self.out})"

    def expect(self, status):
        assert self.status == status, (f"status {self.status}, not {status}\n{self.stderr}\n"
                                       f"{self.stdout[-4000:]}")
        return self


class Launch:
    """A `legoprof run` in the background, with a runtime folder that no other test sees."""

    def __init__(self, folder, image, arguments, env=None, **popen):
        self.folder = folder
        self.out = folder / "out"
        if "--out" in arguments:
            self.out = folder / arguments[list(arguments).index("--out") + 1]
        (folder / "runtime").mkdir(mode=0o700, exist_ok=True)
        self.env = {**os.environ, "XDG_RUNTIME_DIR": str(folder / "runtime"),
                    "XDG_CACHE_HOME": str(folder / "cache"), **(env or {})}
        # A later option wins, so `arguments` can override these.
        command = [LEGOPROF, "run", "--kernel", image, "--out", self.out, "--accel", "tcg",
                   "--timeout", str(RUN_SECONDS), *map(str, arguments)]
        with open(folder / "terminal", "wb") as stdout, open(folder / "errors", "wb") as stderr:
            usual = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr, "cwd": folder}
            self.process = subprocess.Popen(command, env=self.env, bufsize=0, **{**usual, **popen})

    def log(self, node="processor"):
        return _text(self.out / f"{node}.log")

    @property
    def stderr(self):
        return _text(self.folder / "errors")

    def wait_for(self, text, node="processor"):
        """Wait until a node's log holds `text`."""
        wait_until(lambda: self.process.poll() is not None or text in self.log(node), repr(text))
        assert text in self.log(node), f"ended without {text!r}:\n{self.stderr}\n{self.log(node)}"
        return self

    def wait_for_progress(self):
        """Wait until `endless crawl` has begun and finished another miss."""
        def dots():
            assert self.process.poll() is None, f"{self.stderr}\n{self.log()}"
            return _text(self.out / "stderr").count(".")
        before = dots()
        wait_until(lambda: dots() > before + 2, "the program to go on")
        return self

    def interrupt(self):
        """End the run as Ctrl-C does, which keeps its reports."""
        self.process.send_signal(signal.SIGINT)
        return self.finish().expect(128 + signal.SIGINT)

    def type(self, text):
        self.process.stdin.write(text.encode())

    def ctl(self, *arguments):
        return subprocess.run([LEGOPROF, "ctl", *map(str, arguments)], env=self.env, text=True,
                              cwd=self.folder, capture_output=True, timeout=RUN_SECONDS)

    def qemus(self):
        """The process id of each running QEMU of this launcher, by node name."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            try:
                parent = int((process / "stat").read_text().rpartition(") ")[2].split()[1])
                words = (process / "cmdline").read_bytes().split(b"\0")
            except OSError:
                continue
            if parent == self.process.pid and b"-name" in words:
                name = words[words.index(b"-name") + 1].decode().removeprefix("legoprof-")
                found[name] = int(process.name)
        return found

    def runtime_files(self):
        return os.listdir(self.env["XDG_RUNTIME_DIR"])

    def finish(self):
        """Close standard input, which powers an interactive run off, and wait for the end."""
        if self.process.stdin:
            self.process.stdin.close()
        try:
            self.process.wait(RUN_SECONDS + 30)
        finally:
            self.kill()
        logs = {path.stem: _text(path) for path in sorted(self.out.glob("*.log"))}
        return Boot(self.process.returncode, self.out, logs, _text(self.folder / "terminal"),
                    self.stderr)

    def kill(self):
        self.process.kill()
        self.process.wait()
