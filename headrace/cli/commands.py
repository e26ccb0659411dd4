"""The commands and their options."""

from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

import typer

from headrace.api.kernel import Kernel
from headrace.cli.loading import load_kernel, parse_settings
from headrace.cli.outcome import Exit, explained, show
from headrace.cli.values import read_arguments, save_results

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Target = Annotated[str, typer.Argument(metavar="FILE.py:KERNEL", help="The file is run, as by an import.")]
Inputs = Annotated[
    list[str] | None,
    typer.Argument(help="In order or as name=value: a .npy file, a literal or zeros:4x8. Or a .npz of them."),
]
Device = Annotated[str | None, typer.Option(help="A board, such as u280 or kv260, or a part number.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A compile-time parameter, or an option of hr.kernel."),
]
ScheduleFile = Annotated[
    Path | None, typer.Option("--schedule", metavar="FILE", help="A schedule, as `tune --out` writes it.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Out = Annotated[
    Path | None, typer.Option("--out", "-o", help="The project's folder; build/KERNEL by default.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace edited files; write a design that is too large.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"headrace {metadata.version('headrace')}")
        raise typer.Exit


@app.callback()
def headrace(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show it.")] = False,
) -> None:
    """Simulate Python kernels as dataflow hardware, and emit them as Vitis HLS C++."""


@app.command()
def report(
    target: Target,
    inputs: Inputs = None,
    device: Device = None,
    settings: Settings = None,
    schedule: ScheduleFile = None,
    json: Json = False,
) -> None:
    """Show each loop's II and what limits it, and the resources."""
    with explained(quiet=json):
        kernel = load_kernel(target, device, settings or (), schedule)
        result = kernel.report(*_examples(kernel, inputs))
    show(result.as_dict() if json else result)


@app.command()
def ir(
    target: Target,
    inputs: Inputs = None,
    after: Annotated[str | None, typer.Option(metavar="PASS", help="Stop after this pass.")] = None,
    device: Device = None,
    settings: Settings = None,
    schedule: ScheduleFile = None,
    json: Json = False,
) -> None:
    """Print the IR."""
    with explained(quiet=True):
        kernel = load_kernel(target, device, settings or (), schedule)
        text = kernel.ir(*_examples(kernel, inputs), after=after)
    show({"ir": text} if json else text.rstrip())


@app.command()
def simulate(
    target: Target,
    inputs: Inputs = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE.npz", help="Save the arrays and value.")] = None,
    vcd: Annotated[Path | None, typer.Option(metavar="FILE.vcd", help="Write a waveform.")] = None,
    window: Annotated[str, typer.Option(metavar="START:STOP", help="The waveform's cycles.")] = "0:10000",
    html: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the report page.")] = None,
    timing: Annotated[bool, typer.Option(help="Count cycles and check stream depths.")] = True,
    max_cycles: Annotated[int | None, typer.Option(help="Fail past this many cycles.")] = None,
    device: Device = None,
    settings: Settings = None,
    schedule: ScheduleFile = None,
    json: Json = False,
) -> None:
    """Run a kernel, and show its value, its modelled cycles and the bottleneck."""
    with explained(quiet=json):
        kernel = load_kernel(target, device, settings or (), schedule)
        arguments = read_arguments(kernel, inputs or ())
        if vcd:  # first, since it leaves the arguments alone, and shows the way into a deadlock
            start, stop = _window(window)
            kernel.waveform(vcd, *arguments.values(), start=start, stop=stop)
        run = kernel.simulate(*arguments.values(), timing=timing, max_cycles=max_cycles)
        if save:
            save_results(save, arguments, run.value)
        if html:
            run.html(html)
    if json:
        show({"value": run.value, **run.as_dict()})
    else:
        show(f"{run}\n\nValue: {run.value}" if timing and run.value is not None else run)


@app.command()
def tune(
    target: Target,
    inputs: Inputs = None,
    space: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,C", help="Values to try for a parameter or an option."),
    ] = None,
    objective: Annotated[str, typer.Option(help="time, energy or resources.")] = "time",
    budget: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LIMIT", help="Such as dsp=500, lut=0.25 or cycles=10000."),
    ] = None,
    seconds: Annotated[float, typer.Option(help="The time that the search may take.")] = 50,
    seed: Annotated[int, typer.Option(help="Orders the moves that promise the same.")] = 0,
    annotate: Annotated[bool, typer.Option(help="Search loop annotations, and not only the space.")] = True,
    workers: Annotated[int | None, typer.Option(help="Points at once; the cores by default.")] = None,
    journal: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep outcomes, to go on from.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Save the schedule.")
    ] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Save every point; or .json.")
    ] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the report page.")] = None,
    device: Device = None,
    settings: Settings = None,
    schedule: ScheduleFile = None,
    json: Json = False,
) -> None:
    """Search the loop annotations for the best design, and show its schedule."""
    from headrace import tuning
    from headrace.cli.searching import Outputs, parse_space

    with explained(quiet=json):
        kernel, outputs = load_kernel(target, device, settings or (), schedule), Outputs(out, table, html)
        outputs.check()
        found = tuning.tune(
            kernel,
            *read_arguments(kernel, inputs or ()).values(),
            space=parse_space(space or ()),
            objective=objective,
            budget=parse_settings(budget or (), "--budget"),
            seconds=seconds,
            seed=seed,
            annotate=annotate,
            workers=workers,
            journal=journal,
        )
        outputs.write(found)
    show(found.as_dict() if json else found)


@app.command()
def emit(
    target: Target,
    inputs: Inputs = None,
    out: Out = None,
    force: Force = False,
    device: Device = None,
    settings: Settings = None,
    schedule: ScheduleFile = None,
    json: Json = False,
) -> None:
    """Write the Vitis project. With inputs, its testbench checks them."""
    with explained(quiet=json):
        kernel = load_kernel(target, device, settings or (), schedule)
        source = kernel.emit(_project(kernel, out), *_examples(kernel, inputs), force=force)
    show({"source": str(source)} if json else f"Wrote {source} and the Vitis project beside it.")


@app.command()
def synth(
    target: Target,
    inputs: Inputs = None,
    cosim: Annotated[bool, typer.Option("--cosim", help="Also run the testbench on the RTL.")] = False,
    out: Out = None,
    force: Force = False,
    device: Device = None,
    settings: Settings = None,
    schedule: ScheduleFile = None,
    json: Json = False,
) -> None:
    """Write the project, synthesise it with Vitis, and show predicted beside reported."""
    from headrace.cli import comparison, vitis, vitis_reports

    with explained(quiet=json):
        command, kernel = vitis.find_vitis(), load_kernel(target, device, settings or (), schedule)
        if cosim and not inputs and kernel.parameter_names:
            raise ValueError("--cosim needs inputs, which become the testbench's data")
        arguments, project = _examples(kernel, inputs), _project(kernel, out)
        kernel.emit(project, *arguments, force=force)
        written = vitis.synthesise(command, project, ["synth", "cosim"] if cosim else ["synth"])
        result = comparison.compare(kernel, arguments, *vitis_reports.find_reports(written))
    show(result.as_dict() if json else result)


@app.command()
def compare(
    target: Target,
    inputs: Inputs = None,
    reports: Annotated[
        Path | None, typer.Option(help="A csynth.xml, or a project's folder; build/KERNEL by default.")
    ] = None,
    cosim: Annotated[Path | None, typer.Option(metavar="FILE.rpt", help="The co-simulation report.")] = None,
    device: Device = None,
    settings: Settings = None,
    schedule: ScheduleFile = None,
    json: Json = False,
) -> None:
    """Show the predictions beside Vitis's reports, by source line."""
    from headrace.cli import comparison, vitis_reports

    with explained(quiet=json):
        kernel = load_kernel(target, device, settings or (), schedule)
        synthesis, beside = vitis_reports.find_reports(_project(kernel, reports))
        result = comparison.compare(kernel, _examples(kernel, inputs), synthesis, cosim or beside)
    show(result.as_dict() if json else result)


@app.command()
def spmv(
    matrix: Annotated[Path | None, typer.Argument(help="A Matrix Market file; generated by default.")] = None,
    single: Annotated[bool, typer.Option("--single", help="Compute in single precision.")] = False,
    csim: Annotated[bool, typer.Option(help="Build the C++, and compare its bits.")] = True,
    out: Out = None,
    device: Device = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Multiply a sparse matrix by a vector, check it against SciPy, and write and check the C++."""
    from headrace.cli.spmv_job import run_job

    with explained(quiet=json):
        options = parse_settings(settings or ()) | ({"device": device} if device else {})
        job = run_job(matrix, single, csim, out or Path("build", "spmv_csr"), options)
    show(job.as_dict() if json else job)
    if not job.passed:
        raise typer.Exit(Exit.WRONG_RESULT)


def _project(kernel: Kernel, folder: Path | None) -> Path:
    return folder or Path("build", kernel.function.__name__)


def _window(text: str) -> tuple[int, int]:
    start, _, stop = text.partition(":")
    if not start.isdecimal() or not stop.isdecimal():
        raise ValueError(f"--window takes two cycle numbers, as in 100:200, not {text!r}")
    return int(start), int(stop)


def _examples(kernel: Kernel, inputs: list[str] | None) -> list[Any]:
    return list(read_arguments(kernel, inputs).values()) if inputs else []
