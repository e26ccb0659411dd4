"""Nests of two or three levels with any statements in them, over the names that `nests` declares."""

ROW_TERMS = ["y[i]", "z[i]", "acc", "T(i)", "y[i - 1]", "y[n - 1 - i]", "t"]
ELEMENTS = ["a[i, j]", "a[i, j]", "a[i, j]", "b[i, j]", "c[i, j]", "x[j]", "w[j]"]
NEIGHBOURS = ["a[i, j - 1]", "a[i - 1, j]", "a[i, j + 1]", "b[i, j - 1]", "c[i, j + 1]", "x[key[j]]"]
ROW_PLACES = ["acc", "total", "t", "best", "y[i]", "z[i]"]
POINT_PLACES = ["acc", "e", "a[i, j]", "b[i, j]", "b[i, j]", "c[i, j]", "w[j]"]
ROWS = ["1, n", "1, n", "n - 1, 0, -1", "1, n, 2"]
COLUMNS = [*["1, m - 1"] * 4, "m - 2, 0, -1", "1, m - 1, 2", "1, min(i, m - 1)", "i, m - 1"]


def expression(rng, terms):
    first, second, third = (rng.choice(terms) for _ in range(3))
    return rng.choice(
        [
            first,
            f"{first} + {second}",
            f"{first} + {second} - {third}",
            f"{first} - {second} * 2",
            f"clamp({first} * {second}, T(5))",
            f"max({first}, {second}) + {third}",
            f"({first} if {second} > 0 else {third})",
            " + ".join(terms),
        ]
    )


def under(head, lines):
    return [head, *(f"    {line}" for line in lines)]


class FreeNest:
    """Few arrays are written, so that annotations are often legal."""

    def __init__(self, rng):
        self.rng, self.pick = rng, rng.choice
        self.written = {"acc", "e", *rng.sample("bczw", 2), self.pick("bbzay"), self.pick(ROW_PLACES[1:4])}
        points = [*ELEMENTS, *rng.sample(NEIGHBOURS, 2), "e", "acc", "T(j)", "y[i]", "z[i]"]
        self.terms = [ROW_TERMS, points, [*points, "T(k)"]]

    def text(self):
        before, after = (self.block(0, 0) if self.rng.random() < 0.5 else [] for _ in range(2))
        body = [f"acc = {self.pick(['T(0)', 'y[i]'])}", *before, *self.loop(0, 0), *after]
        return "\n".join(under(f"for i in range({self.pick(ROWS)}):", body))

    def block(self, level, branches):
        return [line for _ in range(self.pick([1, 1, 2, 3])) for line in self.statement(level, branches)]

    def statement(self, level, branches):
        kind = self.rng.random() if branches < 2 else 1
        if kind < 0.2:
            return self.branch(level, branches)
        return self.loop(level, branches) if kind < [0.45, 0.26, 0][level] else self.assignment(level)

    def branch(self, level, branches):
        term = self.pick(self.terms[level])
        test = self.pick([f"{term} > 0", f"{term} > acc", f"{'ijk'[level]} % 3 == 1", "m > 4"])
        leave = [self.pick(["continue", "continue", "break"])] * (self.rng.random() < 0.15)
        otherwise = under("else:", self.block(level, 2)) if self.rng.random() < 0.3 else []
        return under(f"if {test}:", self.block(level, branches + 1) + leave) + otherwise

    def loop(self, level, branches):
        if level == 1:
            return under(f"for k in range({self.pick(['2', '3', 'steps', 'j % 3'])}):", self.block(2, 1))
        body = [f"e = {self.pick(ELEMENTS)}", *self.block(1, branches)]
        return under(f"for j in range({self.pick(COLUMNS)}):", body)

    def assignment(self, level):
        places = ROW_PLACES * (level == 0 or self.rng.random() < 0.3) + POINT_PLACES * (level > 0)
        place = self.pick([place for place in places if place.split("[")[0] in self.written])
        value = expression(self.rng, self.rng.sample(self.terms[level], 3))
        if place == "best":
            return under(f"if {value} > best:", [f"best, at = {value}, i"])
        return [f"{place} {'+=' if place == 'total' else self.pick(['=', '=', '+='])} {value}"]
