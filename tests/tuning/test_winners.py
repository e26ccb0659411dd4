"""The winner is a right one, is checked, and its text and edits give it back."""

import math
import runpy
import signal
import subprocess
import sys

import numpy as np
import pytest

import headrace as hr
from headrace import f32, i32
from headrace.frontend.schedules.edits import edited_sources
from headrace.frontend.schedules.parsing import parse
from headrace.tuning import checking
from tests.tuning.test_search import tune

X = np.ones(3000, np.float32)
THRICE = "a closure of the module"
SOURCE = '''\
"""A module that imports neither `hr` nor `np`."""
from __future__ import annotations
from math import sin
from headrace import f32, kernel


def times(factor):
    return lambda value: factor * value


twice, thrice = times(2), times(3)


@kernel
def fill(x: f32[:], *, unused=0):
    for i in range(len(x)):
        x[i] = 1
'''


@hr.kernel
def count_up(x: f32[:], *, rounds=8):
    for _ in range(rounds):
        for i in range(len(x)):
            x[i] += 1


def space_only(*args, **options):
    return tune(*args, annotate=False, **options)


def load(path, text):
    path.write_text(text)
    return runpy.run_path(str(path))


def test_a_quick_wrong_setting_does_not_rule_out_the_right_one():
    tuning = space_only(count_up, X, space={"rounds": [1, 8]})
    assert [point.status for point in tuning.table] == ["wrong values", "ok"]
    assert tuning.best.constants["rounds"] == 8 and tuning.is_complete


def test_a_point_that_lost_in_one_search_is_timed_again_without_its_rival(tmp_path):
    path = tmp_path / "search.jsonl"
    first = space_only(count_up, X, space={"clock_mhz": [300, 100]}, journal=path)
    assert [point.status for point in first.table] == ["ok", "slower"]
    assert space_only(count_up, X, space={"clock_mhz": [300, 100]}, journal=path).resumed == 2
    assert space_only(count_up, X, space={"clock_mhz": [100]}, journal=path).run.report.clock_mhz == 100


def test_a_budget_of_cycles_holds_at_every_clock():
    cycles = count_up.configure(clock_mhz=200).estimate(X).cycles
    tuning = space_only(count_up, X, space={"clock_mhz": [200, 450]}, budget={"cycles": cycles})
    assert tuning.run.cycles == cycles


@pytest.mark.parametrize(
    "value",
    [
        np.float32(0.1),
        np.int8(3),
        math.inf,
        np.float64,
        float,
        hr.f64,
        hr.Fixed(16, 8),
        np.sin,
        "a; b",
        THRICE,
    ],
    ids=repr,
)
def test_text_and_edits_give_back_the_very_setting(value, tmp_path):
    module = load(tmp_path / "plain.py", SOURCE)
    kernel, value = module["fill"], module["thrice"] if value is THRICE else value
    text = space_only(kernel, X, space={"unused": [value]}).schedule + "\nfor i: vectorize=4"
    scheduled = kernel.configure(schedule=text)
    sites = scheduled._bind([X], {})[0].translation.loops.values()
    ((_, lines),) = edited_sources(kernel.function, sites, parse(text)).values()
    edited = load(tmp_path / "edited.py", "".join(lines))
    assert edited["fill"].estimate(X).cycles == scheduled.estimate(X).cycles < len(X) / 2
    found = scheduled.constants["unused"]
    assert found == value and type(found) is type(value)
    assert edited["fill"].function.__kwdefaults__["unused"] in (value, edited["thrice"])


def test_a_schedule_calls_nothing_but_number_types():
    with pytest.raises(ValueError, match="no number type"):
        count_up.configure(schedule="set rounds = print('called')")


def test_a_fixed_size_is_not_cut_for_the_check(monkeypatch):
    @hr.kernel
    def rows(a: f32[:, 256]):
        for i in range(len(a)):
            for j in range(256):
                a[i, j] += 1

    monkeypatch.setattr(checking, "MOST_WORK", 1000)
    assert space_only(rows, hr.like((300, 256), f32)).checked_on == "random inputs, 300 cut to 75"


def test_random_integers_show_a_type_that_is_too_narrow():
    @hr.kernel
    def copy(x: i32[:], y: i32[:], *, through=i32):
        for i in range(len(x)):
            y[i] = through(x[i])

    x = hr.like(100, i32)
    assert space_only(copy, x, x, space={"through": [hr.i8]}).table[0].status == "wrong values"


def test_a_winner_that_cannot_be_checked_warns():
    @hr.kernel
    def picky(x: f32[:]):
        assert x[0] < 0

    with pytest.warns(UserWarning, match="NOT checked"):
        assert not space_only(picky, hr.like(5, f32)).checked_on


def test_workers_end_when_the_search_is_killed(tmp_path):
    """They hold the script's output open, so reading it to its end waits for them."""
    dying = (
        "import os, signal, headrace as hr\n"
        "from headrace.tuning.journal import Journal\n"
        "Journal.keep = lambda *outcome: os.kill(os.getpid(), signal.SIGKILL)\n"
        "hr.tune(fill, hr.like(9, f32), workers=1)\n"
    )
    (tmp_path / "script.py").write_text(SOURCE + dying)
    ended = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, timeout=120)
    assert ended.returncode == -signal.SIGKILL
