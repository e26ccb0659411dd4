"""Decides which files a project has, and what goes into each."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from headrace.backend_hls.flow import is_vitis_kernel
from headrace.backend_hls.frame import Frame
from headrace.backend_hls.project.buffers import memory, place
from headrace.backend_hls.project.fitting import Floorplan, check_fit
from headrace.backend_hls.project.host import Host
from headrace.backend_hls.project.movers import movers_of
from headrace.backend_hls.project.writing import Content, write_files
from headrace.backend_hls.source import translate
from headrace.backend_hls.testbench import Ports, data_chunks, data_name, testbench, tolerance
from headrace.errors import CompileError
from headrace.frontend.translation import Translation
from headrace.hardware.report import report
from headrace.hardware.schedule import Design
from headrace.hardware.target import CLOCK_UNCERTAINTY
from headrace.ir import nodes as ir
from headrace.ir.host import Inputs, Outputs
from headrace.ir.types import OffChip

Expected = tuple[Outputs, Inputs]
"""What a run gave, and its inputs as it left them."""

SUPPORT = Path(__file__).parent.with_name("include")
"""Headrace's own headers."""

_LONGEST_INSTANCE = 63  # an xclbin keeps `kernel:instance` in 64 bytes


@dataclass(frozen=True)
class Sample:
    """What the source and the arguments say, and the lowered design does not."""

    sizes: Mapping[str, int] = field(default_factory=dict)  # the elements of arrays, and tokens of streams
    scratch: Collection[str] = ()  # the arrays that the host allocates
    pinned: Collection[str] = ()  # those whose bank the user chose

    @staticmethod
    def of(translation: Translation, inputs: Inputs, rings: Collection[str]) -> Sample:
        arrays = [symbol for symbol in translation.program.top.parameters if isinstance(symbol, ir.Array)]
        return Sample(
            {name: value.size for name, value in inputs.items() if isinstance(value, np.ndarray)},
            {*rings, *(scratch.array.name for scratch in translation.scratch)},
            {array.name for array in arrays if isinstance(array.memory, OffChip) and array.memory.bank},
        )


def emit(
    design: Design,
    directory: Path,
    inputs: Inputs | None,
    expected: Expected | None,
    sample: Sample | None = None,
    force: bool = False,
) -> Path:
    """Writes the project, with a testbench if there are `inputs`, and gives the kernel source's path.

    Unless forced, it refuses a design that does not fit, and replaces only files that are as it wrote them.
    """
    project = _Project(design, sample or Sample(), inputs is not None)
    if not force:
        check_fit(project.floorplan, project.port_banks())
    files: dict[str, Content] = {name: [text.encode()] for name, text in project.texts().items()}
    files.update({name: [(SUPPORT / name).read_bytes()] for name in project.support()})
    if inputs is not None and expected is not None:
        records = project.ports.input_records(inputs), project.ports.output_records(*expected)
        files[project.data_file] = list(data_chunks(itertools.chain(*records)))
    write_files(Path(directory), files, [*project.optional(), project.bench_file, project.data_file], force)
    return Path(directory, project.kernel_file)


def check_design(design: Design, sample: Sample) -> None:
    """Refuses what `emit` would: a design too large for its device, or arrays too large for its memory."""
    project = _Project(design, sample, has_bench=False)
    check_fit(project.floorplan, project.port_banks())


class _Project:
    """Templates see it as `p`."""

    def __init__(self, design: Design, sample: Sample, has_bench: bool) -> None:
        self.design, self.target, self.device = design, design.target, design.target.device
        self.has_bench, self.is_kernel = has_bench, is_vitis_kernel(design)
        self.source = translate(design, sample.sizes)
        self.context, self.ports = self.source.context, Ports.of(design.program)
        self.frame = Frame(self.context, self.context.program.top)
        self.kernel, name = self.context.kernel, design.program.top.name
        self.kernel_file = f"{name if name.isidentifier() else self.kernel}.cpp"
        self.bench_file, self.data_file = f"{self.kernel}_tb.cpp", data_name(self.source)
        self.host_file, self.movers_file = f"{self.kernel}_host.cpp", f"{self.kernel}_movers.cpp"
        self.instance = self._instance()
        self.uncertainty = f"{CLOCK_UNCERTAINTY:.0%}"
        self.tolerance = tolerance(self.source)
        self.scratch = sample.scratch
        self.buffers, banks, _ = place(design, sample.sizes, sample.pinned, self._linked_streams())
        self.movers = movers_of(self.context, self.frame.names, banks, self.ports.output_streams)
        self.floorplan = Floorplan(design, report(design))

    def _instance(self) -> str:
        for instance in (f"{self.kernel}_1", "cu"):
            if len(f"{self.kernel}:{instance}") <= _LONGEST_INSTANCE or not self.is_kernel:
                return instance
        cause = f"the name of the kernel has {len(self.kernel)} characters, and an xclbin holds 60"
        raise CompileError(cause, self.design.program.top.loc, "Give it a shorter name.")

    def _linked_streams(self) -> list[ir.Stream]:
        parameters = self.design.program.top.parameters if self.is_kernel else ()
        return [symbol for symbol in parameters if isinstance(symbol, ir.Stream)]

    def port_banks(self) -> list[str]:
        bundles = {memory(port).bundle: buffer.bank for buffer in self.buffers for port in buffer.ports}
        return [*bundles.values(), *(mover.bank for mover in self.movers)]

    @property
    def has_floorplan(self) -> bool:
        return self.device.dies > 1 and bool(self.floorplan.functions) and self.floorplan.only_die is None

    def optional(self) -> dict[str, str | None]:
        """The files that only some projects have, with the template of each that this one has."""
        return {
            "link.cfg": "link.cfg" if self.is_kernel else None,
            "floorplan.tcl": "floorplan.tcl" if self.has_floorplan else None,
            self.host_file: "host.cpp" if self.is_kernel else None,
            self.movers_file: "movers.cpp" if self.movers else None,
        }

    def texts(self) -> dict[str, str]:
        from headrace.backend_hls.project.rendering import render  # C simulation needs no Jinja

        templates = {name: name for name in ("hls_config.cfg", "run_hls.tcl", "Makefile", "README.md")}
        templates.update({name: template for name, template in self.optional().items() if template})
        host = Host(self.frame, self.buffers, self.movers, self.scratch) if self.is_kernel else None
        return {
            self.kernel_file: self.source.kernel,
            self.source.header_name: self.source.header,
            **({self.bench_file: testbench(self.source)} if self.has_bench else {}),
            **{name: render(template, p=self, host=host) for name, template in templates.items()},
        }

    def support(self) -> list[str]:
        names = {*self.source.support_headers}
        names.update(
            ["headrace_tb.h"] * (self.has_bench or self.is_kernel), ["headrace_host.h"] * self.is_kernel
        )
        return sorted(names | {"headrace.h"} if names else names)
