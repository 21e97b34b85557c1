"""make randconfig: repeatable, varied, and always a configuration that can boot."""

import re
import sys

import pytest
from kconfiglib import BOOL, Kconfig

import harness

sys.path.insert(0, str(harness.ROOT / "scripts/kbuild"))
import randconfig  # noqa: E402


def test_the_printed_seed_repeats_the_draw(tmp_path):
    seed = re.search(r"SEED=\d+", harness.make(tmp_path, "randconfig"))[0]
    first = (tmp_path / ".config").read_text()
    harness.make(tmp_path, "defconfig", "randconfig", seed)
    assert (tmp_path / ".config").read_text() == first
    assert "No change" in harness.make(tmp_path, "olddefconfig")


def test_a_bad_seed_changes_nothing(tmp_path):
    with pytest.raises(AssertionError, match="SEED=-1 x is not a number"):
        harness.make(tmp_path, "randconfig", "SEED=-1 x")
    assert not (tmp_path / ".config").exists()


def test_every_option_varies_and_the_pcache_is_whole_sets(monkeypatch):
    monkeypatch.setenv("srctree", str(harness.ROOT))
    kconfig = Kconfig("Kconfig")
    seen = {symbol: set() for symbol in kconfig.unique_defined_syms}
    for seed in range(300):
        kconfig.unset_values()
        randconfig.apply(kconfig, seed)
        values = {name: symbol.str_value for name, symbol in kconfig.syms.items()}
        assert "y" in (values["COMP_PROCESSOR"], values["COMP_MEMORY"])
        if values["COMP_PROCESSOR"] == "y":
            sets, rest = divmod(int(values["PCACHE_SIZE_KB"]), 4 * int(values["PCACHE_WAYS"]))
            assert sets >= 2 and not rest
        for symbol in seen:
            seen[symbol].add(symbol.str_value)
    for symbol, values in seen.items():
        assert len(values) >= (2 if symbol.orig_type == BOOL else 10), symbol.name
