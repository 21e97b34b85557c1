"""Debian's own programs, brought with no flags, under a small pcache: the host's output."""

import os
import random
import re
import shlex
import socket
import subprocess

import harness
import pytest
from exact_runs import command, tables
from known_answers import commands, kpctl

from legoprof.logs import read_run

ENVIRONMENT = {"PATH": "/usr/bin:/bin"}
SQL = ("create table t(a, b); with recursive n(i) as (select 1 union all select i + 1 from n where "
       "i < 20000) insert into t select i, hex(i * i) from n; create index x on t(b); "
       "select count(*), max(b) from t;")
MEMCACHE = ("memcached -u nobody -l 127.0.0.1 -p $PORT -t 2 & until (: > /dev/tcp/127.0.0.1/$PORT) "
            "2> /dev/null; do sleep 0.1; done; exec 3<> /dev/tcp/127.0.0.1/$PORT; "
            r"printf 'set k 0 0 2\r\nhi\r\nget k\r\nquit\r\n' >&3; cat <&3; kill $!")
REDIS = ("redis-server --save '' --port 0 --unixsocket s > /dev/null & until redis-cli -s s ping "
         "2> /dev/null; do sleep 0.1; done; redis-benchmark -s s -n 500 -t incr,lpush > /dev/null; "
         "redis-cli -s s llen mylist; redis-cli -s s bgsave; redis-cli -s s shutdown; wait")
SOURCES = {
    "hello.c": '#include <stdio.h>\nint main(void) { printf("%d\\n", 6 * 7); }\n',
    "main.go": 'package main\nimport ("fmt"; "runtime")\nfunc main() { c := make(chan int)\n'
               "for i := 0; i < 4; i++ { go func(n int) { s := 0\n"
               "for _, v := range make([]int, 200000) { s += v + n }; c <- s }(i) }\n"
               "go func() { for {} }(); runtime.GC(); fmt.Println(<-c + <-c + <-c + <-c) }\n",
    "main.rs": "fn main() { let t = std::thread::spawn(|| (0..300000u64).collect::<Vec<_>>());\n"
               'println!("{}", t.join().unwrap().iter().sum::<u64>()); }\n',
    "sums.py": "import numpy\nprint(numpy.arange(400000).reshape(800, 500).sum(axis=0)[::99])\n"}
# With a pcache of at most a quarter of what each touches, and what builds it.
PROGRAMS = {
    "sqlite3": ("1M", None, ["sqlite3", "test.db", SQL]),
    "xz": ("1M", None, ["xz", "-T2", "-1", "--block-size=100000", "-c", "words"]),
    "dash": ("512K", None, ["dash", "-c", "sort words | uniq -c | tail -n 20"]),
    "bash": ("512K", None, ["bash", "-c", 'diff <(sort words | uniq -c) /dev/null | wc -l']),
    "numpy": ("7M", None, ["python3", "sums.py"]),
    "redis": ("2M", None, ["sh", "-c", REDIS]),
    "memcached": ("1M", None, ["bash", "-c", MEMCACHE]),
    "gcc": ("4M", None, ["sh", "-c", "gcc -O2 -o hello hello.c && ./hello"]),
    "go": ("1M", "go build -o program main.go", ["./program"]),
    "rust": ("512K", "rustc -O -o program main.rs", ["./program"])}


def with_inputs(folder):
    folder.mkdir()
    draw = random.Random(1)
    (folder / "words").write_text("".join(f"{draw.randrange(3000)}\n" for _ in range(50000)))
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    return folder


def run_in(launch, folder, *arguments):
    return launch("--no-bench", *arguments, env=ENVIRONMENT, cwd=folder).finish()


@pytest.mark.parametrize("options", [("--cpus", 2), ("--machine", "legoos")])
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_output_is_the_hosts(launch, tmp_path, name, options):
    pcache, build, words = PROGRAMS[name]
    folder = with_inputs(tmp_path / "work")
    if build:
        subprocess.run(shlex.split(build), cwd=folder, check=True, timeout=harness.BUILD_SECONDS)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    run = run_in(launch, folder, *options, "--pcache", pcache, "--dir", ".", "--env",
                 f"PORT={port}", "--", *words).expect(0)
    expected = subprocess.run(words, cwd=folder, env={**ENVIRONMENT, "PORT": str(port)},
                              capture_output=True, check=True, timeout=harness.RUN_SECONDS).stdout
    assert (run.out / "stdout").read_bytes() == expected != b""
    footprint = read_run(run.out).value("summary", "footprint", "nr")
    assert footprint * 4096 >= 4 * int(pcache[:-1]) << {"K": 10, "M": 20}[pcache[-1]]


def test_written_files_are_saved_and_the_hosts_are_not_touched(launch, tmp_path):
    folder = with_inputs(tmp_path / "work")
    words = (folder / "words").read_bytes()
    run = run_in(launch, folder, "--dir", ".", "--", "sh", "-c",
                 "echo more >> words\nrm hello.c; mkdir -p a/b; ln -s /etc/passwd a/out; "
                 "ln -s ../../../../../../../../.. up; truncate -s 1G a/holes").expect(0)
    saved = run.out / "files" / folder.relative_to("/")
    assert (saved / "words").read_bytes() == words + b"more\n"
    assert sorted(os.listdir(saved)) == ["a", "up", "words"] and (saved / "a/b").is_dir()
    assert (saved / "a/out").resolve() == run.out / "files/etc/passwd"
    assert (saved / "up").resolve() == run.out / "files"
    assert (saved / "a/holes").stat().st_size == 1 << 30 > (saved / "a/holes").stat().st_blocks
    assert (folder / "words").read_bytes() == words and (folder / "hello.c").exists()


def test_earlier_runs_are_not_brought(launch, tmp_path):
    folder = with_inputs(tmp_path / "work")
    for out in ("runs/first", "second", "third"):
        run = run_in(launch, folder, "--out", folder / out, "--dir", ".", "--", "ls").expect(0)
    assert (run.out / "stdout").read_text().split() == sorted(["words", *SOURCES])


def test_a_guest_sees_only_what_was_brought(launch, tmp_path):
    folder = with_inputs(tmp_path / "work")
    (folder / "script").write_text("#!/usr/bin/env bash\nls -A; env | cut -d= -f1; sort words\n")
    (folder / "script").chmod(0o755)
    run = launch("--no-bench", "--env", "GIVEN=1", "--", "./script", cwd=folder,
                 env={**ENVIRONMENT, "SECRET": "1"}).finish().expect(1)
    assert sorted((run.out / "stdout").read_text().split()) == [
        "GIVEN", "HOME", "PATH", "PWD", "SHLVL", "_", "script"]
    assert f"did not find {folder}/words, which the host has: add --dir {folder}/words" in run.error


@pytest.mark.parametrize("options", [("--cpus", 1), ("--cpus", 3)])
def test_profiles_name_functions_in_libraries_for_each_process(launch, program, tmp_path, options):
    """Each of two processes makes 1000 calls of qsort, which calls back into the program."""
    path = program("sorts", "gcc", "-O2", "-g")
    run = run_in(launch, tmp_path, "--deterministic", "--exact", *options, *commands(
        kpctl("optimer period 50"), kpctl("optimer all on"), kpctl("opstart"),
        "set stacks.top=1000"), "--", "sh", "-c", f"{path} & {path}; wait").expect(0)
    stacks = [case for case in read_run(run.out).table("stacks").rows if case.endswith(";compare")]
    # msort_with_tmp is static, so its name is from libc6-dbg.
    whole = re.compile(r"sorts/10[12];_start;.*;main;.*qsort.*;msort_with_tmp.*;compare")
    assert all(map(whole.fullmatch, stacks)) and len({case[:9] for case in stacks}) == 2
    exported = run.out / "perf.data"
    command("export", run.out, "--format", "perf", "-o", exported)
    script = subprocess.run(["perf", "script", "-f", "-i", exported, "-F", "comm,pid"], text=True,
                            capture_output=True, check=True, timeout=harness.RUN_SECONDS).stdout
    assert set(re.findall(r"sorts/(\d+) +(\d+)", script)) == {("101", "101"), ("102", "102")}
    found = tables(run)
    calls = {name: row["calls"] for name, row in found["exact"].items()}
    assert found["exact_clock"]["unaccounted"]["time"] == 0
    assert calls["sort_once"] == 2 * 1000
    assert calls["compare"] == sum(map(int, (run.out / "stdout").read_text().split()))
