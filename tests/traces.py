"""Reads traces as a user does, with `legoprof trace`, and checks them as Perfetto would."""

import csv
import io
import json
import os
import subprocess
from collections import defaultdict, namedtuple
from decimal import Decimal

import harness

Event = namedtuple("Event", "time ticks node cpu thread context name values")


class Legoprof:
    """The command, with `environment` saying where its trace tool is."""

    def __init__(self, **environment):
        self.environment = {name: str(value) for name, value in environment.items()}

    def __call__(self, *arguments, status=0):
        result = subprocess.run([harness.LEGOPROF, *map(str, arguments)], capture_output=True,
                                env={**os.environ, **self.environment}, text=True,
                                errors="replace", timeout=harness.RUN_SECONDS)
        assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
        return result

    def facts(self, run, view, *arguments, status=0):
        result = self("trace", run, view, "--format=json", *arguments, status=status)
        return json.loads(result.stdout)

    def events(self, run, *arguments, status=0):
        text = self("trace", run, "--format=csv", *arguments, status=status).stdout
        return [Event(*map(int, row[:5]), *row[5:7], _values(row[7]))
                for row in list(csv.reader(io.StringIO(text)))[1:]]


def _values(text):
    if text.startswith("text="):
        return {"text": text[5:]}
    return dict(word.split("=", 1) for word in text.split(" ") if "=" in word)


def check_causes_come_first(events):
    """Returns how many RPCs were seen whole."""
    steps = ["rpc_send", "rpc_receive", "rpc_handle", "rpc_reply", "rpc_return"]
    calls = defaultdict(dict)
    for event in events:
        if event.name in steps:
            calls[event.values["node"], event.values["id"]].setdefault(event.name, event.time)
    for key, call in calls.items():
        assert list(call) == [step for step in steps if step in call], (key, call)
        assert list(call.values()) == sorted(call.values()), (key, call)
    return sum(len(call) == len(steps) for call in calls.values())


def read_perfetto(path):
    """Returns the tracks' names, the slices, and each arrow's name with the slices at its ends."""
    entries = json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]
    processes = {e["pid"]: e["args"]["name"] for e in entries if e["name"] == "process_name"}
    names = {e["tid"]: (processes[e["pid"]], e["args"]["name"])
             for e in entries if e["name"] == "thread_name"}
    tracks, flows = defaultdict(list), defaultdict(dict)
    for entry in entries:
        if entry["ph"] in "Xsf":
            entry["track"] = names[entry["tid"]]
            tracks[entry["tid"]].append(entry)
    for track in tracks.values():
        enclosing = []
        for entry in sorted(track, key=lambda e: (e["ts"], -e.get("dur", -1))):
            while enclosing and enclosing[-1]["ts"] + enclosing[-1]["dur"] <= entry["ts"]:
                enclosing.pop()
            if entry["ph"] != "X":
                assert enclosing, f"no slice around {entry}"
                flows[entry["id"], entry["cat"], entry["name"]][entry["ph"]] = entry, enclosing[-1]
                continue
            if enclosing:
                assert entry["ts"] + entry["dur"] <= enclosing[-1]["ts"] + enclosing[-1]["dur"], (
                    f"{entry} sticks out of {enclosing[-1]}")
            enclosing.append(entry)
    assert all(ends["s"][0]["ts"] <= ends["f"][0]["ts"] for ends in flows.values())
    arrows = [(key[2], ends["s"][1], ends["f"][1]) for key, ends in flows.items()]
    return set(names.values()), [e for e in entries if e["ph"] in "Xbi"], arrows
