"""Seeded damage to what the launcher reads for a guest, and from one: an answer, or an error."""

import io
import random
import stat
import struct
from contextlib import suppress
from pathlib import Path

import pytest

from legoprof.errors import RunError
from legoprof.guest import elf, needs, saved_files

PARTS = ["a", "b", "..", ".", "", "/", "../outside", "\0", "x" * 300]


def test_saved_files_never_leave_their_folder(tmp_path):
    draw = random.Random(1)
    made = 0
    for turn in range(400):
        home = tmp_path / str(turn)
        (home / "outside").mkdir(parents=True)
        stream = io.BytesIO()
        for _ in range(draw.randrange(8)):
            data = "/".join(draw.choices([*PARTS, str(home / "outside")], k=draw.randrange(4)))
            stream.write(struct.pack(
                "<IIQQ", draw.choice([1, 1, 2, 2, 9]),
                draw.choice([stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFIFO]) | 0o4777,
                draw.choice([0, 5, 5, 2**64 - 1]), len(data)) + data.encode())
        stream.write(struct.pack("<IIQQ", 3, 0, 0, 0))
        if (start := saved_files.last_snapshot(stream)) is not None:
            with suppress(RunError):
                saved_files.unpack(stream, start, home / "files")
        assert {path.name for path in home.iterdir()} <= {"files", "outside"}
        assert not any((home / "outside").iterdir())
        for path in (home / "files").rglob("*"):
            made += 1
            assert not path.lstat().st_mode & stat.S_ISUID
            with suppress(RuntimeError):  # a loop of links
                assert path.resolve().is_relative_to(home / "files")
    assert made > 100


def test_a_damaged_elf_file_is_read_or_passed_over():
    draw, whole = random.Random(1), Path("/bin/true").read_bytes()
    found = set()
    for _ in range(400):
        data = bytearray(whole[:draw.choice([len(whole)] * 3 + [draw.randrange(len(whole))])])
        for _ in range(draw.randrange(1, 9)):
            at = draw.choice([draw.randrange(64), draw.randrange(900), -draw.randrange(1, 2000)])
            data[at:at + 1] = draw.choice([b"\0", b"\xff", draw.randbytes(1)])
        found.add((elf.interpreter(bytes(data)) is None, elf.is_dynamic(bytes(data)),
                   elf.section(bytes(data), ".gnu_debuglink") is None))
    assert {(False, True, False), (True, False, True)} <= found


@pytest.mark.parametrize("seed", range(3))
def test_a_command_is_found_whatever_follows_it(seed):
    draw = random.Random(seed)
    for _ in range(500):
        rest = "".join(draw.choices([*"'\"`$()\\#;|&<>{} \n\0a=", "if ", "$(", "<<E\n"], k=30))
        assert ["sort", "-n"] in needs._simple_commands(f"sort -n; :\n{rest}")
