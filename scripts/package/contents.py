"""What an installed legoprof consists of. Runs at the top of the source."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import man_pages
from legoprof import layout
from release import Release

HOME = "lib/legoprof"
DOCS = "share/doc/legoprof"
RDMA_TOOLS = ("lego-memd", "lego-rpcbench")


@dataclass(frozen=True)
class File:
    data: bytes
    mode: int = 0o644


@dataclass(frozen=True)
class Link:
    target: str


Contents = dict[str, File | Link]  # by the path below PREFIX


def _sources(folder: str) -> Iterator[Path]:
    """Without what Python and editors leave there."""
    return (path for path in Path(folder).rglob("*") if path.is_file()
            and not re.search(r"/[.#]|/__pycache__/|(~|\.orig|\.rej)$", str(path)))


def gather(out: Path, release: Release) -> Contents:
    """No file names PREFIX, so the tree can be moved."""
    samples = [source for source in sorted(Path("usr").glob("*.c"))
               if (out / "usr" / source.stem).is_file()]
    packages = ["tools/legoprof", *(f"tests/{name}" for name in layout.TEST_PACKAGES)]
    copies = {str(path): (path, 0o644) for folder in packages for path in _sources(folder)}
    copies["scripts/legoprof"] = Path("scripts/legoprof"), 0o755
    copies["vmImage"] = out / "vmImage", 0o644
    for name in (layout.TRACE_TOOL, layout.REPLAY_TOOL, layout.EXACT_PLUGIN, *RDMA_TOOLS,
                 *(f"usr/{sample.stem}" for sample in samples)):
        copies[name] = out / name, 0o755

    contents: Contents = {f"{HOME}/{name}": File(path.read_bytes(), mode)
                          for name, (path, mode) in copies.items()}
    contents["bin/legoprof"] = Link(f"../{HOME}/scripts/legoprof")
    for name in RDMA_TOOLS:
        contents[f"bin/{name}"] = Link(f"../{HOME}/{name}")
    for path in (Path("README.md"), *_sources("Documentation")):
        contents[f"{DOCS}/{path}"] = File(path.read_bytes())

    pages = man_pages.write([out / name for name in RDMA_TOOLS], samples, release)
    completion = Path(__file__).with_name("completion")
    texts = {
        f"{HOME}/{layout.REVISION_FILE}": f"{release.revision}\n",
        "share/zsh/site-functions/_legoprof": completion.with_suffix(".zsh").read_text(),
        "share/bash-completion/completions/legoprof": completion.with_suffix(".bash").read_text(),
        **{f"share/man/man{name[-1]}/{name}": text for name, text in pages.items()}}
    contents |= {name: File(text.encode()) for name, text in texts.items()}
    for name in RDMA_TOOLS:  # bash loads a completion by the command's name
        contents[f"share/bash-completion/completions/{name}"] = Link("legoprof")
    return contents
