"""make install and make deb-pkg, as two people who clone one commit would use them."""

import gzip
import os
import pty
import re
import shutil
import stat
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from legoprof import cli
from trees import ROOT, output_of

NOBODY = 65534
ORDINARY = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
COMMITTED = "2001-02-03T04:05:06+00:00"
SOURCE = ("Documentation Kconfig Makefile README.md arch drivers include init kernel kit lib "
          "managers mm net scripts tests tools usr").split()


def give_away(folder):
    if ORDINARY:
        output_of("chown", "-R", f"{NOBODY}:{NOBODY}", folder)
    return folder


def snapshot(top):
    """Each path's mode and its content or target."""
    return {str(path.relative_to(top)): (stat.filemode(path.lstat().st_mode), (
        os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()))
        for path in top.rglob("*")}


@dataclass
class Person:
    home: Path
    clone: Path
    out: Path
    prefix: Path
    variables: dict
    process: dict

    def run(self, *command, status=0, cwd=None, **variables):
        result = subprocess.run(
            command, cwd=cwd or self.home, text=True, timeout=900, stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **self.process,
            env={"PATH": "/usr/bin:/bin", "HOME": str(self.home), "TMPDIR": str(self.home),
                 **self.variables, **variables})
        assert result.returncode == status and "Traceback" not in result.stdout, result.stdout
        return result.stdout

    def make(self, *words, status=0):
        out = [f"O={self.out}"] * (self.out != self.clone / "build")
        return self.run("make", *out, *words, cwd=self.clone, status=status)

    def legoprof(self, *words, **options):
        return self.run(self.prefix / "bin/legoprof", *words, **options)

    @property
    def deb(self):
        (package,) = self.out.glob("*.deb")
        return package


@pytest.fixture(scope="module")
def people():
    """Both have built, installed and packaged. They differ in all that must not matter."""
    with tempfile.TemporaryDirectory() as name:  # other users cannot enter pytest's folders
        top = Path(name)
        top.chmod(0o755)
        (origin := top / "origin").mkdir()
        output_of("cp", "-R", *SOURCE, ".gitignore", origin, cwd=ROOT)
        for words in (["init"], ["add", "."], ["commit", "-m", "The working tree"]):
            subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words],
                           cwd=origin, check=True, capture_output=True, timeout=60,
                           env={"PATH": os.environ["PATH"], "GIT_COMMITTER_DATE": COMMITTED})
        home, other = top / "my home", top / "other"
        user = Person(home, home / "my clone", home / "my clone/build", home / "it's $my prefix",
                      {"LC_ALL": "C", "TZ": "UTC-14"}, {"umask": 0o077, **ORDINARY})
        packager = Person(other, other / "source", other / "a/b/out", other / "stage/opt/lego",
                          {"LC_ALL": "C.UTF-8", "TZ": "UTC+11", "COLUMNS": "40"}, {"umask": 0o002})
        for each in (user, packager):
            output_of("git", "clone", "-q", origin.as_uri(), each.clone)
        output_of("chmod", "-R", "go=", give_away(home))
        with ThreadPoolExecutor() as pool:
            for build in (pool.submit(user.make, "-j1", "install", "deb-pkg",
                                      f"PREFIX=~/{user.prefix.name}"),
                          pool.submit(packager.make, "-j5", "deb-pkg", "install",
                                      "PREFIX=/opt/lego", f"DESTDIR={other}/stage")):
                build.result()
        yield user, packager


@pytest.fixture
def user(people):
    return people[0]


@pytest.fixture
def work(user):
    return give_away(Path(tempfile.mkdtemp(prefix="my work ", dir=user.home)))


def test_two_builds_of_one_commit_are_identical(people):
    first, second = (snapshot(each.prefix) for each in people)
    assert {f"lib/legoprof/{name}" for name in (
        "vmImage", "usr/scan", "usr/random", "usr/hashtable", "lego-memd", "lego-rpcbench",
        "lego-trace", "lego-replay", "lego-exact.so")} <= first.keys()
    assert [name for name in first.keys() | second.keys()
            if first.get(name) != second.get(name) and "__pycache__" not in name] == []
    assert len({(each.deb.name, each.deb.read_bytes()) for each in people}) == 1
    # The two were built on one day, so look for that day too.
    listing = people[0].run("dpkg-deb", "--contents", people[0].deb, TZ="UTC").splitlines()
    assert {(row[1], row[3]) for row in map(str.split, listing)} == {("root/root", COMMITTED[:10])}
    assert b"February 2001" in first["share/man/man1/legoprof.1"][1]


def check_a_sample_runs(user, legoprof, work, **variables):
    def run(*words):
        return user.run(legoprof, *words, cwd=work, **variables)

    (work / "scan").mkdir()  # not a program, though it has the name
    run("run", "--no-bench", "--cpus", "1", "--pcache", "1M", "--trace", "pcache,rpc", "--out",
        "a run", "--", "scan", "2M", "1")
    assert (work / "a run/stdout").read_text().startswith("pass 1: 512 pages")
    return run


def test_a_read_only_copy_needs_no_compiler_and_no_source(user, work):
    moved = work / "moved prefix"
    shutil.copytree(user.prefix, moved, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    before = snapshot(moved).keys()
    output_of("chmod", "-R", "a-w", moved)
    user.clone.rename(hidden := user.home / "hidden")
    try:
        run = check_a_sample_runs(user, moved / "bin/legoprof", work, HOSTCC="false",
                                  HOME="/nonexistent")
        assert "pcache_miss" in run("trace", "a run", "--event", "pcache")
        assert "Power off: status 0" in run("run")
        version = run("--version")
    finally:
        hidden.rename(user.clone)
        output_of("chmod", "-R", "u+w", moved)
    revision = output_of("git", "rev-parse", "HEAD", cwd=user.home.parent / "origin")[:12]
    assert f"revision {revision}, installed in {moved}/lib/legoprof)" in version
    assert revision in next(work.glob("runs/*/processor.log")).read_text()
    assert snapshot(moved).keys() == before


def test_a_clone_runs_from_another_folder(user, work):
    run = check_a_sample_runs(user, user.clone / "scripts/legoprof", work)
    assert "Power off: status 0" in run("run")
    assert f"(source in {user.clone})" in run("--version")


def test_the_unpacked_package_runs(user, work):
    user.run("dpkg-deb", "--extract", user.deb, work / "root")
    run = check_a_sample_runs(user, work / "root/usr/bin/legoprof", work, HOSTCC="false")
    assert "pcache_miss" in run("trace", "a run", "--event", "pcache")
    assert "usage: lego-memd" in user.run(work / "root/usr/bin/lego-memd", "--help")
    assert re.search(r"init/main\.c", user.run("gdb", "-batch", "-ex", "info line start_kernel",
                                               work / "root/usr/lib/legoprof/vmImage"))
    assert gzip.decompress((work / "root/usr/share/man/man1/legoprof-run.1.gz").read_bytes())


def test_the_package_follows_debians_rules(user):
    depends = user.run("dpkg-deb", "--field", user.deb, "Depends")
    assert {each.split()[0].removesuffix(":any") for each in depends.split(",")} == {
        "binutils", "python3", "python3-aiohttp", "python3-argcomplete", "python3-webencodings",
        "python3-pyelftools", "python3-xopen", "qemu-system-x86", "libc6", "libibverbs1"}
    assert "qemu-system-x86 (>= 1:7.2)" in depends
    tags = re.findall(r"^[EW]: legoprof: (\S+)", user.run("lintian", user.deb), re.MULTILINE)
    assert set(tags) <= {"copyright-without-copyright-notice"}  # the source has none to quote


def test_a_program_on_the_path_comes_before_a_sample_if_it_can_run(user, work):
    def output():
        user.legoprof("run", "--no-bench", "--cpus", "1", "--out", "out", "--", "scan", "4096", "1",
                      cwd=work, PATH=f"{work}/bin:/usr/bin:/bin")
        return (work / "out/stdout").read_text()

    (work / "bin").mkdir()
    shutil.copy("/bin/true", work / "bin/scan")
    assert output().startswith("pass 1")
    shutil.copy(user.prefix / "lib/legoprof/usr/random", work / "bin/scan")
    assert "update" in output()


def test_what_an_installed_copy_lacks_is_named(user, work):
    error = user.legoprof("compare-builds", "--base", "HEAD", status=2, cwd=work)
    assert "an installed legoprof has no source" in error and "--source" in error
    assert f"neither a revision in {user.clone}" in user.legoprof(
        "compare-builds", "--base", "no-such", "--deterministic", status=2, cwd=user.clone)
    assert "has no source" in user.legoprof("soak", status=2, cwd=work)
    assert re.search("no program 'sacn'.* samples: .*scan",
                     user.legoprof("run", "--", "sacn", status=2, cwd=work))
    error = user.legoprof("run", status=1, cwd=work, LEGOPROF_QEMU="no-such")
    assert error.endswith("install the package qemu-system-x86\n")


@pytest.mark.parametrize("name", [*cli.command_names(), "lego-memd", "lego-rpcbench"])
def test_a_man_page_has_every_word_of_the_help(user, name):
    is_tool = name.startswith("lego-")
    command = [user.prefix / "bin" / name] if is_tool else [user.prefix / "bin/legoprof", name]
    text = user.run(*command, "--help", COLUMNS="999")
    page = user.run("man", "--warnings", "-M", user.prefix / "share/man",
                    name if is_tool else f"legoprof-{name}", MANWIDTH="999", LC_ALL="C.UTF-8")
    assert "warning" not in page.partition("NAME")[0] + page.partition("SEE ALSO")[2]
    wanted, found = (set(re.findall(r"[-\w]+", each.lower())) for each in (text, page))
    assert wanted - found <= {"usage", "positional", "arguments"}


SHELLS = {
    "bash": (["bash", "--norc", "-i"],
             'XDG_DATA_DIRS="$SHARE"; source /usr/share/bash-completion/bash_completion'),
    "zsh": (["zsh", "-f", "-i"], 'fpath=("$SHARE/zsh/site-functions" $fpath); '
                                 "autoload compinit; compinit -u -D; bindkey -e")}
COMPLETIONS = {
    "legoprof lock": "lockstat", "legoprof --v": "--version", "legoprof help exp": "export",
    "legoprof run --determ": "--deterministic", "legoprof run --cpus 2 --transport r": "roce",
    "legoprof run --accel=k": "--accel=kvm", "legoprof run --kernel my": "my file",
    "legoprof run --cpus my": "my", "legoprof run -q -- hash": "hashtable",
    "legoprof run -- scan my": "my file", "legoprof report --format ht": "html",
    "legoprof report --format=csv my": "my file", "legoprof bench boot pca": "pcache",
    "legoprof lockstat --node 1 log sl": "sleeps", "lego-memd --on": "--once"}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes(people, shell, tmp_path):
    command, setup = SHELLS[shell]
    (tmp_path / "my file").touch()
    # After the tab, Ctrl-A goes back and makes the line the arguments of `last`.
    keys = "".join([f"{setup}\n", 'last() { printf "%s\\n" "${@: -1}" >>completed; }\n',
                    *(f"{line}\t\1last \n" for line in COMPLETIONS), "exit\n"])
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as typing, open(terminal, "r+b", buffering=0) as stdin:
        typing.write(keys.encode())
        with ThreadPoolExecutor() as pool:
            screen = pool.submit(subprocess.run, ["cat"], stdin=keyboard, capture_output=True)
            try:
                subprocess.run(command, stdin=stdin, stdout=stdin, stderr=stdin, cwd=tmp_path,
                               timeout=90, start_new_session=True, env={
                                   "PATH": f"{people[1].prefix}/bin:/usr/bin:/bin",
                                   "HOME": str(tmp_path), "TERM": "vt100",
                                   "SHARE": str(people[1].prefix / "share")})
            finally:
                stdin.close()
    assert (tmp_path / "completed").read_text().splitlines() == list(COMPLETIONS.values()), (
        screen.result().stdout.decode(errors="replace"))


def test_installing_again_and_uninstalling_touch_only_our_files(user, work):
    top = work / "local"
    for folder in ("elsewhere/bin", "local/share/doc/legoprof"):
        (work / folder).mkdir(parents=True)
    (top / "bin").symlink_to(work / "elsewhere/bin")
    for name in ("bin/other", "share/doc/legoprof/my notes"):
        (top / name).touch()
    give_away(work)
    older = user.clone / "tools/legoprof/commands/older.py"
    older.write_text("from legoprof.commands.ctl import SUMMARY, add_arguments\n")
    try:
        user.make("install", f"PREFIX={top}")
    finally:
        older.unlink()
    assert "older" in user.run(top / "bin/legoprof", "--help")
    user.make("install", f"PREFIX={top}")
    assert "older" not in user.run(top / "bin/legoprof", "--help")
    user.make("uninstall", f"PREFIX={top}")
    assert {path.name for path in work.rglob("*") if not path.is_dir()} == {"other", "my notes"}
    assert not (top / "lib/legoprof").exists()
    assert "is not installed in" in user.make("uninstall", f"PREFIX={top}", status=2)


def test_a_prefix_that_cannot_be_used_is_refused_before_the_build(user, work):
    def refusal(goal, prefix):
        return user.make(goal, f"O={work}/out", f"PREFIX={prefix}", status=2)

    (work / "lib/legoprof").mkdir(parents=True)
    (work / "lib/legoprof/Makefile").touch()
    before = snapshot(give_away(work))
    assert "not an absolute path" in refusal("install", "local")
    assert "cannot write to /usr; use sudo" in refusal("install", "/usr/no-such")
    assert "is not a folder" in refusal("install", work / "lib/legoprof/Makefile")
    for goal in ("install", "uninstall"):
        assert "is not from `make install`" in refusal(goal, work)
    assert snapshot(work) == before
    (work / "lib/legoprof/installed-files").write_text("lib/../../thesis\n")
    assert "which is outside" in refusal("uninstall", work)
