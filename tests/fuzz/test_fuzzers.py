"""A short seeded run of each fuzzer. `make fuzz` goes on for longer."""

import re

import harness
import pytest


# The floor on edges fails if the inputs stop getting past a parser's first checks.
@pytest.mark.parametrize("name, arguments, least_edges", [
    ("packets", "-runs=30000 -max_len=256", 150), ("requests", "-runs=30000 -max_len=256", 150),
    ("names", "-runs=20000", 150),
    ("loader", "-runs=20000", 180), ("console", "-runs=1500", 350), ("traces", "-runs=2000", 650)])
def test_it_survives_a_seeded_run(shared_folder, name, arguments, least_edges):
    output = harness.make(shared_folder / "fuzzers", "WERROR=1", "fuzz", f"FUZZERS={name}",
                          f"ARGS=-seed=1 {arguments}")
    assert int(re.search(r"DONE +cov: (\d+)", output)[1]) > least_edges, output[-3000:]
