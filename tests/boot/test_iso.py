"""`make iso`: GRUB's image under BIOS and UEFI, as a disc and as a disk."""

import os
import re
import shutil
import subprocess

import harness
import pytest
from known_answers import commands, kpctl
from pc import UEFI, Pc

from legoprof.logs import read_run

MIB = 1 << 20
AWKWARD = r"""echo "it's" 'a\b "$HOME";' {é}"""
WORK = ("--append", "rpc.runs=20 tlb.runs=3 pcache.size=1M", *commands(
    AWKWARD, kpctl("optimer all on"), kpctl("opstart"), kpctl("lockstat on"), "load mixed 100"),
    "--", "scan", "2M", "2")


def legoprof(*arguments, status=0, **options):
    result = subprocess.run([harness.LEGOPROF, *map(str, arguments)], capture_output=True,
                            text=True, timeout=harness.RUN_SECONDS, **options)
    assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
    return result


@pytest.fixture(scope="module")
def iso(default_image, shared_folder):
    def make(*arguments):
        def produce(folder):
            legoprof("iso", "--kernel", default_image, "-o", folder / "a.iso", *arguments)
            return folder / "a.iso"
        return harness.once(shared_folder, ("iso", arguments), produce)
    return make


def disc(path):
    return ("-cdrom", path)


def disk(path):
    return ("-drive", f"format=raw,snapshot=on,file={path}")


def stick(path):
    return ("-device", "qemu-xhci", "-device", "usb-storage,drive=stick",
            "-drive", f"if=none,id=stick,format=raw,readonly=on,file={path}")


def measured(log):
    """The tables that `legoprof report` finds."""
    rows = legoprof("report", log, "--format", "csv").stdout.splitlines()
    return {row.split(",")[1] for row in rows[1:]}


@pytest.mark.parametrize("firmware, board, medium", [
    ("BIOS", "pc", disc), ("BIOS", "q35", stick), ("UEFI", "pc", stick), ("UEFI", "q35", disc)])
def test_it_boots_and_prints_the_launchers_reports(iso, boot, tmp_path, firmware, board, medium):
    with Pc(tmp_path, "-machine", f"{board},max-ram-below-4g=128M", "-m", "192M", "-smp", 2,
            *(UEFI if firmware == "UEFI" else ()), *medium(iso("--wait", 0, *WORK))) as machine:
        machine.powers_off()
    assert f"x86: Started by Multiboot2 under {firmware}" in machine.messages
    assert re.search(r"x86: 1\d\d MiB of RAM, 64 MiB of it above 4 GiB\r\n", machine.text)
    assert "it's a\\b \"$HOME\"; {é}" in machine.messages
    assert "stdout: pass 2: 512 pages" in machine.text
    assert "\x1b[" in machine.text and not read_run(str(machine.path)).problems
    assert (machine.node.header["node"], machine.node.header["cpus"]) == ("0 processor+memory", "2")
    launched = boot("--transport", "loopback", "--cpus", 2, *WORK)
    assert set(machine.node.whole_tables) == set(read_run(launched.out).node().tables)
    assert measured(machine.path) >= {"tlb_pages", "rpc", "points", "heatmap", "stacks", "pcache"}
    assert "load_thread" in legoprof("export", machine.path, "--format", "folded", "-o", "-").stdout


def test_the_menu_leads_to_a_console_with_the_samples_on_the_second_port(iso, tmp_path):
    image = iso("--wait", 3600, "--serial", "com2", "--baud", 9600)
    trace = tmp_path / "uart.trace"
    with Pc(tmp_path, "-machine", "q35", *disk(image), "-trace", "serial_update_parameters",
            "-D", trace, serial=("null", "stdio")) as machine:
        machine.wait_for("5  run /hashtable").type("2")
        machine.wait_for("Type `help`").type("ls\rpoweroff\r").powers_off()
    listing = "\n".join(machine.messages)
    assert all(re.search(rf"^ */?{name}\b", listing, re.M)
               for name in ("scan", "random", "hashtable"))
    assert "baudrate=9600 parity='N' data=8 stop=1" in trace.read_text().splitlines()[-1]


def test_holes_in_the_memory_map_are_never_touched(iso, tmp_path):
    """GRUB's prompt cuts the holes. One takes the first pages, where CPUs would start."""
    ram, pattern = tmp_path / "ram", b"hole" * MIB
    holes = (24 * MIB, 28 * MIB), (40 * MIB + 4096, 41 * MIB - 8192), (50 * MIB, 50 * MIB + 4096)
    with open(ram, "wb") as file:
        file.truncate(64 * MIB)
        for start, end in holes:
            os.pwrite(file.fileno(), pattern[:end - start], start)
    lines = [*(f"cutmem {start} {end}" for start, end in ((0, 0x10000), *holes)),
             "multiboot2 /boot/vmImage bench=0 loglevel=8 'cmd=run /scan 64M 1'",
             "module2 /boot/initrd", "boot"]
    with Pc(tmp_path, "-machine", "pc,memory-backend=ram", "-m", "64M", "-smp", 2,
            "-object", f"memory-backend-file,id=ram,size=64M,share=on,mem-path={ram}",
            *disc(iso("--wait", 3600))) as machine:
        machine.wait_for("5  run /hashtable").type("c")
        for number, line in enumerate(lines, start=1):
            machine.wait_for("grub> ", number).type(line + "\r")
        machine.powers_off(1)
    # The program has filled every page that there is.
    assert re.search(r"error: .*memory node 1 .*(full|out of memory)", machine.text)
    assert "x86: RAM at 0x10000-" in machine.text and machine.node.header["cpus"] == "2"
    after = ram.read_bytes()
    for start, end in holes:
        assert after[start:end] == pattern[:end - start]
    # Over three quarters were used: the kernel has its reserve, and tables that stay empty.
    assert sum(any(after[at:at + MIB // 2]) for at in range(0, 64 * MIB, MIB // 2)) > 96


def test_make_iso_gives_the_same_bytes_anywhere(iso, default_image, tmp_path):
    out = tmp_path / "with a space"
    shutil.copytree(default_image.parent, out, symlinks=True)
    mask = os.umask(0o077)
    try:
        harness.make(out, "iso", "ARGS=--wait 3600")
    finally:
        os.umask(mask)
    assert (out / "legoprof.iso").read_bytes() == iso("--wait", 3600).read_bytes()
    harness.make(out, "clean")
    assert not (out / "legoprof.iso").exists()


@pytest.mark.parametrize("arguments, cause", [
    (["-c", "echo " + "'" * 1000], "the limit is 2047"),
    (["-c", "one\ntwo"], "line break"),
    (["--append", "a='b"], "quote as in sh"),
    (["--serial", "ttyS0"], "com1 to com4"),
    (["--wait", "-1"], "give 0 to 3600"),
    (["--", "/bin/sh"], "dynamically linked"),
    (["--file", "old.iso"], "goes into the image"),
    (["-o", os.devnull], "not a regular file"),
    (["-o", "missing/a.iso"], "there is no folder"),
])
def test_bad_input_is_refused_and_the_old_image_stays(default_image, tmp_path, arguments, cause):
    (tmp_path / "old.iso").write_text("old")
    result = legoprof("iso", "--kernel", default_image, "-o", "old.iso", *arguments, status=2,
                      cwd=tmp_path)
    assert cause in result.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.iso", "old")]


def test_grubs_errors_are_not_taken_for_those_of_the_boot_before(boot, tmp_path):
    grub = "error: no suitable video mode found.\r\n"
    kernel = boot("--transport", "loopback", "--cpus", 2, *WORK).log
    (tmp_path / "serial.log").write_text(grub + kernel + grub)
    assert read_run(str(tmp_path / "serial.log")).node().errors == []


def test_missing_tools_are_named(default_image, tmp_path):
    for name in "dirname", "readlink", "grub-mkimage":
        (tmp_path / name).symlink_to(shutil.which(name))
    result = legoprof("iso", "--kernel", default_image, status=1, cwd=tmp_path,
                      env={**os.environ, "PATH": str(tmp_path)})
    assert "mtools and xorriso, or run `scripts/bootstrap " in result.stderr
