"""Each kind of change rebuilds all that it must, and nothing else."""

EVERYTHING = {"head", "main", "plain", "point"}


def test_first_build_applies_defconfig_and_the_second_does_nothing(toy):
    assert "applying defconfig" in toy.make()
    assert toy.settings()["PROFILING_POINTS"] == "y"
    assert toy.make() == ""


def test_source_and_header(built):
    built.append("kernel/plain.c", "int added;\n")
    assert built.compiled() == {"plain"}
    assert "added" in built.symbols()
    built.append("include/lego/cpus.h", "int from_header;\n")
    assert built.compiled() == {"main"}
    assert "from_header" in built.symbols()


def test_option_rebuilds_only_what_mentions_it(built):
    built.write("four.config", "CONFIG_NR_CPUS=4\n")
    assert built.compiled("four.config", "all") == {"main"}
    assert b"CONFIG_NR_CPUS=4\n" in built.read("build_config")


def test_option_that_enters_and_leaves_kconfig(toy):
    kconfig = (toy.source / "Kconfig").read_text()
    toy.append("kernel/plain.c", "#ifdef CONFIG_NEW\nint new_code;\n#endif\n")
    toy.make()

    toy.append("Kconfig", 'config NEW\n\tbool "New"\n\tdefault y\n')
    assert toy.compiled() == {"plain"}
    assert "new_code" in toy.symbols()

    toy.write("Kconfig", kconfig)
    assert "ignored: CONFIG_NEW is not an option" in toy.make()
    assert "new_code" not in toy.symbols()


def test_object_leaves_the_image_with_its_option_or_its_line(built):
    assert {"profile_point", "plain"} <= built.symbols()
    assert built.compiled("quiet.config", "all") == set()
    assert "profile_point" not in built.symbols()
    built.write("kernel/Makefile", "")
    built.make()
    assert "plain" not in built.symbols()


def test_flags(built):
    flags = "KCFLAGS=-DTEXT='\"a # b, $$c\"'"
    assert built.compiled(flags) == EVERYTHING
    assert built.compiled(flags) == set()
    assert built.compiled() == EVERYTHING


def test_flags_of_a_folder_and_of_a_file_stay_there(built):
    built.append("kernel/Makefile", "ccflags-y += -Dplain=renamed\n")
    assert built.compiled() == {"plain"}
    assert "renamed" in built.symbols()
    built.append("init/Makefile", "CFLAGS_main.o := -O1\nCFLAGS_head.o := -O1\n")
    assert built.compiled() == {"main"}


def test_another_compiler_or_another_version_of_it(built):
    assert built.compiled("CC=clang", "WERROR=1") == EVERYTHING
    for version in ("1", "2"):
        compiler = built.write("cc", f'#!/bin/sh\n[ "$1" != --version ] || exec echo {version}\n'
                                     'exec gcc "$@"\n')
        compiler.chmod(0o755)
        assert built.compiled(f"CC={compiler}") == EVERYTHING


def test_deleted_header_and_renamed_source(built):
    (built.source / "include/lego/cpus.h").unlink()
    assert "cpus.h: No such file" in built.make_fails()
    (built.source / "init/main.c").unlink()
    assert "init/Makefile lists main.o, but there is no init/main.c" in built.make_fails()
    built.write("init/main.S", ".globl start_kernel\nstart_kernel: ret\n")
    assert built.compiled() == {"main"}


def test_failure_repeats_until_it_is_mended(built):
    built.append("kernel/plain.c", "static int unused;\n")
    assert "warning" in built.make()
    for _ in range(2):
        assert "unused" in built.make_fails("WERROR=1")


def test_linker_script_and_deleted_image(built):
    built.append("arch/x86/kernel/vmImage.lds.S", "\nfrom_script = 1;\n")
    assert built.compiled() == set()
    built.image.unlink()
    assert built.compiled() == set()
    assert "from_script" in built.symbols()


def test_host_program_from_a_build_mk(toy):
    toy.write("tools/hello/build.mk",
              "all: hello\n$(eval $(call program,hello,tools/hello/main.c,-O2,-lm))\n")
    toy.write("tools/hello/main.c", '#include "status.h"\nint main(void) { return STATUS; }\n')
    toy.write("tools/hello/status.h", "#define STATUS 0\n")
    toy.make()
    first = (toy.out / "hello").read_bytes()
    assert toy.make() == ""
    toy.write("tools/hello/status.h", "#define STATUS 1\n")
    toy.make()
    assert (toy.out / "hello").read_bytes() != first
    toy.make("clean")
    assert not toy.out.exists()
