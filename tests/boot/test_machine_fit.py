"""`legoprof machine fit`, on logs whose machine is known."""

import random
import re
import subprocess

import pytest

import harness
from legoprof.machine import costs

OTHER = {"instruction": 0.35, "fault": 650, "ipi_send": 140, "ipi_deliver": 700, "invlpg": 120,
         "full_flush": 310, "link_latency": 450, "link_bandwidth": 40, "link_request": 900,
         "link_reply": 1400}


def fit(image, folder, *arguments):
    result = subprocess.run([harness.LEGOPROF, "machine", "fit", "--kernel", image, *arguments,
                             "-o", folder / "fitted"], capture_output=True, text=True,
                            timeout=harness.RUN_SECONDS)
    assert result.returncode == 0, result.stderr
    return result.stdout, costs.load(str(folder / "fitted"))


def test_a_machine_is_recovered_from_its_own_log(launch, default_image, tmp_path):
    (tmp_path / "other").write_text(costs.to_text([], OTHER, dict.fromkeys(OTHER, "made up")))
    run = launch("--machine", tmp_path / "other", "-c", "bench floor").finish().expect(0)
    output, machine = fit(default_image, tmp_path, run.out)
    assert machine.costs == pytest.approx(OTHER, rel=0.05)
    assert "The logs told every cost." in output and "assumed:" not in machine.text


def noisy_log(random):
    """In LegoOS's format, from a link that serves one call at a time, with 3% of noise."""
    def near(ns):
        return round(ns * random.uniform(0.97, 1.03))

    lines = ["Profile (#0) TLB Shootdown at CPU0 ...", " FLUSH_ALL #nr_cpus",
             *(f" ... nr_cpus: {n:3} latency: {near(1300 + 250 * n) if n else 90:9} ns"
               for n in range(7, -1, -1)), " CPU0 -> CPU1 #ceiling=10 #nr_pages",
             *(f" ... nr_pages: {n:3} latency: {near(1400 + 70 * n):9} ns" for n in range(1, 15)),
             "Profile TLB Shootdown at CPU0 ... done"]
    for reply in (4, 4096):
        for threads in (1, 2, 4):
            time = near(max(5000 + 0.4 * reply, threads * (2000 + 0.3 * reply)))
            lines += [f"RPC Profile. [Peer node: 1. nr_threads: {threads}. nr_run/case: 100000. "
                      f"send: 32 reply {reply}]",
                      *(f"    CPU{cpu:2} Profile: s  32-r{reply:4}. Avg: {time} ns."
                        for cpu in range(threads))]
    return "\n".join([*lines, "    CPU 0 Profile: pcache_miss. Avg: 6640 ns.", ""])


def test_rows_that_were_left_out_are_predicted_and_assumptions_named(default_image, tmp_path):
    (tmp_path / "log").write_text(noisy_log(random.Random(5)))
    output, machine = fit(default_image, tmp_path, tmp_path / "log", "--predict")
    predicted = re.findall(r"(\S+) +\d+ +\d+ +([-+][\d.]+)% +predicted", output)
    assert [case for case, _ in predicted] == ["6", "4", "2", "2", "4", "6", "8", "10",
                                               "s32-r4-t2", "s32-r4096-t2"]
    assert max(abs(float(error)) for _, error in predicted) < 8
    assert "could not tell instruction, fault" in output
    assert re.search(r"^instruction .*# assumed", machine.text, re.MULTILINE)


def test_message_times_that_hold_up_no_row_are_not_passed_off_as_fitted(launch, default_image,
                                                                        tmp_path):
    run = launch("--machine", "rdma100g", "--no-bench", "-c", "bench rpc").finish().expect(0)
    output, machine = fit(default_image, tmp_path, run.out)
    assert "full_flush, link_request, link_reply: assumed" in output
    assert machine.costs["link_bandwidth"] == pytest.approx(100, rel=0.05)
