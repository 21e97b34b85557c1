"""The guest's files: busybox, the modules, our two programs, and this host's rdma-core."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from legoprof import layout
from legoprof.guest.initrd import Member, pack
from legoprof.errors import RunError
from softroce.kernel import RAM_DISK, Linux

PROGRAMS = ("lego-memd", "lego-rpcbench")
PROMPT = "guest status"

# Flat, as /NAME. After the set-up it runs each line of its console, and prints the status.
_INIT = f"""#!/busybox sh
/busybox mkdir -p /bin /dev /proc /sys /tmp /lib64 /etc/libibverbs.d
/busybox --install -s /bin
export PATH=/bin:/ LD_LIBRARY_PATH=/
mount -t devtmpfs dev /dev; mount -t proc proc /proc; mount -t sysfs sys /sys
stty -echo -onlcr
ln -s /ld-linux-x86-64.so.2 /lib64/
echo driver rxe >/etc/libibverbs.d/rxe.driver
for module in $(cat /modules); do insmod "/$module"; done
ip link set lo up && ip link set eth0 mtu "$mtu" up && ip address add "$address/24" dev eth0 &&
    rdma link add rxe0 type rxe netdev eth0
echo "{PROMPT} $?"
while read -r line; do eval "$line" </dev/null; echo "{PROMPT} $?"; done
"""


def _host_file(path: str | Path | None, what: str) -> Path:
    if not path:
        raise RunError(f"the Linux guest needs {what}; {layout.how_to_get(what, 'interop')}")
    return Path(path)


def _libraries(path: Path) -> list[Path]:
    listing = subprocess.run(["ldd", path], text=True, capture_output=True, timeout=60).stdout
    return [Path(name) for name in re.findall(r"(/\S+) \(0x", listing)]


def build(linux: Linux, tools: Path, files: Sequence[Path]) -> bytes:
    """`tools` is the folder where `make rdma-tools` left its programs."""
    for name in PROGRAMS:
        if not (tools / name).exists():
            raise RunError(f"there is no {tools / name}; run `make rdma-tools`")
    programs = [
        *(tools / name for name in PROGRAMS),
        _host_file(shutil.which("busybox"), "busybox-static"),
        _host_file(shutil.which("rdma", path="/usr/bin:/usr/sbin:/bin:/sbin"), "iproute2"),
        _host_file(next(Path("/usr/lib").glob("*/libibverbs/librxe-*.so"), None),
                   "ibverbs-providers")]
    paths = {*programs, *linux.modules, linux.image.with_name(f"{RAM_DISK}.ko"), *files,
             *(each for path in programs for each in _libraries(path))}
    return pack({"init": Member(_INIT.encode()),
                 "modules": Member(" ".join(path.name for path in linux.modules).encode()),
                 **{path.name: Member(path.read_bytes()) for path in sorted(paths)}})
