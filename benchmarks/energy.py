"""Repeats the fits of headrace/hardware/power.toml, and prints their errors on the published readings."""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.optimize import nnls

from benchmarks import power_readings
from benchmarks.power_readings import Reading
from headrace.hardware.power import lut_equivalents

GROUPS = {"card": power_readings.cards(), "embedded": power_readings.embedded()}


def terms(reading: Reading) -> np.ndarray:
    """The watts of one static watt, of a picojoule for each LUT and cycle, and of one for each byte."""
    clocked = lut_equivalents(reading.resources) * reading.clock_mhz * 1e6
    return np.array([1.0, clocked * 1e-12, reading.bytes_per_second * 1e-12])


def fit(readings: Sequence[Reading]) -> np.ndarray:
    """The least squared relative error, with no negative term. Each design has the same weight."""
    sizes = Counter(each.design for each in readings)
    weights = np.array([sizes[each.design] ** -0.5 for each in readings])
    return nnls(np.array([terms(each) / each.watts for each in readings]) * weights[:, None], weights)[0]


def error(reading: Reading, coefficients: np.ndarray) -> float:
    return float(terms(reading) @ coefficients / reading.watts - 1)


def left_out(readings: Sequence[Reading], key: Callable[[Reading], object]) -> list[float]:
    """Each reading's error, under a fit to those with another key."""
    return [error(each, fit([other for other in readings if key(other) != key(each)])) for each in readings]


def summary(errors: Sequence[float]) -> str:
    return f"{100 * np.mean(np.abs(errors)):.1f} % (worst {100 * np.max(np.abs(errors)):.1f} %)"


def table() -> Iterator[str]:
    yield "| Readings | Count | Mean error | One reading left out | Its whole design left out |"
    yield "|---|---|---|---|---|"
    for name, readings in zip(("U50 and U280", "DE10-Nano, SpMV"), GROUPS.values(), strict=True):
        fitted = [error(each, fit(readings)) for each in readings]
        errors = fitted, left_out(readings, id), left_out(readings, lambda each: each.design)
        yield f"| {name} | {len(readings)} | {' | '.join(map(summary, errors))} |"
    unseen = [error(each, fit(GROUPS["embedded"])) for each in power_readings.embedded_unfitted()]
    yield f"| DE10-Nano, GEMM and SpTRSV | {len(unseen)} | not in the fit | | {summary(unseen)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.energy", description=__doc__)
    parser.add_argument("--cases", action="store_true", help="list every reading")
    cases = parser.parse_args().cases
    for name, readings in GROUPS.items():
        coefficients = fit(readings)
        print(f"[{name}] fit = [{', '.join(f'{each:.4g}' for each in coefficients)}]")
        for each in readings if cases else ():
            modelled = terms(each) @ coefficients
            print(f"  {each.design:18} {each.case:16} {each.watts:5.1f} W read, {modelled:5.1f} W modelled")
    print("", *table(), sep="\n")


if __name__ == "__main__":
    main()
