"""Remakes Documentation/pictures/ with headless Chromium, from runs that no busy host can skew."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageChops

ROOT = Path(__file__).resolve().parent.parent
PICTURES = ROOT / "Documentation/pictures"
STEP_SECONDS = 600
TUTORIAL_RUN = ("--machine", "legoos", "--no-bench", "--pcache", "256K",
                "--pcache-policy", "history", "--append", "lockstat=on", "--trace", "pcache,rpc",
                "-c", "echo optimer period 200 > /prof/kpctl",
                "-c", "echo optimer all on > /prof/kpctl",
                "--", "build/usr/hashtable", "3", "4000")


def call(folder: Path, *command: str | Path) -> None:
    # The options of an outer make are not for this build.
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True,
                            timeout=STEP_SECONDS)
    if result.returncode:
        sys.exit(f"{result.stderr}pictures: error: {command[0]} failed")


def report(folder: Path, name: str, *options: str) -> str:
    legoprof = ROOT / "scripts/legoprof"
    call(folder, legoprof, "run", "--quiet", "--out", f"runs/{name}", *options)
    call(folder, legoprof, "report", f"runs/{name}", "-o", "page.html")
    return (folder / "page.html").read_text(encoding="utf-8")


def only_figure_of(title: str, page: str) -> str:
    (section,) = re.findall(f'<section id="([^"]+)"><h2>{title}</h2>', page)
    hidden = f"nav, main > :not(#{section}), section > :not(figure), figure > :not(svg)"
    return page.replace("</style>", f"{hidden} {{ display: none; }}</style>", 1)


def photograph(folder: Path, browser: str, page: str, size: str, name: str) -> None:
    (folder / "page.html").write_text(page, encoding="utf-8")
    call(folder, browser, "--headless", "--disable-gpu", "--disable-background-networking",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--hide-scrollbars", "--disable-lcd-text",
         f"--user-data-dir={folder}/browser", f"--window-size={size}", "--screenshot=shot.png",
         *["--no-sandbox"] * (os.geteuid() == 0), (folder / "page.html").as_uri())
    shot = Image.open(folder / "shot.png").convert("RGB")
    _, top, _, bottom = ImageChops.invert(shot).getbbox() or (0, 0, *shot.size)
    trimmed = shot.crop((0, top, shot.width, min(bottom + 16, shot.height)))
    trimmed.quantize(256, Image.Quantize.MAXCOVERAGE).save(PICTURES / name, optimize=True)
    print(f"  PICTURE {(PICTURES / name).relative_to(ROOT)}")


def main() -> None:
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        sys.exit("pictures: error: there is no Chromium; "
                 "run scripts/bootstrap --install-only test-all")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        call(ROOT, "make", f"O={folder}/build", "defconfig", "tutorial.config", "all")
        first = report(folder, "first", "--machine", "legoos", "--", "build/usr/scan", "32M", "10")
        photograph(folder, browser, first, "1200,900", "report.png")
        slow = report(folder, "slow", *TUTORIAL_RUN)
        photograph(folder, browser, only_figure_of("Flame graph", slow), "1080,600", "flame.png")


if __name__ == "__main__":
    main()
