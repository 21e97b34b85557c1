"""Builds one side of a comparison, away from the user's tree and .config, which are only read."""

import os
import shutil
import subprocess
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from legoprof import layout
from legoprof.errors import RunError, UsageError

_GIT_SECONDS = 120
_BUILD_SECONDS = 1800
# What an outer make passes down is meant for its own output folder. CC= and the like stay.
_MAKE_VARIABLES = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "BUILD_REVISION")

_running: set["subprocess.Popen[str]"] = set()


@dataclass(frozen=True)
class Recipe:
    label: str
    commit: str | None = None  # None: the working tree
    fragment: Path | None = None


def call(command: Sequence[str | Path], seconds: float | None,
         env: dict[str, str] | None = None) -> tuple[int, str]:
    """A command's status and output. It is told to stop if anything ends the wait."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, env=env, errors="replace") as process:
        _running.add(process)
        try:
            text = process.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            raise RunError(f"{command[0]} has not finished after {seconds} s") from None
        finally:
            _running.discard(process)
            process.terminate()
    return process.returncode, text


def stop_all() -> None:
    """End the commands that other threads wait for."""
    for process in _running.copy():
        process.terminate()


def resolve(name: str | None, tree: Path) -> Recipe:
    """What --base or --new names: a config fragment, a git revision, or the working tree."""
    if name is None:
        return Recipe("working tree")
    if name.endswith(".config"):
        for path in (Path(name).expanduser(), tree / name, tree / "arch/x86/configs" / name):
            if path.is_file():
                return Recipe(f"working tree with {name}", fragment=path.absolute())
        raise UsageError(f"there is no config {name}, here or in arch/x86/configs; "
                         "`make help` lists the ready-made ones")
    if not shutil.which("git"):
        raise RunError(f"git is not installed; {layout.how_to_get('git', 'compare')}")
    if not (tree / ".git").exists():
        raise UsageError(f"{tree} is not a git checkout, so it has no revision {name!r}; "
                         "compare with a NAME.config, or use a clone")
    status, text = call(["git", "-C", tree, "rev-parse", "--verify", "--quiet", "--end-of-options",
                         f"{name}^{{commit}}"], _GIT_SECONDS)
    if status:
        why = f" (git says: {text.splitlines()[0]})" if text.strip() else ""
        raise UsageError(f"{name!r} is neither a revision in {tree} nor a NAME.config{why}; "
                         "`git log --oneline` lists revisions")
    commit = text.split()[-1]
    return Recipe(name if commit.startswith(name) else f"{name} ({commit[:12]})", commit)


def _export(tree: Path, commit: str, target: Path) -> None:
    """Unlike a worktree, an archive leaves no trace in the repository."""
    archive = target.with_suffix(".tar").absolute()
    status, text = call(["git", "-C", tree, "archive", "-o", archive, commit], _GIT_SECONDS)
    if status:
        raise RunError(f"git cannot export {commit[:12]}: {text.strip()}")
    with tarfile.open(archive) as files:
        setattr(files, "extraction_filter", getattr(tarfile, "tar_filter", None))
        files.extractall(target)
    archive.unlink()


def build(recipe: Recipe, tree: Path, config: Path | None, folder: Path) -> Path:
    """Build in `folder`, which is ours alone, and return the image. A repeat is incremental."""
    stamp, source, out = folder / "made-from", folder / "source", folder.absolute() / "build"
    origin = os.fsencode(recipe.commit or tree.resolve())
    # An exported file has its commit's date, so make cannot tell that it changed.
    if not stamp.is_file() or stamp.read_bytes() != origin:
        shutil.rmtree(folder, ignore_errors=True)
        out.mkdir(parents=True)
        if recipe.commit:
            _export(tree, recipe.commit, source)
        stamp.write_bytes(origin)
    goals = []
    if config and config.exists():
        shutil.copyfile(config, out / ".config")
    else:
        goals.append("defconfig")
    if recipe.fragment:
        goals.append(str(recipe.fragment))
    return make(source if recipe.commit else tree, out, goals, recipe.label, folder / "build.log",
                recipe.commit)


def make(tree: Path, out: Path, goals: Sequence[str], label: str, log: Path,
         commit: str | None = None) -> Path:
    """Make the goals, then the image, and return that. What make prints goes to `log`."""
    env = {name: value for name, value in os.environ.items() if name not in _MAKE_VARIABLES}
    if commit:
        env["BUILD_REVISION"] = commit[:12]
    status, text = call(["make", "-C", tree, f"O={out.absolute()}", *goals, "all"], _BUILD_SECONDS,
                        env)
    log.write_text(text)
    if status:
        lines = text.splitlines() or ["make failed"]
        cause = next((line for word in ("error", "***") for line in lines if word in line),
                     lines[-1])
        raise RunError(f"{label} does not build: {cause[:300]}; the rest is in {log}")
    return out / "vmImage"
