import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from headrace.testing import BaselineError, assert_no_regression, store
from tests.testing.kernels import consume, line_of, noise, ramps, relay, reordered, slow_relay, total


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "new" / "cycles.json"
    assert_no_regression(relay, *ramps(), path=path, key="a", update=True)
    return path


def check(path, kernel=relay, key="a", count=200, **options):
    return assert_no_regression(kernel, *ramps(count), path=path, key=key, **options)


def test_a_regression_names_the_loop_the_tasks_and_the_stream(path):
    with pytest.raises(AssertionError) as failure:
        check(path, slow_relay)
    text = str(failure.value)
    assert f"kernels.py:{line_of(consume, 1)} in consume: II=1 -> II=3. The loop asks for ii=3." in text
    assert "Tasks:\n  consume: busy " in text and "blocked 0 -> " in text
    assert "link: depth 8 -> 2; it fills" in text


def test_a_loop_is_followed_when_its_line_moves(path):
    assert_no_regression(reordered, noise(999), path=path, key="b", update=True)
    path.write_text(path.read_text().replace('"line": ', '"line": 1'))
    with pytest.raises(
        AssertionError, match=rf"kernels.py:{line_of(total, 3)} in total: II=1 -> II=7.*`acc`"
    ):
        assert_no_regression(total, noise(999), path=path, key="b")


def test_one_cycle_more_fails_unless_there_is_slack(path):
    cycles = check(path).baseline
    path.write_text(path.read_text().replace(f'"cycles": {cycles}', f'"cycles": {cycles - 1}'))
    assert check(path, slack=0.01).baseline == cycles - 1
    with pytest.raises(AssertionError, match=r"\(\+1, "):
        check(path)


def test_a_missing_baseline_or_a_smaller_job_fails(path):
    with pytest.raises(AssertionError, match='no baseline "b"'):
        check(path, key="b")
    with pytest.raises(AssertionError, match="no baseline"):
        check(path.with_name("absent.json"))
    with pytest.raises(AssertionError, match=r"array\[200\].*array\[10\]"):
        check(path, count=10)
    assert list(path.parent.iterdir()) == [path]


def test_the_file_holds_no_directory(path):
    assert "/" not in path.read_text() and json.loads(path.read_text())["version"] == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same_and_is_not_rewritten(path, encoding):
    records = store.read(path)
    path.write_text(path.read_text(), encoding, newline="\r\n")
    saved = path.read_bytes()
    check(path, update=True)
    assert store.read(path) == records and path.read_bytes() == saved


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "damaged: .*line"),
        (lambda text: "", "damaged"),
        (lambda text: "[]", "does not say"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2.*Upgrade"),
        (lambda text: text.replace('    "a"', '<<<<<<< HEAD\n    "a"'), "merge conflict"),
        (lambda text: text.replace('"target"', '"cycles"'), '"cycles" is there twice'),
        (lambda text: text.replace('"cycles": ', '"cycles": NaN, "old": '), "cycles cannot be nan"),
        (lambda text: text.replace('"busy"', '"bussy"'), 'has no "busy"'),
    ],
)
@pytest.mark.parametrize("update", [False, True])
def test_a_damaged_or_newer_file_is_refused_and_kept(path, damage, message, update):
    path.write_text(text := damage(path.read_text()))
    with pytest.raises(BaselineError, match=message):
        check(path, key="b", update=update)
    assert path.read_text() == text


def test_a_write_that_fails_leaves_the_old_file(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = path.read_text()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(BaselineError, match="No space"):
        check(path, key="b", update=True)
    assert path.read_text() == before and list(path.parent.iterdir()) == [path]


def test_writers_at_once_lose_nothing(path):
    record, keys = store.read(path)["a"], [f"k{n:02}" for n in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: store.write(path, key, record), keys))
    assert list(store.read(path)) == ["a", *keys]


def test_the_plain_functions_need_no_pytest():
    program = "import sys, headrace.testing; sys.exit('pytest' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
