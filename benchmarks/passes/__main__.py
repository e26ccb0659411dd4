"""Prints each pass's modelled cycles and resources, beside those of the same loops left literal."""

import argparse
import dataclasses
import importlib
import pkgutil
import time
import warnings
from pathlib import Path

import headrace as hr
from benchmarks.measuring import shown
from headrace.api.build import Build
from headrace.ir import nodes as ir
from headrace.ir.walk import map_functions, rewrite

TOPICS = [
    module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name[0] != "_"
]
HEADER = (
    "| Case | Cycles, literal | With passes | Gain | Work a cycle | Target "
    "| DSP | BRAM18 | URAM | kLUT | Time to simulate |\n" + "|---" * 11 + "|"
)


def without_annotations(statement):
    if not isinstance(statement, ir.Loop):
        return [statement]
    hints = dataclasses.replace(
        statement.hints, vectorize=1, interleave=1, replicate=1, chain=1, distances=()
    )
    return [dataclasses.replace(statement, hints=hints)]


def literal(build):
    """The same source with `optimize=False`, and without the annotations that ask for passes."""
    program = map_functions(
        build.translation.program,
        lambda function: dataclasses.replace(function, body=rewrite(function.body, without_annotations)),
    )
    options = dataclasses.replace(build.options, optimize=False, reassociate=False)
    return Build(dataclasses.replace(build.translation, program=program), options, {})


def measure(build, inputs):
    def run():
        if build.simulator.recall:
            build.simulator.recall.known.clear()
        return build.simulator.run(build.disposable(inputs))[1].cycles

    build.simulator.optimise()
    run()  # warms up
    started = time.process_time()
    cycles = run()
    seconds = time.process_time() - started
    return cycles, build.report.resources, seconds


def row(name, kernel, arguments, work, target):
    kernel = kernel if isinstance(kernel, hr.Kernel) else hr.kernel(kernel, memory="cosim")
    build, call = kernel._bind(arguments, {})
    (before, old, old_time), (after, new, new_time) = (
        measure(each, call.inputs) for each in (literal(build), build)
    )
    verdict = f"{target:.3g}, {'met' if work / after >= target else 'missed'}" if target else ""
    cells = [name, f"{before:,}", f"{after:,}", f"{before / after:.1f}x", f"{work / after:.3g}", verdict]
    cells += [f"{getattr(old, kind)} → {getattr(new, kind)}" for kind in ("dsp", "bram18", "uram")]
    cells += [f"{old.lut / 1000:.0f} → {new.lut / 1000:.0f}", f"{shown(old_time)} → {shown(new_time)}"]
    return f"| {' | '.join(cells)} |"


parser = argparse.ArgumentParser(prog="python -m benchmarks.passes", description=__doc__)
parser.add_argument("topics", nargs="*", metavar="topic", help=", ".join(TOPICS))
warnings.simplefilter("ignore", hr.ScheduleWarning)
print(HEADER)
for topic in parser.parse_args().topics or TOPICS:
    for name, make in importlib.import_module(f"benchmarks.passes.{topic}").CASES.items():
        print(row(name, *make()), flush=True)
