#!/usr/bin/python3 -S
"""Stands in for QEMU and the kernel, to stage endings that a real cluster cannot give on demand.

A node acts out the kernel word NAME=ACT, such as `--append memory1=panic`; the default is `good`.
Its first log line is its whole command line, as JSON.
"""

import json
import os
import shlex
import signal
import socket
import struct
import sys
from pathlib import Path


def image(config="COMP_PROCESSOR=y COMP_MEMORY=y NR_CPUS=64", note_type=18):
    """The least that the launcher takes for a kernel."""
    note = struct.pack("<III4sI", 4, 4, note_type, b"Xen\0", 0)
    text = "".join(f"CONFIG_{setting}\n" for setting in config.split()).encode() + b"\0"
    header = struct.pack("<6s10xHHI8xQ14xHH6x", b"\x7fELF\x02\x01", 2, 62, 1, 64, 56, 2)
    return (header + struct.pack("<I4xQ16xQ16x", 4, 176, len(note))
            + struct.pack("<I4xQ16xQ16x", 1, 176 + len(note), len(text)) + note + text)


ENVIRONMENT = {"LEGOPROF_QEMU": str(Path(__file__).resolve())}


def option(name):
    return sys.argv[sys.argv.index(name) + 1]


def chardev(name):
    spec = next(word for word in sys.argv if word.startswith(f"socket,id={name},"))
    return socket.socket(fileno=int(spec.partition("fd=")[2]))


def printk(text):
    os.write(1, f"[    0.000001] {text}\n".encode())


def power_off(status):
    printk(f"Power off: status {status}")
    sys.exit(3 if status else 0)


def answer_probe(accel):
    """FAKE_PROBE_tcg and FAKE_PROBE_kvm hold the loop's time, `never` or `broken`."""
    answer = os.environ[f"FAKE_PROBE_{accel}"]
    if answer == "never":
        signal.pause()
    if answer != "broken":
        printk(f"accel probe: {answer} ns")
    sys.exit(0)


def serve_in_reverse(control):
    """Take two requests, then answer both with their lines interleaved, the later one first."""
    stream = control.makefile()
    requests = [stream.readline().rstrip("\n").split(" ", 1) for _ in range(2)][::-1]
    for pattern in ("{0} > one {1}\n", "{0} > \n", "{0} > two {1}\n", "{0} = 0\n"):
        for request in requests:
            control.sendall(pattern.format(*request).encode())


def obey_monitor():
    """Hang until the launcher cuts the run short."""
    for line in chardev("monitor").makefile():
        if "command-line" in line:
            printk(f"Cut short: request {json.loads(line)['arguments']['command-line'][-3:]}")
            power_off(1)


def main():
    if "--version" in sys.argv:
        print("QEMU emulator version", os.environ.get("FAKE_VERSION", "7.2.0"))
        return
    words = dict(word.split("=", 1) for word in shlex.split(option("-append")))
    if "probe" in words:
        answer_probe(words["accel"])
    act = words.get(option("-name").removeprefix("legoprof-"), "good")
    if act == "silent":
        signal.pause()
    if act == "refuse":
        sys.exit("qemu-system-x86_64: cannot set up guest memory")
    printk(json.dumps(sys.argv))
    control = chardev("control")
    if act not in ("panic", "fail"):
        control.sendall(b"ready\n")
    printk("up")

    if act == "panic":
        printk("Kernel panic: out of cheese")
        printk("Power off: status 2")
        sys.exit(5)
    if act == "fail":
        for line in ("error: first", "dmesg: begin, 1 lines, 0 overwritten", "error: first",
                     "dmesg: end", "error: second"):
            printk(line)
        power_off(1)
    if act == "reset":
        os.write(1, b"half a li")
        sys.exit(0)
    if act == "flood":
        for number in range(20000):
            printk(f"line {number}")
        printk("flooded")
    if act == "reverse":
        serve_in_reverse(control)
    if act in ("hang", "reverse"):
        obey_monitor()
    if act == "deaf":
        signal.pause()
    power_off(0)


if __name__ == "__main__":
    main()
