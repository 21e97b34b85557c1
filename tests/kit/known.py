"""What kit/example.c must read as, on any port."""

import re
import subprocess

import harness
import pytest


def written(folder):
    """A kit of its own for one test, so that no other file of the source can be reached."""
    harness.make(folder, "kit")
    return folder / "kit"


def make(folder, *words):
    result = subprocess.run(["env", "-u", "MAKEFLAGS", "make", "-s", "-j2", *words], cwd=folder,
                            capture_output=True, text=True, timeout=harness.BUILD_SECONDS)
    assert result.returncode == 0 and "warning" not in result.stderr, result.stderr
    return result.stdout


def check_spans(points, spans):
    outer, inner = points.rows["example_outer"].values, points.rows["example_inner"].values
    assert (outer["nr"], inner["nr"], outer["open"]) == (spans, 3 * spans, 0)
    assert inner["min"] >= 20000 and outer["min"] >= 80000
    assert points.rows["example_inner"].source.startswith(("example.c:", "../../example.c:", "/"))


def check_split(heatmap, within):
    samples = [heatmap.rows[f"example_{name}"].values["nr"] for name in ("sixty", "thirty", "ten")]
    assert sum(samples) >= 500
    assert [each / sum(samples) for each in samples] == pytest.approx([0.6, 0.3, 0.1], abs=within)


def legoprof(*words):
    result = subprocess.run([harness.LEGOPROF, *map(str, words)], capture_output=True, text=True,
                            timeout=harness.RUN_SECONDS)
    # A guest in real time misses samples, and one boot of it a side gives no verdict.
    others = re.findall(r"warning: (?!.* lost |no verdict is possible from 1 ).*", result.stderr)
    assert result.returncode == 0 and not others, result.stderr
    return result.stdout
