"""What the tests of the heatmap and of stack sampling share."""

import math

DETERMINISTIC = ("--no-bench", "--deterministic", "--cpus", 2, "--memory-nodes", 0)


def kpctl(words):
    return f"echo {words} > /prof/kpctl"


def commands(*lines):
    return tuple(word for line in lines for word in ("-c", line))


def assert_share(count, total, share):
    """Within four standard errors, of enough samples for that to mean something."""
    assert total >= 1000
    assert abs(count / total - share) <= 4 * math.sqrt(share * (1 - share) / total), (count, total)
