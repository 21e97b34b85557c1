"""ACPI tables for QEMU's `pc` machine, written from the specification, with faults to order."""

import struct

PM_CONTROL_PORT, PM_TIMER_PORT = 0x604, 0x608
IOAPIC_ADDRESS = 0xfec00000


def cpu(apic_id, enabled=True):
    return struct.pack("<BBBBI", 0, 8, apic_id, apic_id, enabled)


def x2apic_cpu(apic_id, enabled=True):
    return struct.pack("<BBHIII", 9, 16, 0, apic_id, enabled, apic_id)


def ioapic(first_line=0):
    return struct.pack("<BBBBII", 1, 12, 0, 0, IOAPIC_ADDRESS, first_line)


def override(irq, line):
    return struct.pack("<BBBBIH", 2, 10, 0, irq, line, 0)


def _sealed(data, checksum_at):
    return data[:checksum_at] + bytes([-sum(data) % 256]) + data[checksum_at + 1:]


def _table(signature, body):
    return _sealed(struct.pack("<4sIB27x", signature, 36 + len(body), 3) + body, 9)


def _ports(port, bits):
    return struct.pack("<BBBBQ", 1, bits, 0, 0, port)


def tables(base, madt_entries, hpet_address):
    """The bytes to put at `base`, root pointer first. Only the 64-bit fields are filled in."""
    blob = bytearray(64)

    def place(table):
        blob.extend(table)
        return base + len(blob) - len(table)

    fadt = bytearray(244)
    dsdt = place(_table(b"DSDT", b"\x08\\_S5_\x12\x06\x04\0\0\0\0"))
    fadt[140:148] = struct.pack("<Q", dsdt)
    fadt[172:184] = _ports(PM_CONTROL_PORT, 16)
    fadt[208:220] = _ports(PM_TIMER_PORT, 32)
    listed = [place(_table(b"FACP", bytes(fadt[36:]))),
              place(_table(b"APIC", struct.pack("<II", 0xfee00000, 1) + b"".join(madt_entries))),
              place(_table(b"HPET", struct.pack("<I4xQ4x", 0, hpet_address)))]
    xsdt = place(_table(b"XSDT", struct.pack("<3Q", *listed)))
    first = _sealed(struct.pack("<8s7xBI", b"RSD PTR ", 2, 0), 8)
    blob[:36] = _sealed(first + struct.pack("<IQ4x", 36, xsdt), 32)
    return bytes(blob)
