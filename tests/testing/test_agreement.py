from typing import NamedTuple

import numpy as np
import pytest

import headrace as hr
from headrace import c64, f32, f64, i32
from headrace.testing import assert_agrees, difference
from headrace.testing.differences import Tolerance, first_difference
from headrace.testing.outcomes import copies
from tests.agree import needs_compiler
from tests.testing.kernels import noise, ramps, relay, reordered, total


class Pair(NamedTuple):
    low: object
    high: object


def spoiled(kernel, back_end, spoil):
    """The kernel with a fault in one back end, which stands for a miscompile."""
    copy = kernel.configure()
    copy._builds = kernel._builds
    setattr(copy, back_end, lambda *args: spoil(kernel(*args), *args))
    return copy


@needs_compiler
def test_agreement_gives_the_outcome_and_leaves_the_arguments():
    x, y = ramps()
    outcome = assert_agrees(relay, x, y)
    assert np.array_equal(outcome.arguments[1], x + 1) and not y.any()


@pytest.mark.parametrize(
    ("back_end", "heading"), [("python", "from CPython"), ("csim", r"the C\+\+ differs")]
)
def test_a_failure_names_the_back_end_and_the_first_element(back_end, heading):
    def spoil(_, x, y):
        y[[17, 40]] = -1

    with pytest.raises(AssertionError, match=rf"(?s){heading}.*y\[17\] is .*\(2 of 200 elements differ\)"):
        assert_agrees(spoiled(relay, back_end, spoil), *ramps(), csim=back_end == "csim")


def test_one_bit_fails_a_plain_kernel_and_the_cpp_of_any():
    def next_up(value, _):
        return np.nextafter(value, f32(np.inf))

    with pytest.raises(AssertionError, match="CPython"):
        assert_agrees(spoiled(total, "python", next_up), noise(100), csim=False)
    with pytest.raises(AssertionError, match=r"C\+\+"):
        assert_agrees(spoiled(reordered, "csim", next_up), noise(100), rtol=0.1)


@pytest.mark.parametrize("offset", [0, 1], ids=["cancelling", "positive"])
def test_a_reordered_sum_agrees_and_a_lost_term_does_not(offset):
    x = noise(1000)
    x += offset - x.mean()
    assert reordered(x) != total(x)
    assert_agrees(reordered, x, csim=False)
    assert difference(reordered, total, x) is None
    assert "the result is" in difference(reordered, total, x, rtol=0)
    for loss in (x.max(), -x.max(), f32(1e6)):
        with pytest.raises(AssertionError, match="because of reassociate=True"):
            assert_agrees(spoiled(reordered, "python", lambda value, _: value - loss), x, csim=False)


def test_the_tolerance_is_that_of_the_sum_and_not_of_the_result():
    @hr.kernel(reassociate=True)
    def widened(x: f32[:]) -> f64:
        return total(x)

    assert assert_agrees(widened, noise(1000), csim=False).value != widened.python(noise(1000))


@pytest.mark.parametrize(
    ("function", "dtype", "cause"),
    [
        (lambda v: np.exp(v) - np.sin(v), f32, "(exp|sin)"),
        (lambda v: v**7, f32, "a power"),
        (lambda v: v * v / (v + 1j), c64, "complex arithmetic"),
    ],
)
def test_what_numpy_rounds_otherwise_has_a_small_tolerance(function, dtype, cause):
    @hr.kernel
    def apply(x):
        for i in range(len(x)):
            x[i] = function(x[i])

    x = noise(500, dtype)
    assert_agrees(apply, x, csim=False)
    with pytest.raises(AssertionError, match=f"because of {cause} at .*test_agreement.py"):
        assert_agrees(spoiled(apply, "python", lambda _, x: np.multiply(x, 1.001, out=x).base), x, csim=False)


def test_a_sum_agrees_whatever_the_order_in_memory():
    @hr.kernel
    def whole(a: f32[:, :]):
        return a.sum()

    a = noise(6000).reshape(60, 100).T
    assert assert_agrees(whole, a, csim=False).value == a.copy().sum() != a.sum()


def test_a_python_number_adopts_the_type_that_the_kernel_gives_it():
    @hr.kernel
    def floor(x: f32):
        return max(0.1, x)

    @hr.kernel
    def fixed_floor(x: Q):
        return x if x > 1 else 1

    assert assert_agrees(fixed_floor, Q(0), csim=False).value == Q(1)
    assert assert_agrees(floor, f32(0), csim=False).value.dtype == np.float32


@needs_compiler
def test_streams_and_nans_agree():
    @hr.kernel
    def ratios(source: hr.Stream[f32], sink: hr.Stream[f32], n: int):
        for _ in range(n):
            value = source.get()
            sink.put(value / value)

    sink = []
    tokens = assert_agrees(ratios, f32([2, 0, np.inf]), sink, 3).arguments[1]
    assert np.array_equal(tokens, [1, np.nan, np.nan], equal_nan=True) and sink == []


@needs_compiler
def test_a_design_that_polls_is_compared_by_a_key():
    def send(link, first):
        for i in range(20):
            link.put(i32(first + i))

    def merge(links, y):
        at = 0
        while at < len(y):
            for side in hr.range(2, unroll=True):
                ok, value = links[side].try_get()
                if ok:
                    y[at] = value
                    at += 1

    def dawdle(link):
        for i in hr.range(20, ii=40):
            link.put(i32(100 + i))

    @hr.kernel
    def race(y: i32[:]):
        links = [hr.stream(i32) for _ in range(2)]
        with hr.dataflow():
            send(links[0], 0)
            dawdle(links[1])
            merge(links, y)

    y = np.zeros(40, np.int32)
    with pytest.raises(AssertionError, match=r"non-blocking access at .*test_agreement.py:\d+"):
        assert_agrees(race, y)
    assert_agrees(race, y, key=lambda outcome: np.sort(outcome.arguments[0]))


def test_a_missing_compiler_or_header_is_an_error(monkeypatch):
    monkeypatch.setattr("headrace.backend_hls.toolchain._header_directories", tuple)
    with pytest.raises(hr.ToolError, match=r"headers|no C\+\+ compiler"):
        assert_agrees(relay, *ramps())
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(hr.ToolError, match="no-such-compiler"):
        assert_agrees(total, noise(4))


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="nothing to compare"):
        assert_agrees(total, noise(4), python=False, csim=False)
    with pytest.raises(ValueError, match="rtol"):
        assert_agrees(total, noise(4), rtol=np.nan)
    with pytest.raises(TypeError, match=r"hr\.kernel"):
        assert_agrees(len, noise(4))
    x, _ = ramps()
    with pytest.raises(ValueError, match="overlap"):
        assert_agrees(relay, x[1:], x[:-1])


Q = hr.Fixed(16, 4)


@pytest.mark.parametrize(
    ("actual", "expected", "text"),
    [
        (f32(0), f32(-0.0), "v is 0.0, not -0.0"),
        (f32(1), f64(1), "v is float32, not float64"),
        (np.eye(2), np.ones((2, 2)), "v[0, 1] is 0.0, not 1.0 (2 of 4 elements differ)"),
        (np.zeros(2), np.zeros(3), "v is float64[2], not float64[3]"),
        (Pair(1, [2, 3]), Pair(1, [2, 4]), "v.high[1] is 3, not 4"),
        ([1, 3], [1, 2, 3], "v has 2 items, not 3, and v[1] is 3, not 2"),
        (None, 0, "v is None, not 0"),
        (Q.array([1, 2.5]), Q.array([1, 2.25]), "v[1] is 2.5, not 2.25 (1 of 2 elements differ)"),
        (c64(complex(np.nan, 1)), c64(complex(np.nan, 2)), "v is (nan+1j), not (nan+2j)"),
        (hr.Int(100).array([1 << 90]), hr.Int(100).array([1 << 90]), None),
        (f32(np.nan), -f32(np.nan), None),
    ],
)
def test_differences_in_words(actual, expected, text):
    assert first_difference(actual, expected, "v") == text


@pytest.mark.parametrize(("one", "other"), [(np.nan, 1.0), (1.0, np.inf), (np.inf, -np.inf), (100, 101)])
def test_no_tolerance_excuses_a_nan_an_infinity_or_an_integer(one, other):
    assert first_difference(one, other, "v", Tolerance(10, 10))
    assert first_difference(one, one, "v", Tolerance(10, 10)) is None


def test_copies_keep_strides_flags_overlaps_and_types():
    base = np.arange(24.0).reshape(4, 6)
    given = [base[::-1, ::2], Pair(base.T, [base[1]]), np.broadcast_to(f32(1), 5), Q.array([1.5, 2])[::-1]]
    strided, pair, frozen, fixed = copied = copies(given)
    assert first_difference(copied, given, "copies") is None
    assert strided.strides == given[0].strides and not frozen.flags.writeable and fixed.number_type is Q
    pair.high[0][0] = -1
    assert pair.low[0, 1] == strided[2, 0] == -1 and base[1, 0] == 6
