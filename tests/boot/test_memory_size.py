"""--memory is what each memory node holds, whatever joins it to the processor."""

import pytest

import harness


@pytest.mark.parametrize("options, nodes", [
    (["--transport", "shm"], 1), (["--transport", "loopback"], 1), (["--deterministic"], 2)])
def test_a_node_is_full_at_its_size(boot, default_image, options, nodes):
    run = boot("--no-bench", *options, "--memory", "64M", "--memory-nodes", nodes,
               "--pcache", "256K", "--file", default_image.parent / "usr/scan",
               *harness.commands(f"run scan {66 * nodes}M 1", f"run scan {62 * nodes}M 1"),
               status=1)
    too_much, enough = run.log.split("lego> run ")[1:]
    assert "is full" in too_much and "exited with status 0" in enough
