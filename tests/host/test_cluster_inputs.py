"""The launcher's pure parts: options, images, the initrd, console bytes and host facts."""

import math
import random
import struct

import fake_qemu
import pytest

from legoprof import cli
from legoprof.cluster import accel, host, image
from legoprof.guest import initrd
from legoprof.cluster.console import WIPE, Console
from legoprof.cluster.options import MIB, RunOptions, parse_size
from legoprof.cluster.plan import make_plan
from legoprof.cluster.transports.shm import region_size
from legoprof.commands.ctl import command_line
from legoprof.errors import RunError, UsageError
from legoprof.machine import costs


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """A current folder with some images and files in it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LEGOPROF_QEMU", fake_qemu.ENVIRONMENT["LEGOPROF_QEMU"])
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    for name, data in {
        "build/vmImage": fake_qemu.image(), "cut": fake_qemu.image()[:-20], "text": b"hello",
        "no-note": fake_qemu.image(note_type=1), "foreign": fake_qemu.image("X=y"),
        "two-cpus": fake_qemu.image("COMP_PROCESSOR=y COMP_MEMORY=y NR_CPUS=2"),
        "processor-only": fake_qemu.image("COMP_PROCESSOR=y COMP_MEMORY=n"),
        "memory-only": fake_qemu.image("COMP_PROCESSOR=n COMP_MEMORY=y"),
        "build/text": b"other", "prof": b"",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    with open(tmp_path / "huge", "wb") as sparse:
        sparse.truncate(initrd.MAX_TOTAL_BYTES + 1)
    return tmp_path


@pytest.mark.parametrize("arguments, cause", [
    (["--cpus", "0"], "give 1 to 64"),
    (["--cpus", "many"], "--cpus"),
    (["--memory-nodes", "9"], "give 0 to 8"),
    (["--memory", "512"], "such as 512M"),
    (["--memory", "lots"], "not a size"),
    (["--transport", "pigeon"], "loopback"),
    (["--timeout", "nan"], "give seconds"),
    (["--cpu", "2"], "unrecognized"),
    (["--append", "a='b"], "no closing quotation"),
    (["--append", "a=" + "b" * 5000], "limit"),
    (["--deterministic", "--accel", "kvm"], "drop --accel kvm"),
    (["--deterministic", "--transport", "shm"], "drop --transport shm"),
    (["--deterministic", "--interactive"], "use -c"),
    (["--memory-nodes", "0", "--transport", "shm"], "nothing to connect"),
    (["-c", "help\npoweroff"], "one command at a time"),
    (["-c", "x" * 4096], "the limit is 4095"),
    (["--file", "absent"], "No such file"),
    (["--file", "build"], "not a regular file"),
    (["--file", "huge"], "limit of 1024 MiB"),
    (["--file", "prof"], "rename"),
    (["--file", "text", "--file", "build/text"], "would both be /text"),
    (["--kernel", "absent"], "No such file"),
    (["--kernel", "text"], "not an x86-64 ELF"),
    (["--kernel", "cut"], "cut short"),
    (["--kernel", "no-note"], "not a bootable kernel"),
    (["--kernel", "foreign"], "not a legoprof kernel"),
    (["--kernel", "two-cpus", "--cpus", "3"], "CONFIG_NR_CPUS=2"),
    (["--kernel", "processor-only", "--memory-nodes", "1"], "without CONFIG_COMP_MEMORY"),
    (["--out", ""], "empty"),
    (["--out", "text", "--accel", "tcg"], "not a folder"),
])
def test_bad_input_is_one_line_and_makes_no_folder(workplace, capfd, arguments, cause):
    assert cli.main(["run", *arguments]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("legoprof: error: ") and cause in line
    assert not (workplace / "runs").exists()


def test_missing_qemu_names_its_package(workplace, capfd, monkeypatch):
    monkeypatch.delenv("LEGOPROF_QEMU")
    monkeypatch.setenv("PATH", str(workplace))
    assert cli.main(["run"]) == 1
    assert "install the package qemu-system-x86" in capfd.readouterr().err


def test_misspelt_subcommand_gets_a_suggestion(capfd):
    assert cli.main(["rnu"]) == 2
    assert "did you mean `run`" in capfd.readouterr().err


@pytest.mark.parametrize("kernel, options, transport, machines", [
    ("build/vmImage", {}, "shm", [(0, "processor", 4), (1, "memory", 2)]),
    ("build/vmImage", {"cpus": 1, "memory_nodes": 2}, "shm",
     [(0, "processor", 1), (1, "memory", 1), (2, "memory", 1)]),
    ("build/vmImage", {"memory_nodes": 0}, "none", [(0, "processor", 4)]),
    ("build/vmImage", {"deterministic": True}, "loopback", [(0, "both", 4)]),
    ("two-cpus", {}, "shm", [(0, "processor", 2), (1, "memory", 2)]),
    ("processor-only", {}, "none", [(0, "processor", 4)]),
    ("memory-only", {"cpus": 3}, "none", [(1, "memory", 3)]),
])
def test_defaults_suit_the_image(workplace, kernel, options, transport, machines):
    plan = make_plan(RunOptions(**options), image.load(workplace / kernel))
    assert plan.transport == transport
    assert [(each.node, each.role, each.cpus) for each in plan.machines] == machines


def test_damaged_images_are_refused_or_read_but_never_crash(tmp_path):
    generator, refused = random.Random(1), 0
    for _ in range(500):
        data = bytearray(fake_qemu.image())
        for _ in range(3):
            data[generator.randrange(len(data))] = generator.randrange(256)
        (tmp_path / "image").write_bytes(data)
        try:
            make_plan(RunOptions(), image.load(tmp_path / "image"))
        except UsageError:
            refused += 1
    assert 0 < refused < 500


def unpack(archive):
    members, position = {}, 0
    while True:
        magic, *fields = struct.unpack_from("6s" + "8s" * 13, archive, position)
        assert magic == b"070701"
        size, name_end = int(fields[6], 16), position + 110 + int(fields[11], 16)
        name, start = archive[position + 110:name_end - 1].decode(), (name_end + 3) & ~3
        if name == "TRAILER!!!":
            assert start == len(archive)
            return members
        members[name] = archive[start:start + size]
        position = (start + size + 3) & ~3


def test_initrd_holds_files_and_commands_at_every_alignment(tmp_path):
    files = {"é ," + "n" * name + f"-{size}": bytes(range(size))
             for name in range(4) for size in range(5)}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    paths = [tmp_path / name for name in files]
    archive = initrd.build([*paths, paths[0]], ["echo 'a  b' > /x\r\n", "help"])
    assert unpack(archive) == {".rc": b"echo 'a  b' > /x\nhelp\n", **files}


def test_console_gives_the_same_lines_however_the_bytes_are_split():
    stream = (b"[ 1.0] first\r\n" + WIPE + b"lego> he" + WIPE + b"[ 2.0] error: no\r\n"
              + WIPE + b"lego> hel\033[1D" + WIPE + b"[ 3.0] \xff\n\nlego> x")
    generator = random.Random(2)
    for _ in range(200):
        cuts = [0, *sorted(generator.sample(range(len(stream)), 12)), len(stream)]
        console = Console()
        lines = [line for a, b in zip(cuts, cuts[1:]) for line in console.feed(stream[a:b])]
        assert lines == [b"[ 1.0] first", b"[ 2.0] error: no", b"[ 3.0] \xff", b""]
        assert (console.prompt, console.first_error) == (b"lego> x", "no")
        assert console.finish() == []


@pytest.mark.parametrize("membership, files, cores", [
    ("0::/a/b\n", {"a/b/cpu.max": "max 100000", "a/cpu.max": "150000 100000"}, 1.5),
    ("0::/\n", {"cpu.max": "max 100000"}, math.inf),
    ("3:cpu,cpuacct:/not/mounted\n", {"cpu,cpuacct/cpu.cfs_quota_us": "300000\n",
                                      "cpu,cpuacct/cpu.cfs_period_us": "100000\n"}, 3),
    ("3:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
])
def test_cgroup_quota(tmp_path, membership, files, cores):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert host.cgroup_quota(membership, tmp_path) == cores


@pytest.mark.parametrize("tcg, kvm, winner, remembered", [
    ("900", "100", "kvm", True), ("900", "900000", "tcg", True), ("900", "never", "tcg", True),
    ("900", "broken", "tcg", True), ("broken", "100", "tcg", False),
])
def test_auto_takes_the_faster_accelerator(tmp_path, monkeypatch, tcg, kvm, winner, remembered):
    monkeypatch.setattr(accel, "kvm_problem", lambda: None)
    if kvm == "100":  # on a loaded host, even the stand-in could miss the real deadline
        monkeypatch.setattr(accel, "_KVM_SLACK_SECONDS", 60)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("FAKE_PROBE_tcg", tcg)
    monkeypatch.setenv("FAKE_PROBE_kvm", kvm)
    probes = []
    with open(__file__) as kernel:
        for _ in range(2):
            assert accel.choose("auto", fake_qemu.ENVIRONMENT["LEGOPROF_QEMU"], kernel.fileno(),
                                probes.append) == winner
    assert len(probes) == (1 if remembered else 2)


def test_without_kvm_auto_is_tcg_and_kvm_is_an_error(monkeypatch):
    monkeypatch.setattr(accel, "kvm_problem", lambda: "/dev/kvm: Permission denied")
    assert accel.choose("auto", "unused", -1, pytest.fail) == "tcg"
    with pytest.raises(RunError, match="Permission denied.*--accel tcg"):
        accel.choose("kvm", "unused", -1, pytest.fail)


def test_a_simulated_program_has_longer_by_default():
    simulated = {"machine": costs.load("legoos"), "program": ["scan"]}
    assert [RunOptions(**each).time_limit for each in (
        {"program": ["scan"]}, simulated, {**simulated, "timeout": 5})] == [300, 3600, 5]


def test_sizes():
    assert [parse_size("-", text) for text in ("7", "64k", "8M", "1GiB")] == [
        7, 64 << 10, 8 << 20, 1 << 30]
    assert [region_size(nodes, 12 * MIB) // MIB for nodes in (1, 2, 3, 8)] == [32, 32, 64, 64]


def test_ctl_keeps_each_argument_one_word():
    assert command_line(["echo start > /prof/kpctl"]) == "echo start > /prof/kpctl"
    assert command_line(["echo", "a  b", ">", "/f"]) == "echo 'a  b' > /f"
