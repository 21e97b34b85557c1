"""Puts files and GRUB into an image that is a disc and a disk at once, for BIOS and UEFI.

grub-mkrescue would do, but it writes the time and random numbers into its image.
"""

import hashlib
import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from legoprof import layout
from legoprof.errors import RunError

_GRUB = Path("/usr/lib/grub")
_PLATFORMS = {"i386-pc": "grub-pc-bin", "x86_64-efi": "grub-efi-amd64-bin"}
_PROGRAMS = {"grub-mkimage": "grub-common", "mformat": "mtools", "mcopy": "mtools",
             "xorriso": "xorriso"}
_MODULES = ("normal configfile search search_fs_file iso9660 part_gpt part_msdos multiboot2 "
            "echo test ls halt reboot minicmd mmap lsmmap lsacpi").split()
_BIOS_LOADER = "boot/grub/bios.img"
_EFI_PARTITION = "boot/grub/efi.img"
_FIXED_TIME = 946684800  # the start of 2000; FAT cannot hold 1970
_TRACK_BYTES = 32 * 512
_TOOL_SECONDS = 300


def check_tools() -> None:
    missing = [(name, package) for name, package in _PROGRAMS.items() if not shutil.which(name)]
    missing += [(f"GRUB for {platform}", package) for platform, package in _PLATFORMS.items()
                if not (_GRUB / platform / "kernel.img").exists()]
    if missing:
        raise RunError(f"{missing[0][0]} is not installed; "
                       + layout.how_to_get(" and ".join(dict.fromkeys(p for _, p in missing)),
                                           "iso"))


def _run(folder: Path, *words: str) -> None:
    environment = {**os.environ, "SOURCE_DATE_EPOCH": str(_FIXED_TIME), "TZ": "UTC", "LC_ALL": "C",
                   "MTOOLSRC": os.devnull}
    try:
        result = subprocess.run(words, cwd=folder, env=environment, stdin=subprocess.DEVNULL,
                                capture_output=True, text=True, errors="replace",
                                timeout=_TOOL_SECONDS)
    except subprocess.TimeoutExpired:
        raise RunError(f"{words[0]} did not finish in {_TOOL_SECONDS} s") from None
    if result.returncode:
        raise RunError(f"{words[0]} failed: {result.stderr.strip()[-400:]}")


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _make_grub(work: Path, target: str, output: str, *modules: str) -> None:
    (work / output).parent.mkdir(parents=True, exist_ok=True)
    _run(work, "grub-mkimage", "--format", target, "--prefix", "/boot/grub", "--config",
         "early.cfg", "--output", output, *modules, *_MODULES)


def _make_efi_partition(work: Path) -> None:
    loader = work / "tree/EFI/BOOT/BOOTX64.EFI"
    _make_grub(work, "x86_64-efi", str(loader.relative_to(work)), "efi_gop")
    for path in (loader, loader.parent, loader.parent.parent):
        os.utime(path, (_FIXED_TIME, _FIXED_TIME))
    tracks = loader.stat().st_size // _TRACK_BYTES + 8
    partition = f"tree/{_EFI_PARTITION}"
    _run(work, "mformat", "-C", "-i", partition, "-N", "1e600000", "-h", "1", "-s", "32",
         "-t", str(tracks), "::")
    _run(work, "mcopy", "-i", partition, "-s", "-m", "tree/EFI", "::")


def build(work: Path, files: Mapping[str, bytes]) -> Path:
    """Make the image in the empty folder `work`. `files` has boot/grub/grub.cfg."""
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()
    # By this name GRUB tells its own medium from any other, another of our images included.
    marker = f"boot/{digest[:16]}.id"
    _write(work / "tree", {**files, marker: b""})
    _write(work, {"early.cfg": f"search.file /{marker} root\n"
                               "set prefix=($root)/boot/grub\n".encode()})
    _make_grub(work, "i386-pc-eltorito", f"tree/{_BIOS_LOADER}", "biosdisk", "serial")
    _make_efi_partition(work)
    stamp = time.strftime("%Y%m%d%H%M%S00", time.gmtime(_FIXED_TIME))
    _run(work, "xorriso", "-no_rc", "-as", "mkisofs", "-quiet", "-r", "-V", "LEGOPROF",
         "--set_all_file_dates", stamp, "--gpt_disk_guid", digest[:32],
         "-b", _BIOS_LOADER, "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table",
         "--grub2-boot-info", "--grub2-mbr", str(_GRUB / "i386-pc/boot_hybrid.img"),
         "--efi-boot", _EFI_PARTITION, "-efi-boot-part", "--efi-boot-image",
         "--protective-msdos-label", "-o", "image.iso", "tree")
    return work / "image.iso"
