"""Fixtures for the tests of the build system."""

import pytest

pytest.register_assert_rewrite("trees")

from trees import toy_tree  # noqa: E402


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DISABLE", "1")  # a cache would make any two builds agree
    return toy_tree(tmp_path / "toy")


@pytest.fixture
def built(toy):
    toy.make()
    return toy
