"""What a build leaves, and where: the image's tables, the compilation database, odd paths."""

import json
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

from trees import output_of, toy_tree


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*")}


def test_symbol_table_agrees_with_nm(built):
    rows = [line.split() for line in output_of("nm", "-S", built.image).splitlines()]
    text = next(int(row[0], 16) for row in rows if row[-1] == "_text")
    expected = sorted((int(row[0], 16) - text, int(row[1], 16), row[3])
                      for row in rows if len(row) == 4 and not row[3].startswith("ksym_"))
    assert {"local", "plain", "start_kernel"} <= {name for _, _, name in expected}

    names = built.read("ksym_names").decode()
    table = [(offset, size, names[name:].partition("\0")[0])
             for offset, size, name in struct.iter_unpack("<III", built.read("ksym_table"))]
    assert table == expected
    assert built.read("ksym_count") == struct.pack("<I", len(expected))


def test_symbol_table_has_namesakes_files_and_assembly_with_no_size(toy):
    script = "arch/x86/kernel/vmImage.lds.S"
    toy.write(script, (toy.source / script).read_text().replace("*(.text*) }",
                                                                "*(.text*) } _etext = .;"))
    toy.write("arch/x86/kernel/head.S", ".globl _start\n_start: nop; nop\nnext: ret\n")
    toy.append("init/main.c", "__attribute__((used)) static int local = 2;\n")
    toy.write("mm/Makefile", "obj-y += plain.o\n")
    toy.write("mm/plain.c", "__attribute__((used)) static int local = 3;\n")
    toy.make()
    names = toy.read("ksym_names").decode()
    sizes = {names[name:].partition("\0")[0]: size
             for _, size, name in struct.iter_unpack("<III", toy.read("ksym_table"))}
    assert sizes["_start"] == 2 and "next" in sizes and "_text" not in sizes
    assert {name for name in sizes if name.startswith("local")} == {
        "local@main.c", "local@plain.c", "local@plain.c~2"}


def test_symbol_table_that_moves_symbols_is_refused(toy):
    toy.write("arch/x86/kernel/vmImage.lds.S", "SECTIONS { . = 0xffffffff80100000; _text = .; "
              ".ksyms : { *(.ksyms) } .text : { *(.text*) } }")
    for _ in range(2):
        assert ".ksyms must come last" in toy.make_fails()
    assert not toy.image.exists()


def test_build_config_lists_visible_options(toy):
    toy.write("a.config", 'CONFIG_PROFILING=n\nCONFIG_BANNER="a \\"b\\" # $(c) \\\\"\n')
    toy.make("a.config", "all")
    assert toy.read("build_config") == (b"CONFIG_NR_CPUS=8\nCONFIG_PROFILING=n\nCONFIG_CLOCK=y\n"
                                        b'CONFIG_BANNER="a \\"b\\" # $(c) \\\\"\n\0')


def test_revision_follows_git(built):
    def git(*words):
        return output_of("git", "-c", "user.name=a", "-c", "user.email=a@example.org",
                         "-c", "commit.gpgsign=false", *words, cwd=built.source)

    assert built.read("build_revision") == b"unknown           \0"
    git("init", "-q")
    git("add", "Kconfig")
    git("commit", "-qm", "First")
    revision = git("rev-parse", "HEAD")[:12].encode()
    built.make()
    assert built.read("build_revision") == revision + b"      \0"
    built.append("Kconfig", "\n")
    built.make()
    assert built.read("build_revision") == revision + b"-dirty\0"


def test_odd_paths_give_the_same_image_and_leave_the_source_alone(built, tmp_path):
    odd = toy_tree(tmp_path / "it's a (toy): #1", out=tmp_path / "out put, 100% $HOME")
    before = files_in(odd.source)
    odd.make()
    assert odd.image.read_bytes() == built.image.read_bytes()
    assert odd.config.exists() and files_in(odd.source) == before
    odd.append("include/lego/cpus.h", "\n")
    assert odd.compiled() == {"main"}


def test_compile_commands_work(tmp_path):
    toy = toy_tree(tmp_path / "a toy")
    toy.append("init/Makefile", "CFLAGS_main.o := -DTEXT='\"a b\"'\n")
    toy.append("init/main.c", '_Static_assert(sizeof(TEXT) == 4, "");\n')
    toy.make("compile_commands.json")
    entries = json.loads((toy.source / "compile_commands.json").read_text())
    assert [entry["file"] for entry in entries] == [str(toy.source.resolve() / name) for name in (
        "arch/x86/kernel/head.S", "init/main.c", "kernel/plain.c", "kernel/profile/point.c")]
    subprocess.run(entries[1]["command"] + " -fsyntax-only", shell=True, check=True, timeout=60,
                   cwd=entries[1]["directory"])


def test_clean_and_mrproper(toy):
    before = files_in(toy.source)
    toy.make("all", "clean")
    assert {str(path) for path in files_in(toy.source) - before} == {".config"}
    toy.make("quiet.config", "mrproper")
    assert files_in(toy.source) == before


def test_clean_spares_the_users_files(toy, tmp_path):
    out = tmp_path / "mine"
    (out / "obj").mkdir(parents=True)
    (out / "obj/thesis").touch()
    assert "is not from this build" in toy.make_fails(f"O={out}")
    toy.make(f"O={out}", "mrproper")
    assert (out / "obj/thesis").exists()

    (out / "obj").rename(out / "notes")
    toy.make(f"O={out}", "all", "mrproper")
    assert sorted(map(str, files_in(out))) == ["notes", "notes/thesis"]
    assert "cannot be the source folder" in toy.make_fails("O=.")


def test_two_makes_at_once_take_turns(toy):
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(toy.make, ["all"] * 3))
    assert "".join(outputs).count("init/main.o") == 1


def test_verbose_and_help(toy):
    assert "-mcmodel=kernel" in toy.make("V=1")
    listed = {line.split()[0] for line in toy.make("help").splitlines() if line.startswith("  ")}
    assert {"menuconfig", "NAME.config", "quiet.config", "run", "test", "lint", "O=DIR"} <= listed


def test_missing_compiler_is_named(toy):
    assert "cannot run the compiler 'no-such-cc'" in toy.make_fails("CC=no-such-cc")


def test_goals_that_boot_pass_their_arguments_on(tmp_path):
    toy = toy_tree(tmp_path / "toy", out=tmp_path / "out put")
    toy.write("scripts/legoprof", "#!/bin/sh\nprintf '<%s>' \"$@\"\n")
    assert toy.make("run", "ARGS=-c 'sleep 1'").endswith(
        f"<run><--kernel><{toy.image}><-c><sleep 1><-c><sleep 1000>")
    assert toy.make("run", "APP=./sort -n") == f"<run><--kernel><{toy.image}><--><./sort><-n>"
    assert toy.make("bench") == f"<bench><--kernel><{toy.image}>"
    assert f"<--base=HEAD@{{1 day ago}}><--config={toy.config}>" in toy.make(
        "compare", "BASE=HEAD@{1 day ago}")
    assert "needs BASE=" in toy.make_fails("compare")
