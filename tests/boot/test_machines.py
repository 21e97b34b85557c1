"""The kernel on machines that lack what the launcher's have, or have it elsewhere."""

import os
import re
import socket
import subprocess

import made_firmware as firmware
import pytest
from known_answers import assert_share, kpctl
from pc import QEMU, TCG, Pc, virtual_time

from legoprof.guest import initrd

ALONE = "role=processor"  # the quickest boot: no memory manager, and no pcache
IRQOFF = (kpctl("heatmap period 200"), kpctl("startclr"), "load irqoff 300", kpctl("stop"))
GIB = 1 << 30


@pytest.fixture
def pc(default_image, tmp_path):
    def start(*arguments, words="", commands=(), **options):
        line = " ".join(["bench=0", words, *(f'cmd="{command}"' for command in commands)])
        return Pc(tmp_path, "-kernel", default_image, "-append", line, *arguments, **options)
    return start


def assert_clock(machine, reference):
    mhz, source = re.match(r"tsc (\S+) MHz, calibrated against (\S+),",
                           machine.node.header["clock"]).groups()
    assert source == reference and float(mhz) == pytest.approx(1000, rel=0.0005)


def assert_sees_interrupts_off(heatmap):
    assert_share(heatmap.column("nr")["load_irqs_off"], int(heatmap.facts["samples"]), 0.3)
    assert not any("Blind" in note for note in heatmap.notes)


@pytest.mark.parametrize("board, cpus, reference, timers", [
    ("pc,pit=off -global hpet.msi=on", 2, "hpet", None),
    ("q35,hpet=off", 1, "acpi_pm", (0, 1, 0)),
    ("pc -global hpet.msi=on", 4, "hpet", (3, 1, 0)),
    ("pc,hpet=off,pit=off", 2, "acpi_pm", (0, 0, 2)),
], ids=["no PIT", "no HPET", "a small HPET", "neither"])
def test_the_clock_and_the_sampler_use_the_timers_that_there_are(pc, board, cpus, reference,
                                                                 timers):
    with pc("-machine", *board.split(), "-smp", cpus, words=ALONE, commands=IRQOFF,
            accel=virtual_time()) as machine:
        machine.powers_off()
    assert_clock(machine, reference)
    said = re.search(r"NMI timers: (\d) CPUs have the HPET, (\d) share the PIT, (\d)", machine.text)
    assert (said and tuple(map(int, said.groups()))) == timers
    heatmap = machine.node.tables["heatmap"]
    if timers and timers[2]:
        assert "load_irqs_off" not in heatmap.rows
        assert any(note.startswith("Blind where interrupts are off") for note in heatmap.notes)
    else:
        assert_sees_interrupts_off(heatmap)


def test_busy_cpus_take_turns_with_the_pit(pc):
    """A busy host makes them miss most samples, so the load goes on until each has enough."""
    start = (kpctl("optimer all on"), kpctl("optimer period 100"), kpctl("opstart"))
    with pc("-machine", "pc,hpet=off", "-smp", 3, words="interactive=1", commands=start) as machine:
        machine.wait_for("Type `help`")
        for rounds in range(1, 100):
            machine.type("load mixed 200\rcat /prof/optimer\r").wait_for("End of optimer", rounds)
            taken = re.findall(r"\] cpu\d +1 +100 +1 +\d+ +(\d+)", machine.text)[-3:]
            if min(map(int, taken)) >= 30:
                break
        machine.type("poweroff\r").powers_off()
    assert len(taken) == 3 and min(map(int, taken)) >= 30
    assert "Call trace" not in machine.text  # no NMI of the PIT was taken for a stranger's


def test_no_cpu_waits_for_another_to_set_the_pit(pc):
    """In virtual time, one CPU runs for 100 ms on end, and a lock round the PIT would starve."""
    with pc("-smp", 4, words=ALONE, commands=IRQOFF, accel=virtual_time()) as machine:
        machine.powers_off()
    assert "4 share the PIT" in machine.text


def test_cpus_that_outnumber_the_hosts_cores_do_not_share_the_pit(pc):
    with pc("-smp", 4, words=f"{ALONE} host_cores=2", commands=["load split 10"]) as machine:
        machine.powers_off()
    assert "0 share the PIT, 4 have none" in machine.text and "# Blind" in machine.text


def test_a_hardware_reduced_machine_whose_pit_sends_no_nmis(pc):
    """Its tables put the PIT on the wrong line, and power goes off through a memory register."""
    with pc("-machine", "microvm,pit=on", words=ALONE, commands=["load split 10"],
            accel=virtual_time(6)) as machine:
        machine.powers_off()
    assert_clock(machine, "pit")
    assert "x86: NMIs from the PIT do not arrive" in machine.messages
    assert "# Blind where interrupts are off" in machine.text


def test_without_any_timer_the_rate_must_be_given(pc):
    board = ("-machine", "microvm,pit=off,rtc=off")
    with pc(*board, words=ALONE) as machine:
        machine.powers_off(1)
    assert machine.messages[0].endswith("tells the TSC's rate; give it as tsc.khz=N")
    with pc(*board, words=f"{ALONE} tsc.khz=1000000", commands=["sleep 500", "echo woke"],
            accel=virtual_time()) as machine:
        machine.powers_off()
    assert_clock(machine, "tsc.khz")
    slept, woke = map(float, re.findall(r"([\d.]+)\] lego> ", machine.text))
    assert woke - slept == pytest.approx(0.5, abs=0.002)


def test_without_acpi_one_cpu_runs_and_the_console_is_polled(pc):
    with pc("-machine", "pc,acpi=off", "-smp", 2, words=ALONE) as machine:
        machine.wait_for("lego> ").type("poweroff\r").wait_for("It is safe to switch off.")
    assert "x86: The firmware has no ACPI table of CPUs, so only this one runs" in machine.messages
    assert (machine.node.header["cpus"], machine.node.status) == ("1", 0)


def plug_cpu(socket_id, core):
    return ("-device", f"max-x86_64-cpu,socket-id={socket_id},core-id={core},thread-id=0")


def test_apic_ids_with_gaps_and_disabled_entries(pc):
    with pc("-smp", "1,sockets=3,cores=3,maxcpus=9", *plug_cpu(1, 2), *plug_cpu(2, 1),
            words="tlb.runs=3", commands=["bench tlb", "load mixed 50"]) as machine:
        machine.powers_off()
    assert re.search(r"x86: x2?APIC, ids 0 6 9\n", machine.text) and "stay" not in machine.text
    assert list(machine.node.tables["tlb_cpus"].rows) == ["2", "1", "0"]


def test_strange_tables_above_4_gib(pc, tmp_path):
    """The lines of the I/O APIC start at 32 here, so only an override can lead to the PIT."""
    madt = [firmware.cpu(7), firmware.x2apic_cpu(1), firmware.cpu(2, enabled=False),
            firmware.x2apic_cpu(300), firmware.cpu(255), firmware.cpu(1), firmware.x2apic_cpu(0),
            firmware.ioapic(32), firmware.override(0, 34), firmware.override(4, 37)]
    dimm = tmp_path / "dimm"
    dimm.write_bytes(firmware.tables(4 * GIB, madt, hpet_address=0xfed00000).ljust(2 << 20, b"\0"))
    with pc("-machine", "pc,hpet=off", "-cpu", "max,-hypervisor,-x2apic", "-smp", 3,
            "-m", "128M,slots=1,maxmem=1G",
            "-object", f"memory-backend-file,id=tables,size=2M,mem-path={dimm}",
            "-device", f"pc-dimm,memdev=tables,addr={4 * GIB}", accel=virtual_time(),
            words=f"{ALONE} acpi.rsdp={4 * GIB} interactive=1", commands=IRQOFF) as machine:
        # The serial port's override is wrong, so its interrupt never comes.
        machine.wait_for("Type `help`").type("poweroff\r").powers_off()
    assert [line for line in machine.messages if "APIC" in line] == [
        "x86: The CPU with APIC id 7 stays off: it did not start",
        "x86: The CPU with APIC id 300 stays off: it needs x2APIC", "x86: xAPIC, ids 0 1"]
    assert_clock(machine, "acpi_pm")
    assert_sees_interrupts_off(machine.node.tables["heatmap"])
    assert machine.node.header["accelerator"] == "none"
    assert any("The TSC is not invariant" in line for line in machine.messages)


@pytest.fixture(scope="module")
def x2apic_accel():
    version = subprocess.run([QEMU, "--version"], capture_output=True, text=True, timeout=60).stdout
    if int(re.search(r"version (\d+)", version)[1]) >= 9:
        return TCG
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        pytest.skip("x2APIC needs QEMU 9, or KVM")
    return ("-accel", "kvm,kernel-irqchip=split")


def test_x2apic_left_on_by_the_firmware_with_an_id_above_255(pc, x2apic_accel):
    with pc("-machine", "q35", "-device", "intel-iommu,intremap=on,eim=on",
            "-smp", "1,sockets=2,cores=130,maxcpus=260", *plug_cpu(1, 3), accel=x2apic_accel,
            words=f"{ALONE} x2apic=0", commands=["load split 300"]) as machine:
        machine.powers_off()
    assert "x86: x2APIC, ids 0 259" in machine.messages
    assert "# Blind where interrupts are off, from CPU 1 up" in machine.text
    assert "load_sixty" in machine.node.tables["heatmap"].rows


def test_a_program_larger_than_low_memory_keeps_its_data_above_4_gib(default_image, pc, tmp_path):
    """The page records, which reach past 4 GiB, leave under 32 MiB of the low memory."""
    (tmp_path / "initrd").write_bytes(initrd.build([default_image.parent / "usr/scan"], None))
    with pc("-machine", "pc,max-ram-below-4g=64M", "-m", "128M", "-initrd", tmp_path / "initrd",
            words="pcache.size=1M", commands=["run /scan 48M 1"]) as machine:
        machine.powers_off()
    assert "x86: 127 MiB of RAM, 64 MiB of it above 4 GiB" in machine.messages
    assert "stdout: pass 1: 12288 pages" in machine.text  # it checks each page that it reads back


def test_ram_whose_records_do_not_fit_is_left_out_and_named(pc):
    with pc("-machine", "pc,max-ram-below-4g=32M", words=ALONE,
            commands=["cat /sys/resources"]) as machine:
        machine.powers_off()
    assert machine.messages[0].startswith("mm: 96 MiB of RAM from ")
    assert machine.node.tables["resources"].column("n")["pages_total"] < 32 << 8


@pytest.mark.parametrize("commands", [[], ["load mixed 10"]], ids=["console", "commands"])
def test_a_machine_without_a_serial_port_still_ends(pc, commands):
    with pc(commands=commands, serial=()) as machine:
        machine.powers_off(None)


def test_a_serial_port_that_nobody_drains_does_not_hold_the_machine(pc):
    ours, theirs = socket.socketpair()
    theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
    with ours, theirs, pc("-chardev", f"socket,id=stuck,fd={theirs.fileno()}", words=ALONE,
                          commands=["help"], serial=["chardev:stuck"], fds=[theirs.fileno()],
                          accel=virtual_time(10)) as machine:
        machine.powers_off(None)
        received = ours.recv(1 << 16)
    assert received.startswith(b"[") and b"Power off" not in received


def test_a_bad_word_is_reported_on_the_chosen_port_and_power_goes_off(pc):
    with pc(words="serial.port=0x2f8 serial.baud=300", serial=("null", "stdio")) as machine:
        machine.powers_off(1)
    assert machine.messages[0].startswith("error: serial.baud must be one of 115200, ")
