"""`make test` counts truly: no way for a test to go wrong may read as a pass."""

import shutil

import pytest

from trees import ROOT

UNIT_TEST = """
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <cmocka.h>
static char *volatile block;
static volatile int big = 0x7fffffff;
static void good(void **state) { block = malloc(1); free(block); assert_true(big); }
static void other(void **state) { %s; }
int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(good), cmocka_unit_test(other) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
"""


@pytest.fixture
def tree(toy):
    toy.write("tests/unit/one.c", UNIT_TEST % "")
    shutil.copy(ROOT / "tests/unit/build.mk", toy.source / "tests/unit")
    return toy


@pytest.mark.parametrize("fault, sign", [
    ("assert_false(big)", "one.c: other"),
    ("block[0] = 1", "heap-use-after-free"),
    ("big++", "signed integer overflow"),
])
def test_unit_test_fault_fails(tree, fault, sign):
    tree.write("tests/unit/one.c", UNIT_TEST % fault)
    output = tree.make_fails("unit-tests")
    assert sign in output and " passed, 1 failed\n" in output


def test_counts_add_up_and_each_test_is_in_one_suite(tree):
    tree.write("tests/conftest.py", (ROOT / "tests/suites.py").read_text())
    tree.write("tests/quick.list", "tests/test_some.py  # a note\n!tests/test_some.py::test_bad\n")
    tree.write("tests/test_some.py", "import pytest\ndef test_good(): pass\n"
               "def test_bad(): assert 0\ndef test_bad_luck(): pytest.skip()\n")
    tree.write("tests/test_more.py", "import absent_package\n")
    assert tree.make("test").endswith("test: 3 passed, 0 failed, 1 skipped\n")
    tree.write("tests/test_more.py", "def test_more(): pass\n")
    assert "test: 1 passed, 1 failed\n" in tree.make_fails("test-all", "SUITE=rest")
    assert "test: 4 passed, 1 failed, 1 skipped\n" in tree.make_fails("test-all")
    assert tree.make("test", "ARGS=-k test_more").endswith("test: 3 passed, 0 failed\n")
    assert "FAILED pytest: exit status 5" in tree.make_fails("test", "ARGS=-k absent")
