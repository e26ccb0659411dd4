"""Plain loop nests of the kinds that users write, as source text, with arguments that suit them."""

import re
import textwrap

import numpy as np

from tests.random_programs.free_nests import FreeNest, expression

SHAPES = {
    **dict.fromkeys("abc", ("n", "m")),
    **dict.fromkeys("xw", ("m",)),
    **dict.fromkeys("yz", ("n",)),
    **dict.fromkeys("pq", ("n", "n")),
    **dict.fromkeys("uv", ("steps", "n", "m")),
    "val": ("entries",),
    "out": ("cells",),
}
INDICES = {"ptr": "i32[:]", "col": "i32[:]", "key": "i32[:]"}
SIZES = [0, 1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 23, 31, 37]
LONG_SIZES = [64, 67, 129, 257, 521, 1031]
HELPERS = """
def clamp(value, limit):
    if value > limit:
        return limit
    return value


def dot(left, right):
    acc = T(0)
    for k in range(len(left)):
        acc += left[k] * right[k]
    return acc


def accumulate(source, target):
    for k in range(len(target)):
        target[k] += source[k]
"""

# `{a|b}` is a choice, `E(a; b)` an expression of some of those terms, and `?` starts an optional line.
# `total`, `best`, `at` and `count` are the kernel's results.
NESTS = {
    "map": """
        for j in range({m|m|1, m|0, m, 2|m - 1, -1, -1|m // 2|2, m, 3}):
            ?t = E(x[j]; w[j]; T(j); x[m - 1 - j]; x[key[j]]; x[0])
            {w[j]|x[j]|w[m - 1 - j]|w[key[j]]} {=|+=} E(x[j]; w[j]; t; x[j // 2])
            ?total += E(x[j]; t)
        """,
    "branches": """
        for j in range({m|1, m}):
            if {x[j] > 0|j % 3 == 1|x[j] > w[j]|j < n}:
                {w[j] = E(x[j]; w[j])|total += x[j]|count += 1|continue|t = x[j]}
            {else|elif x[j] < -1}:
                {w[j] = E(x[j]; t)|x[j] = 0|pass|total -= w[j]|count += 2|break}
            ?w[j] += t
        """,
    "reduction": """
        for j in range({m|1, m|m - 1, -1, -1}):
            {total += E(x[j]; w[j])|total = max(total, x[j])|count += int(x[j] > 0)|total = total - x[j]}
            if x[j] {>|>=|<} best:
                {best, at = x[j], j|best = x[j]|at = j}
        """,
    "filter": """
        kept = 0
        for i in range(n):
            for j in range(m):
                if {a[i, j] > 0|(i + j) % 2 == 0|True}:
                    out[kept] = E(a[i, j]; x[j])
                    kept += 1
            ?y[i] = T(kept)
        ?count += kept
        """,
    "grid": """
        for i in range({n|n|1, n|n - 1, -1, -1|0, n, 2}):
            ?t = E(y[i]; z[i])
            for j in range({m|m|1, m|m - 1, -1, -1|min(i, m)|i, m}):
                {b[i, j]|a[i, j]|b[i][j]|out[i * m + j]|out[j * n + i]|w[j]} {=|+=} E(a[i, j]; x[j]; y[i]; t)
                ?{total += a[i, j]|c[i, j] = E(a[i, j]; b[i, j])|best = max(best, a[i, j])|z[i] += a[i, j]}
            ?z[i] = t
        """,
    "row_sums": """
        for i in range({n|n|1, n}):
            acc = {T(0)|y[i]|z[i]}
            for j in range({m|m|1, m|min(m, 3)|0, m, 2|min(i + 1, m)}):
                ?if {a[i, j] > 2|j > i}: {continue|break}
                {acc += E(a[i, j]; x[j]; x[key[j]])|acc = max(acc, a[i, j])|acc = E(acc; a[i, j])}
            {y[i] = E(acc; y[i])|total += acc|z[i] += acc|if acc > best: best, at = acc, i}
            ?for j in range(m): {b[i, j] = a[i, j] - acc|a[i, j] += acc|w[j] += a[i, j] * acc}
        """,
    "columns": """
        for j in range(m):
            ?w[j] = 0
            for i in range({n|1, n}):
                {w[j] += E(a[i, j]; y[i])|b[i, j] = E(a[i, j]; b[i - (i > 0), j])|a[i, j] += x[j]}
        """,
    "recurrence": """
        for i in range(n):
            state = {T(0)|y[i]}
            ?if m > 0: b[i, 0] = a[i, 0]
            for j in range(1, m):
                state = E(state; a[i, j]; b[i, j - 1]; x[j])
                {b[i, j]|b[i, j]|a[i, j]} = E(state; a[i, j - 1])
                ?c[i, j] = E(c[i, j - 1]; state)
            ?for j in range(m - 2, -1, -1): {b|c}[i, j] = E(b[i, j]; b[i, j + 1]; c[i, j + 1]; a[i, j])
            ?{z[i] = state|total += state|t = state}
        """,
    "local_row": """
        assert m <= 40
        ?row = hr.zeros(40, T)
        for i in range(n):
            {row = hr.zeros(40, T)|row = hr.empty(40, T)|row = hr.empty(m, T)}
            for j in range(m):
                row[j] = E(a[i, j]; x[j]; t)
                ?t = row[j]
            for j in range({m|m - 1, -1, -1}):
                {b[i, j] =|y[i] +=|total +=} E(row[j]; row[m - 1 - j]; row[key[j]]; a[i, j])
        """,
    "two_sweeps": """
        assert m <= 40
        upper, right = hr.zeros(40, T), hr.zeros(40, T)
        for i in range(n if m > 0 else 0):
            {upper[0], right[0] = a[i, 0], b[i, 0]|upper[0], right[0] = T(1), y[i]|upper[0] = a[i, 0]}
            for j in range(1, {m|m|m|m - 1|min(m, i + 1)}):
                t = clamp(a[i, j] - b[i, j] * upper[j - 1], T(2))
                upper[j] = E(t; a[i, j]; a[i, j - 1]; x[j])
                {|||if t > 0: }right[j] = E(t; b[i, j]; right[j - 1])
            c[i, m - 1] = right[m - 1]
            for j in range(m - 2, -1, -1):
                c[i, j] = E(right[j]; upper[j]; c[i, j + 1]; right[j + 1]; b[i, j])
        ?total += right[{0|1}]
        """,
    "local_sums": """
        assert m <= 40
        sums = hr.zeros(40, T)
        for i in range(n):
            for j in range(m):
                sums[{j|j|key[j]|j % 4|i % 8}] += E(a[i, j]; y[i])
        for j in range(m):
            w[j] = sums[j]
        """,
    "product": """
        for i in range(n):
            for j in range({n|i + 1|i, n}):
                {acc = T(0)|acc = p[i, j]}
                for k in range({m|m|min(m, 4)}):
                    {acc|acc|p[i, j]} += a[i, k] * {b[j, k]|a[j, k]|x[k]}
                {p[i, j] += acc|q[j, i] = acc|y[i] += acc}
        """,
    "updates": """
        for i in range(n):
            for k in range(n):
                ?t = p[i, k]
                for j in range(m):
                    c[i, j] += {t|p[i, k]} * {a[k, j]|a[k, j]|c[k, j]}
        """,
    "triangle": """
        for i in range({n|n - 1, -1, -1}):
            acc = z[i]
            for j in range({i|i + 1|i + 1, n}):
                {acc -= p[i, j] * y[j]|q[i, j] = E(p[j, i]; p[i, j])|p[i, j] = p[j, i]|z[j] += p[i, j]}
            ?{y|z}[i] = clamp(acc, T(3))
        """,
    "ragged": """
        for i in range({n|n|1, n}):
            {acc = T(0)|acc = y[i]}
            ?if ptr[i] == ptr[i + 1]: continue
            for k in range(ptr[i], ptr[i + 1]):
                {acc +=|acc +=|y[i] +=|val[k] =|z[col[k]] +=|total +=} E(val[k]; val[k] * z[col[k]])
            {y[i] = acc|y[i] += acc|total += acc|best = max(best, acc)}
        """,
    "sparse": """
        ?assert len(z) <= {1100|70000|400000}
        ?assert len(z) <= 1100 and n <= 1100
        for i in range({n|n|n|1, n|n // 2}):
            ?t = y[i]
            acc = {T(0)|T(0)|y[i]}
            for k in range({ptr[i]|ptr[i]|ptr[i]|ptr[i] + 1|ptr[i // 2]}, ptr[i + 1]):
                {acc +=|acc +=|acc -=|if t > 0: acc +=} {val[k] * z[col[k]]|E(val[k]; z[col[k]]; t; T(i))}
                ?{count += 1|total += val[k]|best = max(best, val[k])|pass}
            {y[i] = acc|y[i] = E(acc; y[i]; t; z[i])|total += acc|if acc > 0: y[i] = acc}
        """,
    "window": """
        for j in range({2|3}, m - 2):
            {w|w|x}[{j|j|j - 1}] = E(x[j - 1]; x[j + 1]; x[j]; x[j - 2]; x[j + 2]; w[j - 1])
            ?total += x[j + 1]
        """,
    "taps": """
        for j in range(m - 3):
            acc = T(0)
            for k in range({3|4|1, 4}):
                acc += x[j + k] * {T(k + 1)|x[k]|TAPS[k]}
            w[j] = acc
        """,
    "convolution": """
        for i in range(n - 2):
            for j in range(m - 2):
                acc = T(0)
                for r in range(3):
                    for k in range({2|3}):
                        acc += a[i + r, j + k] * {TAPS[r + k]|b[r, k]}
                c[{i, j|i + 1, j + 1}] = acc
        """,
    "steps_1d": """
        for s in range({steps|steps|3}):
            for j in range(1, m - 1):
                w[j] = E(x[j - 1]; x[j + 1]; x[j]; T(s); w[j])
            {x, w = w, x|for j in range(1, m - 1): x[j] = w[j]|for j in range(m): x[j] = E(w[j]; x[j])}
        """,
    "steps_2d": """
        for s in range({steps|steps|1, steps|4}):
            for i in range(1, n - 1):
                for j in range(1, m - 1):
                    {b|b|b|a}[i, j] = E(a[i - 1, j]; a[i + 1, j]; a[i, j - 1]; a[i, j + 1]; c[i, j]; x[j])
                    ?{best = max(best, b[i, j])|if a[i, j] > 0: b[i, j] = T(s)|c[i, j] += a[i, j]}
            ?for j in range(m if n > 1 else 0): b[0, j] = b[1, j]
            {a, b = b, a|COPY(1, n - 1; 1, m - 1)|COPY(n; m)|COPY(1, n; m - 1)}
        """,
    "batch": """
        for s in range({steps|1, steps - 1}):
            for i in range(1, n{| - 1}):
                for j in range(1, m - 1):
                    v[s, i, j] = E(u[s, i - 1, j]; u[s, i, j + 1]; u[s, i, j]; v[s, i, j - 1]; a[i, j])
        """,
    "views": """
        for i in range(n):
            {line = a[i]|line = a[i, 1:]|line = a[i, : m // 2]|line = a[i, ::2]}
            for j in range(len(line)):
                {line[j]|b[i, j]|y[i]} {=|+=} E(line[j]; x[j])
        """,
    "gemv": """
        ?assert len(x) <= 1100
        for i in range({n|n|1, n|n - 1}):
            acc = {T(0)|y[i]}
            for j in range(m):
                acc += E(a[i, j]; a[i, j] * x[j]; z[i]; w[j])
            {y[i] = acc|y[i] += acc|if acc > 0: y[i] = acc|z[i], y[i] = acc, z[i]}
        ?{total += T(0) if n == 0 else y[n - 1]|for i in range(n): z[i] += y[i]}
        """,
    "helpers": """
        for i in range({n|1, n}):
            {y[i] = dot(a[i], x)|total += dot(a[i], b[i])|accumulate(a[i], b[i])|accumulate(a[i], w)}
            ?{z[i] = dot(b[i], b[i])|accumulate(x, c[i])}
        """,
    "items": """
        for j, (e, f) in enumerate(zip({x, w|x[1:], x|x, x[::-1]})):
            {total += E(e; f)|w[j] = E(e; f)|if e > best: best, at = e, j}
        """,
    "rows": """
        for i, line in enumerate({a|a[1:]}):
            acc = T(0)
            for e in {line|reversed(line)|line[1:]}:
                acc {=|+=} E(acc; e; y[i])
            {z[i] = acc|total += acc}
        """,
    "search": """
        for i in range(n):
            k = 0
            while k < m and a[i, k] < {2|y[i]}:
                k += 1
            {z[i] = T(k)|count += k|if k == m: break}
        """,
}
RICHEST = ["grid", "row_sums", "recurrence", "ragged", "steps_1d", "steps_2d", "steps_2d"]  # drawn more often
COPY = "for i in range(\\2):\n\\1    for j in range(\\3):\n\\1        a[i, j] = b[i, j]"


def expand(rng, template):
    lines = textwrap.dedent(template).strip().splitlines()
    text = "\n".join(line.replace("?", "") for line in lines if "?" not in line or rng.random() < 0.4)
    text = re.sub(r"\{(.*?)\}", lambda choice: rng.choice(choice[1].split("|")), text)
    text = re.sub(r"E\(((?:[^()]|\([^()]*\))*)\)", lambda e: expression(rng, e[1].split("; ")), text)
    text = re.sub(r"( *)COPY\((.*); (.*)\)", "\\1" + COPY, text)
    return re.sub(r"^( *)((?:for|if) [^:\n]*:) (.+)$", "\\1\\2\n\\1    \\3", text, flags=re.M)


def nest(rng, kinds=None):
    """The source of a module with a function `job`, and its arguments at any sizes that `rng` picks."""
    element = rng.choice(["f32", "f32", "f32", "f64", "i32", "i32", "i16"])
    kinds = kinds or rng.choices([*NESTS, *RICHEST, *["free"] * 20], k=rng.choice([1, 1, 1, 2]))
    body = "\n".join(FreeNest(rng).text() if kind == "free" else expand(rng, NESTS[kind]) for kind in kinds)
    helpers = [text for text in HELPERS.split("\n\n\n") if re.search(r"\w+\(", text)[0] in body]
    arrays = [name for name in [*SHAPES, *INDICES] if re.search(rf"\b{name}\b", body)]
    fixed = {"n": rng.choice(SIZES[1:]), "m": rng.choice(SIZES[1:])} if rng.random() < 0.2 else {}
    head = _sizes(rng, arrays, fixed) + re.findall(r"^assert .*", body, flags=re.M)
    head += ["total, best, t, at, count = T(0), T(0), T(1), -1, 0"]
    lines = [*head, re.sub(r"^assert .*\n", "", body, flags=re.M), "return total, best, t, at, count"]
    scalars = [name for name in ("n", "m", "steps") if not any(line.startswith(f"{name} =") for line in head)]
    parameters = [f"{name}: {_annotation(name, fixed)}" for name in arrays] + [f"{s}: int" for s in scalars]
    dtype = np.dtype(f"{element[0]}{int(element[1:]) // 8}")
    prelude = f"import numpy as np\nimport headrace as hr\nfrom headrace import i32, {element} as T\n"
    taps = f"TAPS = np.array([1, -2, 3, 1, 2], np.{dtype})"
    job = f"def job({', '.join(parameters)}):\n" + textwrap.indent("\n".join(lines), "    ")
    source = "\n\n".join([prelude, taps, *helpers, job]) + "\n"
    return source, lambda whole: _arguments(rng, [*arrays, *scalars], dtype, _draw(rng, job) | fixed, whole)


def _draw(rng, job):
    """Sizes for a call. One that nothing bounds is sometimes long enough to span tiles and bursts."""
    sizes = {"n": rng.choice(SIZES), "m": rng.choice(SIZES), "steps": rng.choice([0, 1, 2, 3, 5, 7])}
    long = rng.choice("nm")
    if rng.random() < 0.3 and not re.search(rf"\b{long}\b.*<= \d\d\b|\b[pq]\b", job):
        sizes |= {"n": rng.choice(SIZES[:9]), "m": rng.choice(SIZES[:9]), long: rng.choice(LONG_SIZES)}
    return sizes


def _sizes(rng, arrays, fixed):
    """The lines that name the sizes, and perhaps bound them."""
    lengths = {
        f"{name}.shape[{axis}]": size for name in arrays for axis, size in enumerate(SHAPES.get(name, ()))
    }
    lines = [f"{size} = {value}" for size, value in fixed.items()]
    for size in "nm":
        sources = [length for length in lengths if lengths[length] == size]
        if size not in fixed and sources and rng.random() < 0.8:
            lines.append(f"{size} = {rng.choice(sources)}")
    sides = [length for length in lengths if lengths[length] in ("n", "m")]
    equal = [f"assert {length} == {lengths[length]}" for length in sides if rng.random() < 0.9]
    bounds = rng.choice(
        [
            [],
            ["assert m <= 64"],
            ["assert m <= 2000"],
            ["assert max(n, m) <= 50"],
            ["assert max(n, m) <= 1100"],
        ]
    )
    return lines + (equal if rng.random() < 0.6 else []) + bounds


def _annotation(name, fixed):
    return INDICES.get(name) or f"T[{', '.join(str(fixed.get(size, ':')) for size in SHAPES[name])}]"


def _arguments(rng, names, dtype, sizes, whole):
    """With `whole`, floats are small integers, whose sums are the same in any order."""
    random = np.random.default_rng(rng.getrandbits(32))
    n, m = sizes["n"], sizes["m"]
    ptr = np.cumsum([0, *random.choice([0, 0, 1, 2, 3, 11, 40], n)], dtype=np.int32)
    sizes |= {"entries": ptr[-1], "cells": n * m}
    values = sizes | {
        "ptr": ptr,
        "col": random.integers(max(n, 1), size=ptr[-1], dtype=np.int32),
        "key": random.integers(max(m, 1), size=m, dtype=np.int32),
    }
    for name, shape in SHAPES.items():
        reals = random.uniform(-4, 4, [sizes[size] for size in shape])
        values[name] = (reals.round() + 0 if whole else reals).astype(dtype)
    return [values[name] for name in names]
