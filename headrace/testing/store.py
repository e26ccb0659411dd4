"""Baseline files: JSON with a line for each loop, task and stream, so that a diff shows what changed."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from headrace.testing.records import Record, fault

FORMAT, VERSION = "headrace-baselines", 1
_SPREAD_LEVELS = 4  # the file, its baselines, one of them, and its loops


class BaselineError(Exception):
    """A baseline file cannot be read or written. It is left as it was."""


def read(path: Path) -> Mapping[str, Record]:
    """The records by key. A file that does not exist has none."""
    try:
        return _parsed(path.read_bytes(), path)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise BaselineError(f"cannot read the baselines in {path}: {error.strerror}") from None


def write(path: Path, key: str, record: Record) -> None:
    """Sets one record and keeps the others, even while other processes do the same."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path.parent):
            records = dict(sorted({**read(path), key: record}.items()))
            _replace(path, _text({"format": FORMAT, "version": VERSION, "baselines": records}) + "\n")
    except OSError as error:
        raise BaselineError(f"cannot write the baselines in {path}: {error.strerror}") from None


@lru_cache(maxsize=4)  # the tests of a module all read one file
def _parsed(content: bytes, path: Path) -> Mapping[str, Record]:
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise _damaged(path, "it holds a merge conflict" if b"\n<<<<<<< " in content else error) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _damaged(path, f'it does not say "format": "{FORMAT}"')
    version, records = document.get("version"), document.get("baselines")
    if type(version) is not int or version < 1:
        raise _damaged(path, f"its version cannot be {version!r}")
    if version > VERSION:
        raise BaselineError(
            f"{path} has format version {version}, and this Headrace reads up to {VERSION}. "
            "Upgrade Headrace. The file was not changed."
        )
    if not isinstance(records, dict):
        raise _damaged(path, 'it has no "baselines"')
    for key, record in records.items():
        if found := fault(record, f'"{key}"'):
            raise _damaged(path, found)
    return records


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A merge can leave two entries of one name, and either may be the right one."""
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f'"{name}" is there twice')
        found[name] = value
    return found


def _damaged(path: Path, cause: object) -> BaselineError:
    return BaselineError(
        f"{path} is damaged: {cause}. It was not changed. "
        "Repair it, restore it from version control, or delete it and record the baselines again."
    )


def _text(value: Any, level: int = 0) -> str:
    if level == _SPREAD_LEVELS or not (value and isinstance(value, dict | list)):
        return json.dumps(value)
    if isinstance(value, dict):
        ends, items = "{}", [f"{json.dumps(name)}: {_text(item, level + 1)}" for name, item in value.items()]
    else:
        ends, items = "[]", [_text(item, level + 1) for item in value]
    margin = "\n" + "  " * level
    return ends[0] + ",".join(f"{margin}  {item}" for item in items) + margin + ends[1]


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    """The file is replaced and so cannot hold a lock. The directory's leaves nothing behind."""
    import fcntl

    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _replace(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="\n") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
