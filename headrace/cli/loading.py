"""Finds the kernel that `FILE.py:KERNEL` names, and applies settings to it."""

from __future__ import annotations

import ast
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import headrace
from headrace.api.kernel import Kernel, kernel
from headrace.frontend.types import scalar_type


def load_kernel(target: str, device: str | None, settings: Iterable[str], schedule: Path | None) -> Kernel:
    found = _find(target)
    if device is not None:
        found = kernel(found, device=device)
    if schedule is not None:
        found = kernel(found, schedule=schedule)
    return found.configure(**parse_settings(settings))


def parse_settings(settings: Iterable[str], option: str = "--set") -> dict[str, Any]:
    found = {}
    for text in settings:
        name, equals, value = text.partition("=")
        if not equals or not name.isidentifier():
            raise ValueError(f"{option} takes name=value, not {text!r}")
        found[name] = parse_value(value)
    return found


def parse_value(text: str) -> Any:
    """A Python literal, a scalar type such as f64, or else the text itself."""
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError, TypeError):
        return scalar_type(vars(headrace).get(text)) or text


def _find(target: str) -> Kernel:
    file, _, name = target.rpartition(":")
    if not file or not name.isidentifier():
        file, name = target, ""
    names = vars(_run_file(Path(file)))
    kernels = [key for key, value in names.items() if isinstance(value, Kernel)]
    if not name and len(kernels) == 1:
        name = kernels[0]
    if not isinstance(names.get(name), Kernel | FunctionType):
        fault = f"{file} has no kernel named {name}" if name else f"name a kernel, as in {file}:KERNEL"
        raise ValueError(f"{fault}. Its kernels are: {', '.join(kernels) or 'none'}.")
    return kernel(names[name])


def _run_file(path: Path) -> ModuleType:
    """Runs it as an import would, so it can import its neighbours and its `__main__` block is left out."""
    source = path.read_bytes()
    module = ModuleType(f"_headrace_{path.stem}")  # its own name might be that of a loaded module
    module.__file__ = file = str(path.absolute())
    sys.modules[module.__name__] = module
    sys.path.append(str(path.absolute().parent))
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        users_frames = error.__traceback__ and error.__traceback__.tb_next
        text = "".join(traceback.format_exception(type(error), error, users_frames))
        raise ValueError(f"{path} cannot be loaded\n{text.rstrip()}") from None
    return module
