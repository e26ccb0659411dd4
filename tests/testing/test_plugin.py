"""The plug-in as pytest loads it, from the installed entry point."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from headrace import cache
from tests.agree import needs_compiler
from tests.testing import kernels

pytest_plugins = ["pytester"]

PROJECT = """
import pytest
from tests.testing.kernels import *

@pytest.mark.parametrize("count", [50, 200])
def test_relay(headrace, count):
    headrace.assert_no_regression(KERNEL, *ramps(count))

class TestMany:
    def test_three(self, headrace):
        headrace.assert_no_regression(relay, *ramps(1))
        headrace.assert_no_regression(relay, *ramps(2))
        headrace.assert_no_regression(relay, *ramps(3), name="longest")
"""
KEYS = [
    *(f"TestMany::test_three{label}" for label in ("", " #2", " (longest)")),
    *(f"test_relay[{count}]" for count in (200, 50)),
]
ROOT = Path(__file__).parents[2]
CACHE = cache.directory()  # before pytester moves the home directory, or workers would compile the engine


@pytest.fixture
def run(pytester, monkeypatch):
    """Runs in this process, where the kernels are compiled already."""
    # pytester forgets the modules that a run imports, and NumPy's and LLVM's cannot be imported twice.
    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", lambda _: None)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setenv("HEADRACE_CACHE", str(CACHE))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def run(*options):
        for name in ("test_design", "test_dot"):
            sys.modules.pop(name, None)
        return pytester.runpytest_inprocess(*options)

    return run


def write_project(pytester, kernel="relay"):
    pytester.makepyfile(**{"suite/test_design": PROJECT.replace("KERNEL", kernel)})
    return pytester.path / "suite" / "baselines" / "test_design.json"


def test_a_baseline_is_missed_recorded_met_and_broken(pytester, run, monkeypatch):
    path = write_project(pytester)
    missing = run()
    missing.assert_outcomes(failed=3)
    missing.stdout.fnmatch_lines(['*has no baseline "test_relay[[]50[]]"*', "*--headrace-update*"])
    assert not path.exists()

    run("--headrace-update").stdout.fnmatch_lines(["*test_relay[[]50[]]: relay recorded, at * cycles"])
    assert list(json.loads(path.read_text())["baselines"]) == KEYS
    with monkeypatch.context() as patch:
        patch.chdir(path.parent.parent)
        run().assert_outcomes(passed=3)

    write_project(pytester, "slow_relay")
    broken = run()
    broken.assert_outcomes(failed=2, passed=1)
    broken.stdout.fnmatch_lines(
        ["*relay regressed: * -> * cycles*", "*kernels.py:* in consume: II=1 -> II=3*"]
    )
    broken.stdout.no_fnmatch_line("*headrace/testing/*")


def test_an_update_keeps_the_tests_that_did_not_run_and_a_gain_is_noted(pytester, run):
    path = write_project(pytester)
    run("--headrace-update")
    before = json.loads(path.read_text())["baselines"]
    write_project(pytester, "slow_relay")
    run("--headrace-update", "-k", "50").stdout.fnmatch_lines(["*relay updated, * -> * cycles"])
    after = json.loads(path.read_text())["baselines"]
    assert [key for key in KEYS if before[key] != after[key]] == ["test_relay[50]"]
    write_project(pytester)
    faster = run()
    faster.assert_outcomes(passed=3)
    faster.stdout.fnmatch_lines(["*relay improved, *"])


def test_workers_write_the_file_that_one_process_writes(pytester, run):
    pytest.importorskip("xdist")
    path = write_project(pytester)
    run("--headrace-update")
    alone = path.read_bytes()
    path.unlink()
    result = run("--headrace-update", "-n", "2")
    result.assert_outcomes(passed=3)
    assert path.read_bytes() == alone and result.stdout.str().count("recorded, at") == len(KEYS)


def test_a_missing_compiler_fails_or_skips_on_request(pytester, run, monkeypatch):
    pytester.makepyfile(
        test_design=f"""
        from {kernels.__name__} import *
        def test_total(headrace):
            headrace.assert_agrees(total, noise(4))
        """
    )
    monkeypatch.setenv("CXX", "no-such-compiler")
    failed = run()
    failed.assert_outcomes(failed=1)
    failed.stdout.fnmatch_lines(["*no-such-compiler*", "*--headrace-skip-missing-tools*"])
    run("--headrace-skip-missing-tools").assert_outcomes(skipped=1)
    monkeypatch.setenv("CXX", "false")  # a compiler that fails is not a missing one
    run("--headrace-skip-missing-tools").assert_outcomes(failed=1)


def test_a_project_that_does_not_use_it_imports_nothing_for_it(pytester):
    pytester.makepyfile(
        """
        import sys
        def test_modules(pytestconfig):
            assert pytestconfig.pluginmanager.has_plugin("headrace")
            assert not {"headrace", "numpy", "numba", "llvmlite"} & sys.modules.keys()
        """
    )
    pytester.runpytest_subprocess("-p", "no:hypothesispytest").assert_outcomes(passed=1)


def test_pytest_does_not_rewrite_the_compiler(pytester):
    wheel = pytester.mkdir("headrace-9.dist-info")  # as an installed wheel lists its files
    (wheel / "METADATA").write_text("Name: headrace\nVersion: 9\n")
    (wheel / "entry_points.txt").write_text("[pytest11]\nheadrace = headrace_pytest\n")
    (wheel / "RECORD").write_text("headrace/__init__.py,,\n")
    (pytester.path / "headrace").symlink_to(ROOT / "headrace")
    pytester.makepyfile(
        """
        def test_plain():
            import headrace.errors
            assert "@pytest_ar" not in vars(headrace.errors)
        """
    )
    pytester.runpytest_subprocess("test_pytest_does_not_rewrite_the_compiler.py").assert_outcomes(passed=1)


@needs_compiler
def test_the_example_project_passes(pytester, run):
    shutil.copytree(ROOT / "examples" / "ci", pytester.path / "project")
    run("project").assert_outcomes(passed=4)
