"""Makes the Debian package out of the installed contents. It needs no root."""

import gzip
import hashlib
import os
import re
import subprocess
import tempfile
from email.utils import format_datetime
from pathlib import Path

import prefix
from contents import DOCS, HOME, Contents, File, Link
from interfaces import RDMA_TOOLS
from legoprof import __version__, layout
from legoprof.errors import RunError
from release import Release

_TEMPLATES = Path(__file__).parent / "debian"
_HOST_PROGRAMS = [f"usr/{HOME}/{name}" for name in (layout.TRACE_TOOL, *RDMA_TOOLS)]
_MAINTAINER = "The legoprof project <legoprof@legoprof.invalid>"
_SECONDS = 300


def _run(folder: Path, *command: str | Path, **variables: str) -> str:
    try:
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True,
                                errors="replace", timeout=_SECONDS,
                                env={**os.environ, "LC_ALL": "C", **variables})
    except FileNotFoundError:
        raise RunError(f"{command[0]} is not installed; run scripts/bootstrap deb-pkg") from None
    if result.returncode:
        raise RunError(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout.strip()


def _version(release: Release) -> str:
    """A later commit sorts later, so that apt takes it for an upgrade."""
    revision = re.sub(r"[^A-Za-z0-9]+", ".", release.revision)
    return f"{__version__}+{release.date:%Y%m%d%H%M%S}.{revision}"


def _template(name: str, mode: int = 0o644, **fields: object) -> File:
    return File((_TEMPLATES / name).read_text("utf-8").format(**fields).encode(), mode)


def _as_debian_has_it(contents: Contents) -> Contents:
    placed: Contents = {}
    for name, entry in contents.items():
        if isinstance(entry, File) and name.startswith(("share/man/", f"{DOCS}/changelog")):
            name, entry = f"{name}.gz", File(gzip.compress(entry.data, mtime=0))
        placed["usr/" + name.replace("zsh/site-functions", "zsh/vendor-completions")] = entry
    return placed


def _libraries(work: Path, root: Path) -> str:
    prefix.write(work, {"debian/control": File(b"")})  # dpkg-shlibdeps wants to see one
    found = _run(work, "dpkg-shlibdeps", "-O", *(root / name for name in _HOST_PROGRAMS))
    return found.removeprefix("shlibs:Depends=")


def build(out: Path, contents: Contents, release: Release) -> Path:
    """Leaves the package in `out`, in place of any older one."""
    fields = {"version": _version(release), "maintainer": _MAINTAINER, "revision": release.revision,
              "date": format_datetime(release.date)}
    placed = _as_debian_has_it(contents | {
        f"{DOCS}/changelog": _template("changelog", 0o644, **fields),
        f"{DOCS}/copyright": _template("copyright"),
        "share/lintian/overrides/legoprof": _template("lintian-overrides")})
    package = out / f"legoprof_{fields['version']}_amd64.deb"
    seconds = int(release.date.timestamp())

    with tempfile.TemporaryDirectory(prefix="legoprof-deb-") as scratch:
        work = Path(scratch).absolute()
        root = work / "debian/legoprof"
        prefix.write(root, placed)
        _run(root, "strip", "--remove-section=.comment", *_HOST_PROGRAMS)
        files = {name: (root / name).read_bytes() for name in sorted(placed)
                 if not isinstance(placed[name], Link)}
        prefix.write(root / "DEBIAN", {
            "postinst": _template("postinst", 0o755), "prerm": _template("prerm", 0o755),
            "md5sums": File(os.fsencode("".join(f"{hashlib.md5(data).hexdigest()}  {name}\n"
                                                for name, data in files.items())))})
        prefix.write(root / "DEBIAN", {"control": _template(
            "control", 0o644, **fields, libraries=_libraries(work, root),
            size=sum(len(data) // 1024 + 1 for data in files.values()),
            glibc=_run(work, "dpkg-query", "-Wf", "${source:Version}", "libc6-dev:amd64"))})
        for path in (root, *root.rglob("*")):
            os.utime(path, (seconds, seconds), follow_symlinks=False)
            if path.is_dir():
                path.chmod(0o755)  # it may have inherited the set-group-id bit
        fresh = out.absolute() / "obj/legoprof.deb"
        _run(work, "dpkg-deb", "--root-owner-group", "-Zxz", "-z2", "--build", root, fresh,
             SOURCE_DATE_EPOCH=str(seconds))
    for older in out.glob("legoprof_*_amd64.deb"):
        older.unlink()
    return fresh.replace(package)
