"""Fixtures that build images and boot them, sharing both among tests and pytest-xdist workers.

    def test_help_lists_poweroff(boot):
        run = boot("--no-bench", "-c", "help")
        assert "poweroff" in run.log
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "exact_runs")

import harness  # noqa: E402
from suites import (pytest_addoption, pytest_collection_modifyitems,  # noqa: E402, F401
                    pytest_ignore_collect)


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """A folder that all workers of this session see."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shared"


@pytest.fixture(scope="session", autouse=True)
def compiler_cache(shared_folder):
    """Most objects are the same in all of the session's kernels. It starts empty, unless
    LEGOPROF_TEST_CCACHE names one to keep."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "/usr/lib/ccache", prepend=os.pathsep)
        patch.setenv("CCACHE_DIR",
                     os.environ.get("LEGOPROF_TEST_CCACHE") or str(shared_folder / "ccache"))
        # Each build has a folder of its own, which must not make its objects differ.
        patch.setenv("CCACHE_NOHASHDIR", "1")
        yield


@pytest.fixture(scope="session", autouse=True)
def host_tools(shared_folder, compiler_cache):
    """Those of build/ may be missing, or older than the source."""
    def build(folder):
        harness.make(folder, "trace-tool", "replay-tool")
        return folder

    folder = harness.once(shared_folder, "host tools", build)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEGOPROF_TRACE_TOOL", str(folder / "lego-trace"))
        patch.setenv("LEGOPROF_REPLAY_TOOL", str(folder / "lego-replay"))
        yield


@pytest.fixture(scope="session")
def build_image(shared_folder):
    """build_image("tests.config", "CONFIG_X=n", variables=["CC=clang"]) gives a vmImage's path."""
    def build(*settings, variables=()):
        return harness.once(shared_folder, ("image", settings, tuple(variables)),
                            lambda folder: harness.build_image(folder, settings, variables))
    return build


@pytest.fixture(scope="session")
def default_image(build_image):
    return build_image()


@pytest.fixture(scope="session")
def tests_image(build_image):
    """The default image plus the in-kernel tests and the `fault` command."""
    return build_image("tests.config")


@pytest.fixture(scope="session")
def boot(build_image, shared_folder):
    """boot(*arguments, image=None, status=0) gives the harness.Boot of that `legoprof run`.

    Equal calls share one boot, so leave its folder as it is; `repeat=N` asks for another.
    The exit status must be `status`, unless that is None.
    """
    def run(*arguments, image=None, status=0, repeat=0):
        image = image or build_image()
        result = harness.once(shared_folder, ("boot", image, arguments, repeat),
                              lambda folder: harness.Launch(folder, image, arguments).finish())
        return result if status is None else result.expect(status)
    return run


@pytest.fixture
def launch(build_image, tmp_path_factory):
    """launch(*arguments, image=None) starts a harness.Launch, which cannot outlive the test."""
    launches = []

    def start(*arguments, image=None, **options):
        launches.append(harness.Launch(tmp_path_factory.mktemp("run"), image or build_image(),
                                       arguments, **options))
        return launches[-1]

    yield start
    for each in launches:
        each.kill()


@pytest.fixture(scope="session")
def program(shared_folder):
    """program("scenes", "gcc", "-static") builds tests/programs/scenes.c, and gives its path."""
    def build(name, compiler, *flags):
        def compile_into(folder):
            source = harness.ROOT / f"tests/programs/{name}.c"
            result = subprocess.run([compiler, "-o", folder / name, source, "-pthread", *flags],
                                    capture_output=True, text=True, timeout=harness.BUILD_SECONDS)
            assert result.returncode == 0, result.stderr
            return folder / name
        return harness.once(shared_folder, ("program", name, compiler, flags), compile_into)
    return build


@pytest.fixture(scope="session")
def busybox():
    path = shutil.which("busybox")
    assert path, "install busybox-static, or run scripts/bootstrap test"
    return Path(path)
