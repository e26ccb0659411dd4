"""`vectorize`, the words and streams that feed it, and the float reductions of any pipeline."""

import inspect
import re
from typing import Annotated, NamedTuple

import numpy as np
import pytest

import headrace as hr
from benchmarks.passes.vectors import CASES
from headrace import f32, i32
from tests.agree import MISSING_TOOLS, assert_agree
from tests.passes import vector_kernels as kernels
from tests.passes.vector_kernels import ARGUMENTS, load, numbers, store

# Factors that are powers of two and not, wider than the port and narrower. The C++ takes the last.
FACTORS = {
    kernels.sums: (1, 5),
    kernels.extremes: (1, 3),
    kernels.views: (3, 16),
    kernels.neighbours: (5,),
    kernels.rows: (4,),
    kernels.columns: (8,),
    kernels.narrow_port: (4, 7),
    kernels.diamond: (4,),
    kernels.regrouped: (3,),
}


def ones(n, dtype=np.float32):
    return np.ones(n, dtype)


@pytest.mark.parametrize(
    ("function", "v"), [(f, v) for f in FACTORS for v in FACTORS[f]], ids=lambda p: getattr(p, "__name__", p)
)
def test_any_size_gives_what_python_gives(function, v):
    kernel = hr.kernel(function, reassociate=function is not kernels.extremes).configure(v=v)
    rng = np.random.default_rng(v)
    for n in (0, 1, v, v + 1, 32, *rng.integers(2, 90, 5)):
        assert_agree(kernel, *ARGUMENTS[function](rng, int(n)), csim=v == FACTORS[function][-1])


@pytest.mark.parametrize("name", CASES)
def test_the_modelled_rate(name):
    kernel, arguments, work, rate = CASES[name]()
    assert work / kernel.estimate(*arguments).cycles >= rate


def test_the_simulator_and_the_cpp_round_a_reordered_sum_alike():
    kernel = CASES["dot, v=16"]()[0]
    x = np.random.default_rng(0).standard_normal(1003).astype(np.float32)
    assert kernel(x, x) == pytest.approx(x.astype(float) @ x, rel=1e-5)
    if not MISSING_TOOLS:
        assert kernel.csim(x, x) == kernel(x, x)


def test_a_sum_of_negative_zeros_stays_negative():
    def zeros(x: f32[:]):
        acc = f32(-0.0)
        for i in hr.range(len(x), vectorize=4):
            acc += x[i]
        return acc

    assert np.signbit(hr.kernel(zeros, reassociate=True)(-np.zeros(5, np.float32)))


def test_a_plain_sum_is_left_alone_without_permission_or_optimisation():
    kernel, arguments, _, _ = CASES["f32 sum"]()
    for changes in ({"reassociate": False}, {"optimize": False}):
        assert [loop.ii for loop in kernel.configure(**changes).report(*arguments).loops] == [7]


def test_the_annotation_alone_is_honoured_without_optimisation():
    kernel, arguments, work, rate = CASES["dot, v=16"]()
    assert work / kernel.configure(optimize=False).estimate(*arguments).cycles >= rate


def test_the_cpp_declares_the_wide_ports_and_asks_for_its_bursts(tmp_path):
    kernel, arguments, _, _ = CASES["axpy, v=16"]()
    kernel.emit(tmp_path, *arguments)
    text = (tmp_path / "axpy.cpp").read_text()
    assert "hr::Port<512> x, hr::Port<512> y" in text and text.count(".request(") == 3
    assert f"depth={-(-len(arguments[1]) // 16)} " in text and (tmp_path / "headrace_words.h").exists()


def test_arrays_that_share_a_bundle_stay_correct_and_the_limit_says_so():
    def add(x: Annotated[i32[:], hr.axi(bundle="a")], y: Annotated[i32[:], hr.axi(bundle="a")], z: i32[:]):
        for i in hr.range(len(z), vectorize=4):
            z[i] = x[i] + y[i]

    kernel = hr.kernel(add, optimize=False)
    assert_agree(kernel, *(np.arange(7, dtype=np.int32) for _ in "xyz"), csim=False)
    assert "one word a cycle" in kernel.report().loops[0].limit


def test_an_assert_sees_the_running_value_of_a_reduction():
    def bounded(x: i32[:]):
        total = i32(0)
        for i in hr.range(len(x), vectorize=4):
            total += x[i]
            assert total < 5
        return total

    assert_agree(bounded, np.array([4, -4, 4, -4, 3], np.int32), csim=False)
    with pytest.raises(hr.SimulationError, match="total < 5"):
        hr.kernel(bounded)(np.array([4, 1, -4, -4], np.int32))


def copy_through(x: f32[:], y: f32[:], *, first=4, second=4):
    link = hr.stream(f32)
    with hr.dataflow():
        load(x, link, first)
        store(link, y, second)


@pytest.mark.parametrize("second", [4, 3])
def test_a_wide_stream_still_notices_counts_that_differ(second):
    kernel = hr.kernel(copy_through).configure(second=second)
    assert kernel.simulate(ones(10), ones(10)).streams["link"].tokens == 3
    with pytest.raises(hr.SimulationError, match="tokens are left"):
        kernel(ones(10), ones(9))
    with pytest.raises(hr.SimulationError, match="more tokens"):
        kernel(ones(10), ones(11))


def test_a_stream_with_one_vectorised_end_says_what_it_costs():
    kernel = hr.kernel(copy_through).configure(second=1)
    assert_agree(kernel, numbers(np.random.default_rng(0), 11), ones(11), csim=False)
    report = kernel.report()
    assert report.loops[0].ii == 4 and "vectorise the loops at both ends" in report.loops[0].limit
    assert "its other end is not in a vectorised loop" in str(report)


def test_paths_that_rejoin_at_a_plain_loop_stay_narrow_and_live():
    kernel = hr.kernel(kernels.diamond).configure(v=8, last=1)
    run = kernel.simulate(ones(50), y := ones(50))
    assert (y == 2).all() and [run.streams[name].tokens for name in ("source", "left")] == [7, 50]


def prefix_sum(x: i32[:]):
    total = i32(0)
    for i in hr.range(len(x), vectorize=4):
        total += x[i]  # <- here
        x[i] = total


def shifted(x: i32[:]):
    for i in hr.range(3, len(x), vectorize=4):
        x[i] = x[i - 3]  # <- here


def histogram(x: i32[:]):
    for i in hr.range(len(x), vectorize=4):
        x[x[i]] += 1  # <- here


def search(x: i32[:]):
    for i in hr.range(len(x), vectorize=4):
        if x[i]:
            break  # <- here
        x[i] = 1


def outer(x: i32[:]):
    for i in hr.range(len(x), vectorize=4):
        for j in range(len(x)):  # <- here
            x[i] += j


def rows(a: i32[:, :]):
    assert a.shape[1] <= 512
    for i in hr.range(len(a), vectorize=4):
        for j in range(a.shape[1]):  # <- here
            a[i, j] += j


def too_wide(x: i32[:]):
    for i in hr.range(len(x), vectorize=2048):  # <- here
        x[i] = 0


@pytest.mark.parametrize("function", [prefix_sum, shifted, histogram, search, outer, rows, too_wide])
def test_what_cannot_be_vectorised_is_refused_at_its_line(function):
    with pytest.raises(hr.CompileError, match="cannot be honoured") as caught:
        hr.kernel(function).report()
    lines, first = inspect.getsourcelines(function)
    (marked,) = (first + n for n, line in enumerate(lines) if "<- here" in line)
    assert re.search(rf"test_vectorize.py:{marked}\b", str(caught.value))


def test_lanes_that_share_words_may_hold_a_bounded_loop_and_the_report_counts_its_copies():
    def fir(x: i32[:], w: i32[:], y: i32[:]):
        assert len(w) <= 40
        for i in hr.range(len(y), vectorize=32):
            total = i32(0)
            for k in range(len(w)):
                total += w[k] * x[i + k]
            y[i] = total

    assert any("1,280 copies" in remark.text for remark in hr.kernel(fir).report().remarks)


def test_a_load_that_needs_an_earlier_group_is_not_read_ahead():
    def far(x: i32[:]):
        for i in hr.range(4, len(x), vectorize=4):
            x[i] += x[i - 4]

    assert_agree(far, np.arange(43, dtype=np.int32))


def test_records_of_vectors_widen_into_a_nested_region():
    class Sample(NamedTuple):
        key: i32
        pair: f32[2]

    def source(x, out):
        for r in range(x.shape[0]):
            for i in hr.range(x.shape[1], vectorize=4):
                pair = hr.empty(2, f32)
                pair[0], pair[1] = x[r, i], -x[r, i] + 1
                out.put(Sample(i32(i), pair))

    def sink(samples, y):
        for i in hr.range(len(y), vectorize=4):
            sample = samples.get()
            y[i] = f32(sample.key) + sample.pair[0] * sample.pair[1]

    def nested(samples, y):
        with hr.dataflow():
            sink(samples, y)

    @hr.kernel
    def records(x: f32[:, :], y: f32[:]):
        samples = hr.stream(Sample)
        with hr.dataflow():
            source(x, samples)
            nested(samples, y)

    x = numbers(np.random.default_rng(0), 3, 7)
    assert_agree(records, x, ones(21), csim=False)
    assert records.simulate(x, ones(21)).streams["samples"].tokens == 6
