"""Debian's kernel, its RDMA modules and its headers. They are fetched once, and not installed."""

import fcntl
import lzma
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from legoprof.errors import RunError

# In the order of loading. rdma_rxe needs crc32_generic, but does not say so.
MODULES = ("virtio_ring", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio", "virtio_pci",
           "failover", "net_failover", "virtio_net", "crc32_generic", "ib_core", "ib_uverbs",
           "udp_tunnel", "ip6_udp_tunnel", "rdma_rxe")

RAM_DISK = "brd"  # comes along, and is not loaded

_META_PACKAGE = "linux-image-amd64"  # the cloud flavour has no rdma_rxe
_XZ_MAGIC = b"\xfd7zXZ\0"
_SECONDS = 600


@dataclass(frozen=True)
class Linux:
    image: Path
    modules: list[Path]
    headers: Path  # the folder to build a module against


def _run(command: list[str], folder: Path) -> str:
    try:
        result = subprocess.run(command, cwd=folder, text=True, capture_output=True,
                                stdin=subprocess.DEVNULL, timeout=_SECONDS,
                                env={**os.environ, "LC_ALL": "C"})
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunError(f"the Linux guest needs Debian's {command[0]}: {error}") from None
    if result.returncode:
        reason = (result.stderr.strip().splitlines() or ["no reason given"])[-1]
        raise RunError(f"cannot get Debian's kernel: `{' '.join(command[:3])}` failed: {reason}; "
                       "run `apt-get update` and try again")
    return result.stdout


def _uncompressed(vmlinuz: bytes) -> bytes:
    """QEMU boots the ELF inside, which spares the guest seconds of unpacking."""
    try:
        return lzma.LZMADecompressor().decompress(vmlinuz[vmlinuz.index(_XZ_MAGIC):])
    except (ValueError, lzma.LZMAError):
        return vmlinuz


def _fetch_headers(image_package: str, work: Path, kept: Path) -> None:
    package = image_package.replace("image", "headers")
    needed = re.findall(r"Depends: (linux-(?:headers|kbuild)-\S+)",
                        _run(["apt-cache", "depends", package], work))
    (debs := work / "headers").mkdir()
    _run(["apt-get", "download", package, *needed], debs)
    for deb in debs.iterdir():
        _run(["dpkg-deb", "--extract", str(deb), str(kept)], work)
    (kept / "build").symlink_to(f"usr/src/{package}")
    makefile = kept / "build/Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", "../"))


def _fetch(work: Path) -> Path:
    """Returns a folder in `work` that holds the image, the modules and the headers."""
    found = re.search(r"Depends: (linux-image-\S+)",
                      _run(["apt-cache", "depends", _META_PACKAGE], work))
    if not found:
        raise RunError(f"apt knows no {_META_PACKAGE}; the Linux guest needs Debian's packages")
    _run(["apt-get", "download", found[1]], work)
    _run(["dpkg-deb", "--extract", str(next(work.glob("*.deb"))), "tree"], work)
    (kept := work / "kept").mkdir()
    vmlinuz = next(work.glob("tree/boot/vmlinuz*"))
    (kept / "vmlinux").write_bytes(_uncompressed(vmlinuz.read_bytes()))
    for path in work.glob("tree/**/*.ko*"):
        if (name := path.name.partition(".")[0]) in (*MODULES, RAM_DISK):  # some are built in
            with (lzma.open(path) if path.suffix == ".xz" else open(path, "rb")) as module:
                (kept / f"{name}.ko").write_bytes(module.read())
    if not (kept / "rdma_rxe.ko").exists():
        raise RunError(f"{found[1]} has no rdma_rxe module; use Debian 12's packages")
    _fetch_headers(found[1], work, kept)
    return kept


def get() -> Linux:
    """From $XDG_CACHE_HOME/legoprof/linux. Remove that folder to get a newer kernel."""
    home = Path(os.environ.get("XDG_CACHE_HOME", ""))
    cache = (home if home.is_absolute() else Path.home() / ".cache") / "legoprof"
    folder = cache / "linux"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with open(cache / "linux.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not all((folder / name).exists() for name in ("build", f"{RAM_DISK}.ko")):
                shutil.rmtree(folder, ignore_errors=True)
                with tempfile.TemporaryDirectory(dir=cache) as work:
                    _fetch(Path(work)).rename(folder)
    except OSError as error:
        raise RunError(f"cannot keep Debian's kernel in {folder}: {error.strerror}; "
                       "point XDG_CACHE_HOME at a folder with 600 MB free") from None
    modules = (folder / f"{name}.ko" for name in MODULES)
    return Linux(folder / "vmlinux", [path for path in modules if path.exists()],
                 folder / "build")
