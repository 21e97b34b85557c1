"""`make TRACE=lockstats`."""

from trees import ROOT

FRAGMENT = "arch/x86/configs/lockstats.config"


def test_turns_the_option_on_without_a_clean(toy):
    toy.append("Kconfig", 'config PROFILING_LOCKS\n\tbool "Locks"\n\tdepends on PROFILING\n')
    toy.write(FRAGMENT, (ROOT / FRAGMENT).read_text())
    toy.append("kernel/plain.c", "#ifdef CONFIG_PROFILING_LOCKS\nint lock_code;\n#endif\n")
    toy.make("quiet.config", "all")
    assert "lock_code" not in toy.symbols()
    toy.make("TRACE=lockstats")
    assert "lock_code" in toy.symbols() and toy.settings()["PROFILING_LOCKS"] == "y"
    assert toy.compiled("TRACE=lockstats") == set()
    assert "only TRACE=lockstats" in toy.make_fails("TRACE=ftrace")
