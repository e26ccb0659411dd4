"""The tasks that keep a stream's tokens in off-chip memory. The tokens take turns among several ways.

    source -> deal -> share -> batch -> write -> offer -> read -> back -> collect -> out
                 `-> (the other ways)     ^------ freed ----'

Each way has a ring of blocks. `batch` groups the tokens that are there already, so none waits for a later
one. `write` and `read` move a group in one burst. `offer` never blocks on `read`, so only a full ring can
hold the writer back.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from headrace.ir import nodes as ir
from headrace.ir.types import Field

BLOCK = 512
"""The tokens of a block. No burst crosses a block's end, and room comes back a block at a time."""

_FILE = "<ring>"
_PORT = "axi outstanding=8"  # which covers a block

# `write` and `read` announce a burst in their next iteration, which starts only once memory has answered.
_WAY = """
func batch(share: <{marked}>, data: <{token}>, batches: <value: i32>) {{
  {locals}
  var is_end: bool
  var got: bool
  var count: i32
  var at: i32
  {declares}
  for step in (0, forever) {{
    get share({values}, is_end) ok got
    if got & not(is_end) {{
      put data({values})
      count = count + 1:i32
      at = (at + 1:i32) & {last}:i32
    }}
    if (count > 0:i32) & ((at == 0:i32) | not(got) | is_end) {{
      put batches(count)
      count = 0:i32
    }}
    if is_end {{
      break
    }}
  }}
  put batches(0:i32)
}}

func write({rings}, data: <{token}>, batches: <value: i32>, freed: <value: bool>, written: <value: i32>) {{
  {locals}
  var count: i32
  var total: i64
  var first: i64
  var credit: bool
  {declares}
  for step in (0, forever) {{
    put written(count)
    get batches(count)
    if count == 0:i32 {{
      break
    }}
    if ((total & {last}) == 0) & (total >= {size}) {{
      get freed(credit)
    }}
    for offset in (0, i64(count)) {{
      get data({values})
      {stores}
    }}
    total = total + i64(count)
    first = select(first + i64(count) == {size}, 0, first + i64(count))
  }}
  put written(-1:i32)
  for owed in (max(shr(total + {last}, {shift}) - {blocks}, 0), shr(total, {shift})) {{
    get freed(credit)
  }}
}}

func offer(written: <value: i32>, offers: <value: i32>) {{
  var count: i32
  var got: bool
  var is_closed: bool
  var sent: bool
  var ready: i64
  var at: i64
  var size: i64
  for step in (0, forever) pipeline=false {{
    get written(count) ok got
    is_closed = is_closed | (count < 0:i32)
    ready = ready + i64(max(count, 0:i32))
    size = min(ready, {block} - at)
    if size > 0 {{
      put offers(i32(size)) ok sent
      if sent {{
        ready = ready - size
        at = (at + size) & {last}
      }}
    }}
    if is_closed & (ready == 0) {{
      break
    }}
  }}
  put offers(0:i32)
}}

func read({rings}, offers: <value: i32>, freed: <value: bool>, back: <{marked}>) {{
  {locals}
  var count: i32
  var first: i64
  {declares}
  for step in (0, forever) {{
    if (count > 0:i32) & ((first & {last}) == 0) {{
      put freed(true)
    }}
    get offers(count)
    if count == 0:i32 {{
      break
    }}
    for offset in (0, i64(count)) {{
      {loads}
      put back({values}, false)
    }}
    first = select(first + i64(count) == {size}, 0, first + i64(count))
  }}
  put back({values}, true)
}}
"""

# Every way gets a mark of the end. `collect` knows the last a turn ahead, which keeps its II at 1.
_ENDS = """
func deal(source: <{marked}>, {shares}) {{
  {locals}
  var is_end: bool
  var turn: i32
  {declares}
  for step in (0, forever) {{
    get source({values}, is_end)
    {put_in_turn}
    if is_end {{
      break
    }}
    turn = select(turn == {last_way}:i32, 0:i32, turn + 1:i32)
  }}
  {put_to_others}
}}

func collect({backs}, out: <{token}>) {{
  {locals}
  var is_end: bool
  var turn: i32
  var marks: i32
  var is_last: bool
  {declares}
  for step in (0, forever) {{
    {get_in_turn}
    if not(is_end) {{
      put out({values})
    }}
    if is_last {{
      break
    }}
    is_last = is_end & (marks == {last_way}:i32 - 1:i32)
    marks = marks + i32(is_end)
    turn = select(turn == {last_way}:i32, 0:i32, turn + 1:i32)
  }}
}}
"""


def way_tasks(marked: Sequence[Field], blocks: int) -> tuple[ir.Function, ...]:
    """`marked` is the token, and then the flag that ends the stream. Each field has a ring of its own."""
    fields, size = list(enumerate(marked[:-1])), blocks * BLOCK
    return _parsed(
        _WAY,
        marked,
        rings=", ".join(f"ring{at}: {field.element}{[size, *field.shape]} {_PORT}" for at, field in fields),
        stores="\n".join(_copy(at, field, "{ring} = {value}") for at, field in fields),
        loads="\n".join(_copy(at, field, "{value} = {ring}") for at, field in fields),
        size=size,
        blocks=blocks,
        block=BLOCK,
        last=BLOCK - 1,
        shift=BLOCK.bit_length() - 1,
    )


def end_tasks(marked: Sequence[Field], ways: int) -> tuple[ir.Function, ...]:
    """`deal` and `collect`."""

    def streams(stem: str) -> str:
        return ", ".join(f"{stem}{way}: <{_fields(marked)}>" for way in range(ways))

    def where(relation: str, access: str) -> str:
        return "\n".join(
            f"if turn {relation} {way}:i32 {{\n{access}{way}({_values(marked)}, is_end)\n}}"
            for way in range(ways)
        )

    return _parsed(
        _ENDS,
        marked,
        shares=streams("share"),
        backs=streams("back"),
        put_in_turn=where("==", "put share"),
        put_to_others=where("!=", "put share"),
        get_in_turn=where("==", "get back"),
        last_way=ways - 1,
    )


def role(function: ir.Function) -> str | None:
    """Which of these tasks it is, such as "offer"."""
    return function.name.partition("_")[0] if function.loc.file == _FILE else None


def _parsed(template: str, marked: Sequence[Field], **parts: object) -> tuple[ir.Function, ...]:
    from headrace.ir.parse import parse_program  # only such streams wait for the parser

    fields = list(enumerate(marked[:-1]))
    text = template.format(
        marked=_fields(marked),
        token=_fields(marked[:-1]),
        locals="\n".join(_local(at, field) for at, field in fields),
        declares="\n".join(f"declare value{at} zeros" for at, field in fields if field.shape),
        values=_values(marked),
        **parts,
    )
    return parse_program(text, _FILE).functions


def _values(marked: Sequence[Field]) -> str:
    return ", ".join(f"value{at}" for at in range(len(marked) - 1))


def _fields(fields: Sequence[Field]) -> str:
    return ", ".join(map(_field, fields))


def _field(field: Field) -> str:
    return f"${json.dumps(field.name)}: {field.element}{list(field.shape) if field.shape else ''}"


def _local(at: int, field: Field) -> str:
    if not field.shape:
        return f"var value{at}: {field.element}"
    registers = " ".join(f"complete({dim})" for dim in range(len(field.shape)))
    return f"array value{at}: {field.element}{list(field.shape)} chip {registers}"


def _copy(at: int, field: Field, assignment: str) -> str:
    lanes = [f"lane{at}_{dim}" for dim in range(len(field.shape))]
    value = f"value{at}[{', '.join(lanes)}]" if lanes else f"value{at}"
    text = assignment.format(ring=f"ring{at}[{', '.join(['first + offset', *lanes])}]", value=value)
    for lane, size in reversed(list(zip(lanes, field.shape, strict=True))):
        text = f'for {lane} in (0, {size}) unroll="full" {{\n{text}\n}}'
    return text
