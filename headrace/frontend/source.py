"""A kernel as the front end sees it: a function, and values for its compile-time parameters."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from types import FunctionType
from typing import Any, TypeGuard

from headrace.errors import CompileError
from headrace.frontend.schedules.schedule import Schedule
from headrace.frontend.scopes import evaluate_annotation, note_defining_names
from headrace.frontend.syntax import first_line, keep_source
from headrace.frontend.types import Type, resolve

_STANDARD_LIBRARY = (os.path.dirname(inspect.__file__), "<frozen ")


class KernelSource:
    """The base of the API's `Kernel`. Making one never raises a `CompileError`."""

    def __init__(self, function: Callable[..., Any], constants: Mapping[str, Any] | None = None) -> None:
        """`constants` gives keyword-only parameters other values than their defaults."""
        if not isinstance(function, FunctionType):
            raise TypeError(f"a kernel is made from a plain Python function, not {function!r}")
        self.function, self.schedule = function, Schedule()
        self.constants: dict[str, Any] = {**(function.__kwdefaults__ or {}), **(constants or {})}
        for name in self.constants.keys() - set(self.constant_names):
            raise TypeError(f"{function.__name__}() has no keyword-only parameter {name!r}")
        keep_source(function)
        note_defining_names(function)

    @property
    def constant_names(self) -> tuple[str, ...]:
        code = self.function.__code__
        return code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]

    @cached_property
    def parameter_names(self) -> tuple[str, ...]:
        """The parameters that take run-time arguments."""
        code = self.function.__code__
        if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            remedy = "Name each parameter. `hr.Ports` takes a list of arrays."
            raise CompileError("a kernel cannot take *args or **kwargs", first_line(self.function), remedy)
        return code.co_varnames[: code.co_argcount]

    @cached_property
    def parameter_types(self) -> tuple[Type | None, ...]:
        """What the annotations say of each of `parameter_names`."""
        return tuple(annotated_type(self.function, name, self.constants) for name in self.parameter_names)


def is_users_function(value: Any) -> TypeGuard[FunctionType]:
    """Whether a kernel that calls it compiles its source, and a region makes it a task."""
    if not isinstance(value, FunctionType):
        return False
    module = str(value.__module__)
    package = module.partition(".")[0]
    if package == "numpy" or module.startswith("headrace.frontend."):
        return False
    return package not in sys.stdlib_module_names or not value.__code__.co_filename.startswith(
        _STANDARD_LIBRARY
    )


def annotated_type(function: FunctionType, name: str, constants: dict[str, Any]) -> Type | None:
    """The type of a parameter, or of "return"."""
    try:
        return resolve(evaluate_annotation(function, function.__annotations__.get(name), constants))
    except Exception as error:
        cause = f"the annotation of `{name}` cannot be evaluated: {error}"
        remedy = (
            "Under `from __future__ import annotations`, a local name in an annotation is known only if "
            "`hr.kernel` is applied inside the function that defines that name."
        )
        raise CompileError(cause, first_line(function), remedy * isinstance(error, NameError)) from None
