"""Finds singular matrices. It is a kernel so that the host can run its loop at native speed."""

import headrace as hr
from headrace import f64


@hr.kernel
def mark_singular(a, b, c, is_singular, roundoff: f64):
    """Marks the systems, one in each row, in which rounding the entries could make a last pivot zero.

    A pivot is a last one if no later row depends on it, so that it ends a block. The others may vanish in a
    regular matrix. A block whose rows are all dominant, and one clearly so, is regular by Taussky's theorem.
    """
    systems, n = b.shape
    for s in range(systems):
        pivot, error = 1.0, 0.0  # a bound on the pivot's relative error
        is_first, all_dominant, any_strict = True, True, False
        for i in range(n):
            diagonal = f64(b[s, i])
            term = 0.0 if i == 0 else f64(a[s, i]) * (f64(c[s, i - 1]) / pivot)
            pivot, noise = diagonal - term, abs(term) * (error + 2 * roundoff) + abs(diagonal) * roundoff
            is_last = i == n - 1 or c[s, i] == 0 or a[s, i + 1] == 0
            left, right = 0.0 if is_first else abs(f64(a[s, i])), 0.0 if is_last else abs(f64(c[s, i]))
            spare = abs(diagonal) - max(left, right) - min(left, right)
            all_dominant = spare >= 0 and (all_dominant or is_first)
            any_strict = spare > 32 * roundoff * abs(diagonal) or (any_strict and not is_first)
            if is_last and abs(pivot) <= min(noise, abs(diagonal)) and not (all_dominant and any_strict):
                is_singular[s] = True
            is_first = is_last
            if pivot == 0:
                pivot = max(noise, 1e-150)
            error = noise / abs(pivot)
