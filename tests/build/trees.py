"""Runs make in the real source tree, or in a toy one that has the real build scripts.

The toy builds in a fraction of a second, and what each change must rebuild in it is known.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

TOY_KCONFIG = """\
mainmenu "Toy"
config NR_CPUS
    int "Most CPUs"
    range 1 64
    default 8
config PROFILING
    bool "Profiling"
config PROFILING_POINTS
    bool "Profile points"
    depends on PROFILING
    select CLOCK
config CLOCK
    bool "Clock"
config BANNER
    string "Banner"
    default "toy"
config HIDDEN
    def_bool y
"""

TOY = {
    "Kconfig": TOY_KCONFIG,
    "arch/x86/configs/defconfig": "CONFIG_PROFILING=y\nCONFIG_PROFILING_POINTS=y\n",
    "arch/x86/configs/quiet.config": "# No profiling\n# CONFIG_PROFILING is not set\n",
    "arch/x86/Makefile": "obj-y += kernel/\n",
    "arch/x86/kernel/Makefile": "obj-y += head.o\n",
    "arch/x86/kernel/head.S": ".globl _start\n_start: jmp start_kernel\n",
    "arch/x86/kernel/vmImage.lds.S": """SECTIONS {
        . = 0xffffffff80100000; _text = .;
        .text : { *(.text*) } .rodata : { *(.rodata*) }
        . = ALIGN(4096); .data : { *(.data*) } .bss : { *(.bss*) }
        . = ALIGN(4096); .ksyms : { *(.ksyms) }
    }""",
    "include/lego/kconfig.h": "",
    "include/lego/cpus.h": "#define CPUS CONFIG_NR_CPUS\n",
    "init/Makefile": "obj-y += main.o\n",
    "init/main.c": "#include <lego/cpus.h>\nint start_kernel(void);\n"
                   "int start_kernel(void) { return CPUS; }\n",
    "kernel/Makefile": "obj-y += plain.o\nobj-$(CONFIG_PROFILING) += profile/\n",
    "kernel/plain.c": "char plain[100000];\n__attribute__((used)) static int local = 1;\n",
    "kernel/profile/Makefile": "obj-$(CONFIG_PROFILING_POINTS) += point.o\n",
    "kernel/profile/point.c": "int profile_point = 1;\n",
    **{f"{folder}/Makefile": "" for folder in ("mm", "lib", "drivers", "net", "managers")},
}


def environment():
    """Without settings of the caller's that would change the build."""
    dropped = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "CC", "KCFLAGS", "WERROR", "V", "ARGS",
               "BUILD_REVISION")
    return {name: value for name, value in os.environ.items() if name not in dropped}


def output_of(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True,
                          timeout=60).stdout


class Tree:
    def __init__(self, source, out=None):
        self.source = source
        self.options = [f"O={out}"] if out else []
        self.out = out or source / "build"
        self.config = (out or source) / ".config"
        self.image = self.out / "vmImage"

    def _run(self, words):
        return subprocess.run(["make", *self.options, *map(str, words)], cwd=self.source,
                              env=environment(), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, timeout=600)

    def make(self, *words):
        result = self._run(words)
        assert result.returncode == 0, result.stdout
        return result.stdout

    def make_fails(self, *words):
        result = self._run(words)
        assert result.returncode != 0, result.stdout
        assert "Traceback" not in result.stdout
        return result.stdout

    def compiled(self, *words):
        """Builds, and returns the names of the hand-written files that were compiled."""
        made = re.findall(r"^  (?:CC|AS) +(?!generated/)(\S+)\.o$", self.make(*words), re.MULTILINE)
        return {Path(name).name for name in made}

    def write(self, name, content):
        """The file comes out newer than all that was built, however coarse the file clock is."""
        path = self.source / name
        path.parent.mkdir(parents=True, exist_ok=True)
        built = max((file.stat().st_mtime_ns for file in self.out.glob("obj/**/*")), default=0)
        for _ in range(1_000_000):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
            if path.stat().st_mtime_ns > built:
                return path
        raise AssertionError("the file system's clock does not advance")

    def append(self, name, text):
        self.write(name, (self.source / name).read_text() + text)

    def settings(self):
        return dict(re.findall(r"^CONFIG_(\w+)=(.*)$", self.config.read_text(), re.MULTILINE))

    def symbols(self):
        return {line.split()[-1] for line in output_of("nm", self.image).splitlines()}

    def segments(self):
        """The bytes that are loaded from the image, by address."""
        image = self.image.read_bytes()
        rows = map(str.split, output_of("readelf", "-lW", self.image).splitlines())
        return {int(row[2], 16): image[int(row[1], 16):][:int(row[4], 16)]
                for row in rows if row[:1] == ["LOAD"]}

    def read(self, symbol):
        """The bytes of an object in the image."""
        address, size = next((int(row[0], 16), int(row[1], 16)) for row in map(
            str.split, output_of("nm", "-S", self.image).splitlines()) if row[-1] == symbol)
        return next(content[address - start:][:size] for start, content in self.segments().items()
                    if 0 <= address - start < len(content))


def toy_tree(source, out=None):
    source.mkdir()
    shutil.copy(ROOT / "Makefile", source)
    shutil.copytree(ROOT / "scripts", source / "scripts")
    shutil.copytree(ROOT / "kit", source / "kit")
    tree = Tree(source, out)
    for name, content in TOY.items():
        tree.write(name, content)
    return tree
