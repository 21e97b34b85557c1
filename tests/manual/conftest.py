"""One clone goes through the tutorial and then the examples, which saves a whole build."""

import harness
import pytest
import reader


@pytest.fixture(scope="session")
def tutorial(shared_folder):
    """The clone and the steps. The last two are ours, and show what the reader is left with."""
    def follow(folder):
        tree = folder / "tree"
        harness.clone(tree)
        steps = reader.follow("tutorial.md", tree)
        return tree, steps + [reader.Step(command, "", reader.shell(tree, command))
                              for command in ("git status --porcelain", "nm build/vmImage")]
    return harness.once(shared_folder, "tutorial", follow)


@pytest.fixture(scope="session")
def extended(tutorial, shared_folder):
    tree = tutorial[0]
    return tree, harness.once(shared_folder, "extending",
                              lambda _: reader.follow("extending.md", tree))
