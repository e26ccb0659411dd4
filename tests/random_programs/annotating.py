"""Puts random annotations on the loops of a plain kernel, and checks whatever compiles."""

import copy
import inspect
import linecache
import random
import re
import runpy
from typing import NamedTuple

import numpy as np

import headrace as hr
from benchmarks.passes import suite
from tests.agree import assert_same_bits
from tests.random_programs.nests import nest

ANNOTATIONS = {
    "vectorize": [2, 3, 4, 4, 8, 16],
    "interleave": [2, 3, 4, 8, 16],
    "replicate": [2, 3, 4],
    "chain": [2, 3, 4],
    "unroll": [2, 3, 4, True],
    "ii": [1, 1, 2, 5],
}
# How likely each is, in that order. Most go where they can apply, since a refusal checks little.
ON_INNERMOST = [0.6, 0.03, 0.15, 0.01, 0.2, 0.15]
ON_OUTER = [0.2, 0.5, 0.35, 0.02, 0.12, 0.05]
ON_TIME_STEPS = [0.02, 0.05, 0.05, 0.8, 0.1, 0.02]
# What the tuner ends with: the kinds of nest, and then the annotations of their loops, from the outermost.
WIDE_DESIGNS = [
    (["sparse", "sparse", "ragged"], [{"replicate": [1, 1, 2, 3, 8]}, {"vectorize": [2, 3, 4, 8, 16]}]),
    (["gemv", "gemv", "row_sums", "grid"], [{"replicate": [9, 12, 16]}, {"vectorize": [1, 4, 8]}]),
    (
        ["recurrence", "local_row", "two_sweeps", "two_sweeps", "free"],
        [{"vectorize": [1, 2, 8], "interleave": [2, 5, 32], "replicate": [1, 1, 7]}],
    ),
    (["steps_2d"], [{"chain": [2, 3, 5]}, {}, {"vectorize": [8, 16, 32]}]),
    (["steps_1d"], [{"chain": [2, 3, 5]}, {"vectorize": [8, 16, 32]}]),
]
SUITE_PRELUDE = "import math\nimport headrace as hr\nfrom headrace import f32, i32, u8\n\nMOST = 256\n\n\n"
ANNOTATION = re.compile(rf", (?:{'|'.join(ANNOTATIONS)})=\w+")
LOOP = re.compile(r"^( *)for (.+) in (.+):\n(?=((?:\1 .*\n)*))", re.M)


class Case(NamedTuple):
    source: str
    options: dict
    calls: list


def annotate(source, draw):
    """`draw` takes a loop's level, target and body, and gives its annotations."""

    def annotated(loop):
        indent, target, items, body = loop.groups()
        if chosen := [f"{name}={value}" for name, value in draw(len(indent) // 4 - 1, target, body).items()]:
            call = f"hr.{items[:-1]}" if items.startswith("range(") else f"hr.loop({items}"
            items = f"{', '.join([call, *chosen])})"
        return f"{indent}for {target} in {items}:\n"

    return LOOP.sub(annotated, source)


def at_random(rng, source):
    has_long_bound = re.search(r"<= (\d{3}|MOST)", source)

    def draw(level, target, body):
        odds = ON_OUTER if re.search(r"for |while |dot\(|accumulate\(", body) else ON_INNERMOST
        odds = ON_TIME_STEPS if target in ("s", "_") and "[s" not in body else odds
        picks = zip(ANNOTATIONS.items(), odds, strict=True)
        drawn = {name: rng.choice(values) for (name, values), odd in picks if rng.random() < odd}
        slow = _unrolling(drawn, odds is ON_INNERMOST) if has_long_bound else ()
        return {name: value for name, value in drawn.items() if name not in slow}

    return annotate(source, draw)


def by_level(rng, source, levels):
    drawn = {
        at: {name: rng.choice(values) for name, values in each.items()} for at, each in enumerate(levels)
    }
    return annotate(source, lambda level, *_: drawn.get(level, {}))


def _unrolling(drawn, is_innermost):
    """Those that write out a whole loop, which takes many seconds where its bound is in the hundreds."""
    outer = [] if is_innermost else ["ii"] if "interleave" in drawn else ["ii", "vectorize"]
    return outer + ["unroll"] * (drawn.get("unroll") is True)


def random_case(seed):
    """Of five seeds, one takes a benchmark job, two a wide design, and two any nest."""
    rng = random.Random(seed)
    options = {"optimize": rng.random() < 0.9, "memory": rng.choice(["board", "cosim"])}
    if seed % 5 == 0:
        job = rng.choice(list(suite.jobs(0)))
        source = SUITE_PRELUDE + inspect.getsource(job).replace(f"def {job.__name__}(", "def job(")
        calls = [suite.jobs(rng.choice(sizes))[job][0] for sizes in ([5, 7, 11], [0, 1, 2, 3, 4])]
        return Case(at_random(rng, source), options, calls)
    kinds, levels = rng.choice(WIDE_DESIGNS) if seed % 5 < 3 else (None, None)
    options["reassociate"] = rng.random() < 0.5
    source, arguments = nest(rng, kinds and [rng.choice(kinds)])
    calls = [arguments(options["reassociate"]) for _ in range(4)]
    return Case(by_level(rng, source, levels) if levels else at_random(rng, source), options, calls)


def check(case, path, csim=False):
    """Drops annotations until the case compiles, and returns the source that then gave CPython's results."""
    rng, source = random.Random(case.source), case.source
    while True:
        path.write_text(source)
        linecache.checkcache(str(path))
        kernel = hr.kernel(runpy.run_path(str(path))["job"], **case.options)
        try:
            kernel.report(*case.calls[0])
            break
        except hr.CompileError as error:
            assert error.cause and error.loc and error.loc.file == str(path), str(error)
            source = _with_one_fewer(rng, source, error)
    for arguments in case.calls:
        _check_call(kernel, arguments, case.options.get("reassociate"), csim)
    return source


def _with_one_fewer(rng, source, error):
    found = list(ANNOTATION.finditer(source))
    assert found, f"a plain kernel is refused: {error}"
    lines = {error.loc.line, *(loc.line for _, loc in error.notes)}
    blamed = [match for match in found if source.count("\n", 0, match.start()) + 1 in lines]
    dropped = rng.choice(blamed or found)
    before = source[: dropped.start()]
    if "interleave" in dropped[0]:  # lanes without turns would write out the inner loops
        before = re.sub(r", vectorize=\d+\Z", "", before)
    return before + source[dropped.end() :]


def _check_call(kernel, arguments, reordered, csim):
    expected, actual, compiled = (copy.deepcopy(arguments) for _ in range(3))
    with np.errstate(all="ignore"):
        value = kernel.python(*expected)
    run = kernel.simulate(*actual)
    if not reordered:
        assert_same_bits((run.value, actual), (value, expected), "the simulator against CPython")
    elif all(np.all(np.abs(np.float64(result)) < 2**18) for result in (*value, *expected)):
        for one, other in zip((*run.value, *actual), (*value, *expected), strict=True):
            np.testing.assert_array_equal(one, other, "the simulator against CPython, on exact sums")
    assert kernel.estimate(*arguments).cycles == run.cycles, "estimate against simulate"
    if csim:
        assert_same_bits(
            (kernel.csim(*compiled), compiled), (run.value, actual), "the C++ against the simulator"
        )
