"""A setting's value as Python text, and back. The text calls nothing but number types and their makers."""

from __future__ import annotations

import ast
import builtins
import contextlib
import sys
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from headrace.frontend.types import scalar_type

PACKAGES = {"hr": "headrace", "np": "numpy"}  # that a text may name, though the kernel's module does not
NO_LITERAL = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
_MAKERS = "Int", "UInt", "Fixed", "UFixed"


class Named(NamedTuple):
    """A value that is no literal, such as `doubled`, `np.sin` or `hr.Fixed(16, 8)`."""

    text: str


def read(text: str) -> Any:
    """A literal's value, or a `Named`. Anything else raises one of `NO_LITERAL`."""
    with contextlib.suppress(ValueError):
        return ast.literal_eval(text)
    _parts(text)
    return Named(text)


def meaning(named: Named, names: Mapping[str, Any]) -> Any:
    """Given the globals of the kernel's module. A `LookupError` says that it has none."""
    (root, *attributes), call = _parts(named.text)
    try:
        value = _root(root, names)
        for attribute in attributes:
            value = getattr(value, attribute)
        makers = (getattr(sys.modules["headrace"], name) for name in _MAKERS)
        if call and not (scalar_type(value) or any(value is maker for maker in makers)):
            raise LookupError(named.text)
        return value(*call[0], **call[1]) if call else value
    except (AttributeError, TypeError, ValueError, OverflowError) as error:
        raise LookupError(named.text) from error


def spelled(value: Any, names: Mapping[str, Any]) -> str | None:
    """Text that reads back as this very value, of the same type."""
    if isinstance(value, Named):
        return value.text
    for text in _spellings(value, names):
        with contextlib.suppress(LookupError, *NO_LITERAL):
            found = read(text)
            found = meaning(found, names) if isinstance(found, Named) else found
            if found is value or (type(found) is type(value) and found == value):
                return text
    return None


def _spellings(value: Any, names: Mapping[str, Any]) -> Iterator[str]:
    """Those whose first name is a global, a built-in or one of `PACKAGES`, so that a source can hold them."""
    with contextlib.suppress(*NO_LITERAL):
        ast.literal_eval(repr(value))
        yield repr(value)
    modules = [name for name, each in names.items() if isinstance(each, ModuleType)]
    own = getattr(value, "__name__", None) or repr(value)
    if isinstance(value, np.generic | float):
        plain = value.item() if isinstance(value, np.generic) else value
        own = f"{type(value).__name__}({plain if np.isfinite(plain) else str(plain)!r})"
    if (root := str(own).partition("(")[0]) in names or hasattr(builtins, root):
        yield own
    yield from (f"{module}.{own}" for module in (*modules, *PACKAGES))
    yield from (name for name, each in names.items() if each is value)


def _parts(text: str) -> tuple[list[str], tuple[list[Any], dict[str, Any]] | None]:
    """The dotted names, and the arguments if they are called."""
    node, call = ast.parse(text, mode="eval").body, None
    if isinstance(node, ast.Call):
        keywords = {str(each.arg): ast.literal_eval(each.value) for each in node.keywords}
        call = [ast.literal_eval(each) for each in node.args], keywords
        node = node.func
    path = ast.unparse(node).split(".")
    if not all(name.isidentifier() and not name.startswith("__") for name in path):
        raise ValueError(text)
    return path, call


def _root(name: str, names: Mapping[str, Any]) -> Any:
    if name in names:
        return names[name]
    if name in PACKAGES:
        return sys.modules[PACKAGES[name]]
    for module in (builtins, *(sys.modules[package] for package in PACKAGES.values())):
        found = getattr(module, name, None)
        if found is not None and (module is builtins or name in _MAKERS or scalar_type(found)):
            return found
    raise LookupError(name)
