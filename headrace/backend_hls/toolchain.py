"""The local C++ compiler, and AMD's headers."""

from __future__ import annotations

import importlib.util
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from headrace.backend_hls.source import Source
from headrace.errors import ToolError

_INSTALLATIONS = ("XILINX_HLS", "XILINX_VITIS")  # which Vitis's settings64.sh sets
_PROGRAMS = ("vitis_hls", "vitis-run", "v++")
_LONGEST_MESSAGE = 4000


class MissingTool(ToolError):
    """The compiler or a header is absent, as opposed to failing."""


def compiler() -> list[str]:
    """The command that `CXX` gives, or else the first compiler on the path."""
    chosen = shlex.split(os.environ.get("CXX", ""))
    for name in chosen[:1] or ("g++", "clang++", "c++"):
        if path := shutil.which(name):
            return [os.path.abspath(path), *chosen[1:]]
    cause = f"CXX names {chosen[0]}, which is not a program" if chosen else "found no C++ compiler"
    raise MissingTool(
        f"C simulation {'cannot start: ' if chosen else ''}{cause}",
        remedy="Install g++ or clang++, or set CXX. Simulating and emitting need no compiler.",
    )


def amd_headers() -> Path:
    """The directory that holds `hls_stream.h`."""
    for directory in _header_directories():
        if (directory / "hls_stream.h").is_file():
            return directory.absolute()
    raise MissingTool(
        "C simulation of streams, hr.Int and hr.Fixed needs AMD's headers, "
        "and found neither Vitis nor hls4ml",
        remedy="Source Vitis's settings64.sh, or run: pip install hls4ml",
    )


def _header_directories() -> Iterator[Path]:
    yield from (Path(os.environ[name], "include") for name in _INSTALLATIONS if os.environ.get(name))
    for path in filter(None, map(shutil.which, _PROGRAMS)):
        yield Path(path).resolve().parent.parent / "include"
    package = importlib.util.find_spec("hls4ml")  # importing it takes seconds
    for root in (package and package.submodule_search_locations) or ():
        yield Path(root, "templates", "vivado", "ap_types")


def compile_flags(source: Source, options: Sequence[str] = ("-O2",)) -> list[str]:
    """The compiler and its flags for an emitted kernel, to which the caller adds files."""
    command = [*compiler(), "-std=c++14", *options, *source.flags]
    if source.needs_amd_headers:
        # With the macro, Vitis's header warns of a read of an empty stream, as hls4ml's always does.
        command += ["-isystem", str(amd_headers()), "-DALLOW_EMPTY_HLS_STREAM_READS", "-pthread"]
        command += ["-DHLS_NO_XIL_FPO_LIB"]  # or Vitis's ap_int.h needs its own floating-point library
    return command


def compile_command(
    source: Source, files: Sequence[Path | str], program: Path | str, options: Sequence[str] = ("-O2",)
) -> list[str]:
    """The command that builds `files`, such as an emitted kernel and its testbench, into `program`."""
    return [*compile_flags(source, options), *map(str, files), "-o", str(program)]


def identity(source: Source) -> str:
    """Changes when the compiler or AMD's header does."""
    paths = [
        Path(compiler()[0]).resolve(),
        *([amd_headers() / "hls_stream.h"] if source.needs_amd_headers else []),
    ]
    return " ".join(f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}" for path in paths)


def run_compiler(command: Sequence[str], directory: Path) -> None:
    try:
        done = subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise ToolError(f"cannot run the C++ compiler: {error}") from None
    if done.returncode:
        message = done.stderr.decode(errors="replace")[:_LONGEST_MESSAGE]
        raise ToolError(
            f"the C++ compiler failed with status {done.returncode}:\n{shlex.join(command)}\n{message}"
        )
