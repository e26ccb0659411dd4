"""The commands. Those that take a `Request` return what to print."""

from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from headrace.cli.loading import parse_settings
from headrace.cli.options import Device, Force, Html, Json, Out, Request, Settings, file_option, takes_request
from headrace.cli.outcome import Exit, explained, show
from headrace.cli.values import save_results


def report(request: Request) -> object:
    """Show each loop's II and what limits it, and the resources."""
    return request.kernel.report(*request.examples())


def ir(
    request: Request,
    after: Annotated[str | None, typer.Option(metavar="PASS", help="Stop after this pass.")] = None,
) -> object:
    """Print the IR."""
    text = request.kernel.ir(*request.examples(), after=after)
    return {"ir": text} if request.json else text.rstrip()


def simulate(
    request: Request,
    save: Annotated[Path | None, file_option("FILE.npz", "Save the arrays and value.")] = None,
    vcd: Annotated[Path | None, file_option("FILE.vcd", "Write a waveform.")] = None,
    window: Annotated[str, typer.Option(metavar="START:STOP", help="The waveform's cycles.")] = "0:10000",
    html: Html = None,
    timing: Annotated[bool, typer.Option(help="Count cycles and check stream depths.")] = True,
    max_cycles: Annotated[int | None, typer.Option(help="Fail past this many cycles.")] = None,
) -> object:
    """Run a kernel, and show its value, its modelled cycles and the bottleneck."""
    kernel, arguments = request.kernel, request.arguments()
    if vcd:  # first, since it leaves the arguments alone, and shows the way into a deadlock
        start, stop = _window(window)
        kernel.waveform(vcd, *arguments.values(), start=start, stop=stop)
    run = kernel.simulate(*arguments.values(), timing=timing, max_cycles=max_cycles)
    if save:
        save_results(save, arguments, run.value)
    if html:
        run.html(html)
    if request.json:
        return {"value": run.value, **run.as_dict()}
    return f"{run}\n\nValue: {run.value}" if timing and run.value is not None else run


def _window(text: str) -> tuple[int, int]:
    start, _, stop = text.partition(":")
    if not start.isdecimal() or not stop.isdecimal():
        raise ValueError(f"--window takes two cycle numbers, as in 100:200, not {text!r}")
    return int(start), int(stop)


def tune(
    request: Request,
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
    journal: Annotated[Path | None, file_option("FILE", "Keep outcomes, to go on from.")] = None,
    out: Annotated[Path | None, file_option("FILE", "Save the schedule.", "--out", "-o")] = None,
    table: Annotated[Path | None, file_option("FILE.csv", "Save every point; or .json.")] = None,
    html: Html = None,
) -> object:
    """Search the loop annotations for the best design, and show its schedule."""
    from headrace import tuning
    from headrace.cli.searching import Outputs, parse_space

    kernel, outputs = request.kernel, Outputs(out, table, html)
    outputs.check()
    found = tuning.tune(
        kernel,
        *request.arguments().values(),
        space=parse_space(space or ()),
        objective=objective,
        budget=parse_settings(budget or (), "--budget"),
        seconds=seconds,
        seed=seed,
        annotate=annotate,
        workers=workers,
        journal=journal,
    )
    outputs.write(found, request.given_settings())
    return found


def emit(request: Request, out: Out = None, force: Force = False) -> object:
    """Write the Vitis project. With inputs, its testbench checks them."""
    source = request.kernel.emit(request.project(out), *request.examples(), force=force)
    return {"source": str(source)} if request.json else f"Wrote {source} and the Vitis project beside it."


def synth(
    request: Request,
    cosim: Annotated[bool, typer.Option("--cosim", help="Also run the testbench on the RTL.")] = False,
    out: Out = None,
    force: Force = False,
) -> object:
    """Write the project, synthesise it with Vitis, and show predicted beside reported."""
    from headrace.cli import comparison, vitis, vitis_reports

    command, kernel = vitis.find_vitis(), request.kernel
    if cosim and not request.inputs and kernel.parameter_names:
        raise ValueError("--cosim needs inputs, which become the testbench's data")
    arguments, project = request.examples(), request.project(out)
    kernel.emit(project, *arguments, force=force)
    written = vitis.synthesise(command, project, ["synth", "cosim"] if cosim else ["synth"])
    return comparison.compare(kernel, arguments, *vitis_reports.find_reports(written))


def compare(
    request: Request,
    reports: Annotated[
        Path | None, typer.Option(help="A csynth.xml, or a project's folder; build/KERNEL by default.")
    ] = None,
    cosim: Annotated[Path | None, file_option("FILE.rpt", "The co-simulation report.")] = None,
) -> object:
    """Show the predictions beside Vitis's reports, by source line."""
    from headrace.cli import comparison, vitis_reports

    kernel = request.kernel
    synthesis, beside = vitis_reports.find_reports(request.project(reports))
    return comparison.compare(kernel, request.examples(), synthesis, cosim or beside)


app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for each in (report, ir, simulate, tune, emit, synth, compare):
    app.command()(takes_request(each, quiet=each is ir))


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
    show(job, json)
    if not job.passed:
        raise typer.Exit(Exit.WRONG_RESULT)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"headrace {metadata.version('headrace')}")
        raise typer.Exit


@app.callback()
def headrace(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show it.")] = False,
) -> None:
    """Simulate Python kernels as dataflow hardware, and emit them as Vitis HLS C++."""
