"""Where kernels come from: files of every kind, closures, and constants that change."""

import linecache
import os
import pathlib
import types

import numpy as np
import pytest

import headrace as hr
from headrace import f32
from headrace.frontend.arguments import argument_types
from headrace.frontend.source import KernelSource
from headrace.frontend.translate import translate
from headrace.ir import nodes as ir
from tests.frontend.support import all_of, load, module_from, program_of, ramp
from tests.shared_data import DATA

DOUBLE = "def twice(v: i32):\n    é = v * 2\n    return é\n"


@pytest.mark.parametrize("options", [{"newline": "\r\n"}, {"encoding": "utf-8-sig"}])
def test_line_ends_and_byte_order_marks(tmp_path, options):
    assert hr.kernel(module_from(tmp_path, DOUBLE, **options).twice)(4) == 8


def test_a_caret_counts_characters(tmp_path):
    module = module_from(tmp_path, "def f(größe: i32):\n    return größe + nope\n")
    with pytest.raises(hr.CompileError, match=r"größe \+ nope\n {19}\^{4}$"):
        program_of(module.f)


def edit(module, old, new):
    path = pathlib.Path(module.__file__)
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    os.utime(path, (0, 0))


def test_a_file_edited_after_import_is_refused(tmp_path):
    module = module_from(tmp_path, DOUBLE)
    edit(module, "* 2", "* 3")
    with pytest.raises(hr.CompileError, match="has changed since Python loaded it"):
        hr.kernel(module.twice)(4)


def test_a_file_edited_after_decoration_still_gives_the_function(tmp_path):
    module = module_from(tmp_path, DOUBLE + "@hr.kernel\ndef outer(v: i32):\n    return twice(v)\n")
    edit(module, "* 2", "* 3")
    hr.kernel(module.twice)
    assert module.outer(4) == module.outer.python(4) == 8


def test_a_function_without_source():
    names = {}
    exec("def f(v): return v", names)
    with pytest.raises(hr.CompileError, match="cannot be found"):
        hr.kernel(names["f"])(1)


def test_lambdas_on_one_line():
    functions = [lambda v: v + 1, lambda v: v * 5, lambda v: (lambda w: w - v)(0)]
    assert [hr.kernel(function)(3) for function in functions] == [4, 15, -3]


def test_string_annotations_see_the_enclosing_function(tmp_path):
    path = tmp_path / "postponed.py"
    path.write_text(
        "from __future__ import annotations\n"
        "from typing import NamedTuple\n"
        "import headrace as hr\n"
        "def make(T, size):\n"
        "    class Pair(NamedTuple):\n"
        "        a: T\n"
        "        b: T\n"
        "    def half(v: T) -> Pair:\n"
        "        return v / 2, v\n"
        "    @hr.kernel\n"
        "    def first(x: T[size], y: T[n], *, n=1):\n"
        "        total: T = 1.9\n"
        "        return half(total + x[0] + 0.5)\n"
        "    return first\n"
    )
    kernel = load(path).make(hr.i16, 2)
    arguments = np.array([6, 0], np.int16), np.zeros(1, np.int16)
    for result in (kernel(*arguments), kernel.python(*arguments)):
        assert (result.a, result.b, type(result.a)) == (3, 7, np.int16)


CHANGES = {
    "a global": lambda m: setattr(m, "GAIN", 3),
    "a global's type": lambda m: setattr(m, "GAIN", 2.0),
    "a table's contents": lambda m: m.TABLE.fill(5),
    "a list's item": lambda m: m.NESTED[0].append(1),
    "an attribute": lambda m: setattr(m.SETTINGS, "offset", -0.0),
    "a helper": lambda m: setattr(m, "helper", abs),
    "a default": lambda m: setattr(m.helper, "__defaults__", (9,)),
    "a built-in that is shadowed": lambda m: setattr(m, "len", abs),
    "a closure variable": lambda m: setattr(m.scaled.__closure__[0], "cell_contents", 8),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_constant_makes_a_translation_stale(tmp_path, change):
    module = module_from(
        tmp_path,
        """
        GAIN, TABLE, NESTED, UNUSED = 2, np.arange(4), ([1],), 0
        def helper(v, by=1):
            return v + by
        def make(scale):
            return lambda v: v * scale
        scaled = make(7)
        def kernel(k: i32):
            return scaled(helper(k)) * GAIN + TABLE[k] + len(NESTED[0]) + SETTINGS.offset
        """,
    )
    module.SETTINGS = types.SimpleNamespace(offset=0.0)
    source = KernelSource(module.kernel)
    translation = translate(source, argument_types(source))
    module.UNUSED, module.TABLE = 1, module.TABLE.copy()
    assert translation.is_current()
    CHANGES[change](module)
    assert not translation.is_current()


def test_a_plain_loop_stays_plain():
    def scale(x: f32[:], y: f32[:], a: f32):
        for i in range(len(x)):
            y[i] = a * x[i] + i

    (loop,) = program_of(scale).top.body
    assert (loop.counter.name, [type(statement) for statement in loop.body]) == ("i", [ir.Store])


def test_a_sum_needs_no_copies_flags_or_checks():
    def positive(x: f32[:]):
        acc = 0.0
        for i in range(len(x)):
            if x[i] < 0:
                continue
            acc += x[i]
        return acc

    top = program_of(positive).top
    assert [each.target.name for each in all_of(ir.Assign, top)] == ["acc", "acc"]
    assert not all_of(ir.Check, top)


def test_a_swap_has_two_states():
    def sweep(u, v, n):
        for _ in range(n):
            for i in range(len(u)):
                v[i] = u[i]
            u, v = v, u

    assert len(all_of(ir.Store, program_of(sweep, ramp(2), ramp(2), 1).top)) == 2


def test_the_kernels_that_vitis_has_measured_translate():
    paths = sorted((DATA / "vitis_results").glob("*/*.py"))
    if not paths:
        pytest.skip("the Vitis results are not in ../shared/data")
    count = 0
    for path in paths:
        if any(name in path.read_text() and not hasattr(hr, name[3:]) for name in ("hr.Int", "hr.UInt")):
            continue
        module = load(path)
        for case in getattr(module, "CASES", None) or [module.CASE]:
            assert program_of(case["kernel"]).top.body
            count += 1
    assert count > 100


def test_reports_and_errors_show_the_lines_that_were_compiled(tmp_path):
    text = "@hr.kernel\ndef total(x: f32[:], n: int):\n    for i in range(n):\n        x[i] += 1\n"
    module = module_from(tmp_path, text)
    run = module.total.simulate(ramp(4, np.float32), 4)
    edit(module, "@hr.kernel", "# moved\n" * 9 + "@hr.kernel")
    linecache.checkcache()
    page = run.html(tmp_path / "report.html").read_text("utf-8")
    assert "x[i] += " in page and "# moved" not in page
    assert "moved" not in run.emit(tmp_path / "project").read_text("utf-8")
    with pytest.raises(hr.SimulationError, match=r"x\[i\] \+= 1"):
        module.total(ramp(4, np.float32), 5)
