"""What gcc needs to compile and link: its passes, the C library's headers and start files."""

import os
import re
import subprocess

from legoprof.errors import UsageError
from legoprof.guest.tree import Tree

DRIVERS = {"cc", "gcc", "c++", "g++"}
_HEADER_FOLDERS = ("x86_64-linux-gnu", "linux", "asm-generic", "arpa", "net", "netinet")
_LIBRARIES = ("crt1.o", "Scrt1.o", "crti.o", "crtn.o", "libc.so", "libc_nonshared.a", "libm.so",
              "libmvec.so.1", "libpthread.a")
_FOR_C = re.compile(r"cc1|collect2|lto-wrapper|liblto_plugin\.so|crt.*\.o|libgcc.*|include|.*\.h")
_FOR_CXX = re.compile(r"cc1plus|libstdc\+\+\.so")
_SECONDS = 30


def _ask(driver: str, question: str) -> str:
    try:
        return os.fsdecode(subprocess.run([driver, question], capture_output=True, check=True,
                                          timeout=_SECONDS).stdout).strip()
    except (OSError, subprocess.SubprocessError) as error:
        raise UsageError(f"cannot ask {driver} where its files are: {error}") from None


def add_needs(tree: Tree, driver: str) -> list[str]:
    """Returns the commands that it runs."""
    is_cxx = "++" in os.path.basename(driver)
    for folder in {os.path.dirname(_ask(driver, question))
                   for question in ("-print-prog-name=cc1", "-print-libgcc-file-name")} - {""}:
        tree.add_folder(folder, lambda name: bool(
            _FOR_C.fullmatch(name) or is_cxx and _FOR_CXX.fullmatch(name)), follow_links=True)
    tree.add_folder("/usr/include", lambda name: name.endswith(".h"))
    for name in (*_HEADER_FOLDERS, *(["c++"] if is_cxx else [])):
        tree.add_folder(f"/usr/include/{name}")
    for name in (*_LIBRARIES, "libm.so.6"):
        if os.path.isabs(path := _ask(driver, f"-print-file-name={name}")):
            tree.add(path)
    return ["as", "ld"]
