"""A schedule acts as the source edits that it stands for, and its text reads back."""

import pickle
import runpy

import numpy as np
import pytest

import headrace as hr
from headrace import f32
from headrace.frontend.schedules.edits import edited_sources
from headrace.frontend.schedules.parsing import parse
from tests.agree import assert_agree

SOURCE = '''\
import headrace as hr
from headrace import f32


def scale(row, by):
    for j in range(len(row)):
        row[j] *= by


def halved(value):
    return value / 2


def doubled(value):
    return value * 2


@hr.kernel(reassociate=True)
def many(x: f32[:], y: f32[:], a: f32[:, :], n: int, *, step=1, then=halved):
    """Loops of every spelling, and an é before them."""
    é = f32(0)
    for p, q in zip(x, y):
        é += p * q
    for i in range(0, (n)):
        y[i] += step
    for i in hr.range(
        len(x),
        ii=2,
    ):
        x[i] = then(x[i])
    for i in reversed(hr.range(len(a), flatten=False)):
        scale(a[i], 3)
    return é + sum(v * v for v in x)
'''
TEXT = """schedule 1
set step = 5
set then = doubled
assert a.shape[1] <= 64
assert n <= 100
for i: unroll=2
for i@2: ii=1, vectorize=4
for i@3: pipeline=False
for p: vectorize=8
for scale.j: vectorize=2
for v: vectorize=4"""


def load(path, text):
    path.write_text(text, encoding="utf-8")
    return runpy.run_path(str(path))["many"]


def arguments():
    return np.arange(37, dtype=np.float32), np.ones(37, np.float32), np.ones((5, 9), np.float32), 21


@hr.kernel
def fill(x: f32[:], *, value=1):
    for i in range(len(x)):
        x[i] = value


def test_a_schedule_makes_the_hardware_of_its_edits(tmp_path):
    scheduled = load(tmp_path / "plain.py", SOURCE).configure(schedule=TEXT)
    sites = scheduled._bind(arguments(), {})[0].translation.loops.values()
    ((_, lines),) = edited_sources(scheduled.function, sites, parse(TEXT)).values()
    edited = load(tmp_path / "edited.py", "".join(lines))
    assert "hr.loop(zip(x, y), vectorize=8)" in "".join(lines)
    assert edited.report().resources == scheduled.report().resources
    assert edited.estimate(*arguments()).cycles == scheduled.estimate(*arguments()).cycles
    assert edited.python(*arguments()) == scheduled(*arguments())
    assert_agree(edited, *arguments())


def test_text_reads_back_as_it_was_printed():
    assert str(parse(TEXT)) == str(parse(TEXT.replace("\n", "; "))) == TEXT
    assert parse("set bind = {'fadd': 'a;b#c'}  # why").settings == {"bind": {"fadd": "a;b#c"}}


def test_a_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "fill.schedule"
    path.write_bytes(
        "\ufeffschedule 1\r\n\r\n# café\r\n  for i : vectorize = 4\r\nset value = 7 \r\n".encode()
    )
    kernel = hr.kernel(fill, schedule=path)
    assert kernel.ir() == fill.configure(schedule="for i: vectorize=4", value=7).ir()


def test_a_schedule_outlasts_configure_and_pickle_until_another_replaces_it():
    wide = fill.configure(schedule="for i: vectorize=4; set value = 2").configure(value=3)
    assert pickle.loads(pickle.dumps(wide)).ir() == wide.ir() != fill.configure(value=3).ir()
    assert wide.configure(schedule=None).ir() == fill.configure(value=3).ir()


def test_an_input_past_a_bound_is_refused():
    with pytest.raises(hr.SimulationError, match=r"x.shape\[0\] <= 4.*tune again"):
        fill.configure(schedule="assert len(x) <= 4")(np.zeros(5, np.float32))


@pytest.mark.parametrize(
    ("text", "kind", "cause"),
    [
        ("schedule 2\nanything at all", ValueError, "has format 2"),
        ("for i: ii=1\nfor i vectorize", ValueError, "line 2 of the schedule, 'for i vectorize'"),
        ("for i:", ValueError, "line 1 of the schedule"),
        ("for i: Vectorize=2", ValueError, "no annotation `Vectorize`"),
        ("for i: ii=1; for i: ii=2", ValueError, "`ii` a second time"),
        ("set value = __import__('os')", ValueError, "no Python literal"),
        ("set value = nowhere", ValueError, "no global"),
        ("set value = ...", ValueError, "pass value= beside it"),
        ("set other = 1", TypeError, "no compile-time parameter or option 'other'"),
        pytest.param("#" * 300_000, ValueError, "at most", id="long"),
        (5, TypeError, "schedule must be"),
        ("for j: ii=1", hr.CompileError, "Its loops are i"),
        ("for i: vectorize=0", hr.CompileError, "`vectorize` must be"),
        ("assert len(z) <= 4", hr.CompileError, "no parameter `z`"),
    ],
)
def test_a_wrong_schedule_names_its_fault(text, kind, cause):
    with pytest.raises(kind, match=cause):
        fill.configure(schedule=text).report()
