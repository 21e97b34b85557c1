"""A test that is renamed must not drop out of `make test` unnoticed."""

import suites


def test_every_entry_names_a_test():
    for entry in suites.entries():
        file, _, case = entry.lstrip("!").partition("::")
        function = case.partition("[")[0]
        assert (f"def {function}(" if case else "def test_") in (suites.ROOT / file).read_text()
