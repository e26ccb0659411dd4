"""The options that commands share, and the kernel and arguments that they name."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from headrace.api.kernel import Kernel
from headrace.api.options import checked_schedule
from headrace.cli.loading import load_kernel, parse_settings
from headrace.cli.outcome import explained, show
from headrace.cli.values import read_arguments


def file_option(metavar: str, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning)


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
ScheduleFile = Annotated[Path | None, file_option("FILE", "A schedule, as `tune --out` writes it.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Html = Annotated[Path | None, file_option("FILE.html", "Write the report page.")]
Out = Annotated[
    Path | None, typer.Option("--out", "-o", help="The project's folder; build/KERNEL by default.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace edited files; write a design that is too large.")
]


@dataclasses.dataclass
class Request:
    """What every command about a kernel is given. Each field is an argument or an option."""

    target: Target
    inputs: Inputs = None
    device: Device = None
    settings: Settings = None
    schedule: ScheduleFile = None
    json: Json = False

    @functools.cached_property
    def kernel(self) -> Kernel:
        return load_kernel(self.target, self.device, self.settings or (), self.schedule)

    def given_settings(self) -> dict[str, Any]:
        """All that the options change of the kernel in the file."""
        device = {"device": self.device} if self.device else {}
        return {**checked_schedule(self.schedule).settings, **device, **parse_settings(self.settings or ())}

    def arguments(self) -> dict[str, Any]:
        return read_arguments(self.kernel, self.inputs or ())

    def examples(self) -> list[Any]:
        """For a command that can do without inputs."""
        return list(self.arguments().values()) if self.inputs else []

    def project(self, folder: Path | None) -> Path:
        return folder or Path("build", self.kernel.function.__name__)


def takes_request(command: Callable[..., Any], *, quiet: bool = False) -> Callable[..., None]:
    """Gives Typer the fields of `Request` in place of the first parameter, and prints what is returned.

    `quiet` keeps the user's own prints out of the output, as `--json` does.
    """
    shared = inspect.signature(Request).parameters
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def run(**given: Any) -> None:
        request = Request(**{name: given.pop(name) for name in shared})
        with explained(quiet or request.json):
            result = command(request, **given)
        show(result, request.json)

    target, inputs, *options = shared.values()
    parameters = [target, inputs, *own, *options]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run
