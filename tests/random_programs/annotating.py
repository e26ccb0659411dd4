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
ANNOTATION = re.compile(rf", (?:{'|'.join(ANNOTATIONS)})=\w+")
LOOP = re.compile(r"^( *)for (.+) in (.+):\n(?=((?:\1 .*\n)*))", re.M)


class Case(NamedTuple):
    source: str
    options: dict
    calls: list


def annotate(rng, source):
    has_long_bound = re.search(r"<= (\d{3}|MOST)", source)

    def annotated(loop):
        indent, counter, items, body = loop.groups()
        odds = ON_OUTER if re.search(r"for |while |dot\(|accumulate\(", body) else ON_INNERMOST
        odds = ON_TIME_STEPS if counter in ("s", "_") and "[s" not in body else odds
        picks = zip(ANNOTATIONS.items(), odds, strict=True)
        drawn = {name: rng.choice(values) for (name, values), odd in picks if rng.random() < odd}
        slow = _unrolling(drawn, odds is ON_INNERMOST) if has_long_bound else ()
        chosen = [f"{name}={value}" for name, value in drawn.items() if name not in slow]
        if chosen:
            call = f"hr.{items[:-1]}" if items.startswith("range(") else f"hr.loop({items}"
            items = f"{', '.join([call, *chosen])})"
        return f"{indent}for {counter} in {items}:\n"

    for _ in range(5):
        if (result := LOOP.sub(annotated, source)) != source:
            break
    return result


def _unrolling(drawn, is_innermost):
    """Those that write out a whole loop, which takes many seconds where its bound is in the hundreds."""
    outer = [] if is_innermost else ["ii"] if "interleave" in drawn else ["ii", "vectorize"]
    return outer + ["unroll"] * (drawn.get("unroll") is True)


def random_case(seed):
    """One seed in five takes a benchmark job, and the others a random nest."""
    rng = random.Random(seed)
    options = {"optimize": rng.random() < 0.85, "memory": rng.choice(["board", "cosim"])}
    if seed % 5 == 0:
        job = rng.choice(list(suite.jobs(0)))
        header = "import math\nimport headrace as hr\nfrom headrace import f32, i32, u8\n\nMOST = 256\n\n\n"
        source = header + inspect.getsource(job).replace(f"def {job.__name__}(", "def job(")
        calls = [suite.jobs(rng.choice(sizes))[job][0] for sizes in ([5, 7, 11], [0, 1, 2, 3, 4])]
    else:
        options["reassociate"] = rng.random() < 0.35
        source, arguments = nest(rng)
        calls = [arguments(options["reassociate"]) for _ in range(3)]
    return Case(annotate(rng, source), options, calls)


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
    return source[: dropped.start()] + source[dropped.end() :]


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
