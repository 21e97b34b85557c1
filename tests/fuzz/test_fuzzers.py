"""A short seeded run of each fuzzer. `make fuzz` goes on for longer."""

import re

import harness


def test_parsers_survive_a_seeded_run(tmp_path):
    output = harness.make(tmp_path, "WERROR=1", "fuzz", "ARGS=-seed=1 -runs=30000 -max_len=256")
    reached = [int(edges) for edges in re.findall(r"DONE +cov: (\d+)", output)]
    assert len(reached) == 2 and min(reached) > 150, output[-3000:]
