"""Has debhelper make the Debian package from debian/ and the installed contents, without root."""

import re
import shutil
import tempfile
from email.utils import format_datetime
from pathlib import Path

import prefix
from contents import Contents
from legoprof import __version__
from release import Release, run


def build(out: Path, contents: Contents, release: Release) -> Path:
    """Leaves the package in `out`, in place of any older one."""
    # A later commit sorts later, so that apt takes it for an upgrade.
    revision = re.sub(r"[^A-Za-z0-9]+", ".", release.revision)
    version = f"{__version__}+{release.date:%Y%m%d%H%M%S}.{revision}"
    with tempfile.TemporaryDirectory(prefix="legoprof-deb-") as scratch:
        source = Path(scratch, "legoprof")
        shutil.copytree(Path(__file__).with_name("debian"), source / "debian")
        changelog = source / "debian/changelog"
        changelog.write_text(changelog.read_text("utf-8").format(
            version=version, revision=release.revision, date=format_datetime(release.date)))
        prefix.write(source / "usr", contents)
        run("dpkg-buildpackage", "--build=binary", "--no-sign", "--no-check-builddeps",
            "--no-pre-clean", cwd=source)
        for older in out.glob("legoprof_*_amd64.deb"):
            older.unlink()
        name = f"legoprof_{version}_amd64.deb"
        return Path(shutil.move(Path(scratch, name), out / name))
