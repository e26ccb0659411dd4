"""Gives each off-chip array its bundle, bank and port settings, and carries them into the tasks."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from headrace.errors import CompileError, Loc
from headrace.hardware.significance import is_unrolled, significant
from headrace.hardware.target import Target
from headrace.ir import nodes as ir
from headrace.ir.effects import effects, regions
from headrace.ir.graph import buffer_name
from headrace.ir.names import Names
from headrace.ir.types import OffChip
from headrace.ir.walk import expressions, loads, map_expr, rewrite, with_expressions
from headrace.passes.banks import Banks, Demand, buffer_bytes
from headrace.passes.editing import Editor
from headrace.passes.options import Options
from headrace.passes.replication.ports import Ports, buffer_of, shared
from headrace.passes.unrolling import exact_trips
from headrace.passes.widths import power_above
from headrace.passes.words.planning import word_bits

LATENCY, BURST, OUTSTANDING = 64, 16, 16
"""The defaults of Vitis's kernel flow."""

WRITE_BURST = 64
"""The adapter idles for two cycles after each write burst, so ports that write get longer ones."""

_PAGE_BITS = 4096 * 8
_LIMITS = {"width": (8, 1024), "latency": (0, 1 << 16), "burst": (1, 256), "outstanding": (1, 256)}


def run(program: ir.Program, options: Options) -> ir.Program:
    top = program.top
    ports = _off_chip(top)
    if not ports:
        return program
    worded = word_bits(program)
    bundles = _bundles(shared(program, ports, worded, options.target.device) if options.optimize else ports)
    banks = _banks(bundles, options.target, top.loc)
    wanted, written = _widths(program)[top.name], effects(program, top).writes
    planned: Ports = {}
    for name, members in bundles.items():
        most = max(worded.get(array.name, wanted[array.name]) for array in members)
        needed = min(most, options.target.device.port_bits)
        burst = WRITE_BURST if options.optimize and any(array.name in written for array in members) else BURST
        common = _settings(members, needed, burst, top.loc)
        for array, memory in members.items():
            own = replace(common, same_as=memory.same_as, share=memory.share, by_words=array.name in worded)
            planned[array] = replace(own, bundle=name, bank=banks[name])
    editor = Editor(program)
    editor.functions[top.name] = _connect(editor, top, planned)
    return editor.finish()


def _off_chip(function: ir.Function) -> Ports:
    arrays = [parameter for parameter in function.parameters if isinstance(parameter, ir.Array)]
    return {array: array.memory for array in arrays if isinstance(array.memory, OffChip)}


def _bundles(ports: Ports) -> dict[str, Ports]:
    names = Names(memory.bundle for memory in ports.values() if memory.bundle)
    bundles: dict[str, Ports] = defaultdict(dict)
    for position, (array, memory) in enumerate(ports.items()):
        bundles[memory.bundle or names.fresh(f"gmem{position}")][array] = memory
    return bundles


def _stated(members: Ports, setting: str, loc: Loc) -> int | str | None:
    """What the user set for these arrays, which must agree."""
    values = {getattr(memory, setting): array.name for array, memory in members.items()}
    values.pop(None, None)
    if len(values) > 1:
        listed = " and ".join(f"{name} has {setting}={value!r}" for value, name in values.items())
        raise CompileError(f"{listed}, but they share a port", loc, "Make them agree, or use two bundles.")
    return next(iter(values), None)


def _settings(members: Ports, needed_bits: int, burst: int, loc: Loc) -> OffChip:
    def setting(name: str, default: int) -> int:
        value = _stated(members, name, loc)
        return default if value is None else _checked(name, value, next(iter(members)), loc)

    widest = max(members, key=lambda array: array.element.bytes)
    element_bits = 8 * widest.element.bytes
    width = setting("width", max(power_above(needed_bits), element_bits, 32))
    if width < element_bits:
        cause = f"the port of {widest.name} has width={width}, which is narrower than its elements"
        raise CompileError(cause, loc, f"Use width={element_bits} or more.")
    return OffChip(
        width=width,
        latency=setting("latency", LATENCY),
        burst=setting("burst", min(burst, _PAGE_BITS // width)),
        outstanding=setting("outstanding", OUTSTANDING),
    )


def _checked(name: str, value: int | str, array: ir.Array, loc: Loc) -> int:
    low, high = _LIMITS[name]
    is_power = name in ("width", "burst")
    if isinstance(value, int) and low <= value <= high and not (is_power and value & value - 1):
        return value
    remedy = f"Use {'a power of two' if is_power else 'a number'} from {low} to {high}."
    raise CompileError(f"the port of {array.name} cannot have {name}={value!r}", loc, remedy)


def _banks(bundles: dict[str, Ports], target: Target, loc: Loc) -> dict[str, str]:
    """Each bundle gets the emptiest bank, except that all ports onto one buffer go where it is.
    A compute unit's share of an array is a buffer of its own."""
    owners: dict[Hashable, str] = {}
    groups: dict[str, Ports] = defaultdict(dict)
    homes = {}
    for name, members in bundles.items():
        buffers = [buffer_of(array, memory) for array, memory in members.items()]
        homes[name] = next((owners[buffer] for buffer in buffers if buffer in owners), name)
        owners.update(dict.fromkeys(buffers, homes[name]))
        groups[homes[name]].update(members)
    ports = Counter(homes.values())
    demands = {}
    for home, members in groups.items():
        bank = _stated(members, "bank", loc)
        demands[home] = Demand(ports[home], _fixed_bytes(members), None if bank is None else str(bank))
    chosen = Banks(target, loc).assign(demands)
    return {name: chosen[home] for name, home in homes.items()}


def _fixed_bytes(members: Ports) -> int:
    """Run-time sizes count for nothing here. A project's link file allows for those of its arguments."""
    return sum({buffer_name(array): buffer_bytes(array) for array in members}.values())


def _widths(program: ir.Program) -> dict[str, Counter[str]]:
    """For each function, the most bits of each array that one iteration moves in one direction."""
    found: dict[str, Counter[str]] = {}
    for function in program.functions:
        widest: Counter[str] = Counter()
        if _off_chip(function):
            _note(widest, _traffic(function.body, significant(function), widest))
        for task in (task for region in regions(function) for task in region.tasks):
            for parameter, argument in zip(
                program.by_name[task.function].parameters, task.arguments, strict=True
            ):
                if isinstance(argument, ir.Array):
                    widest[argument.name] = max(widest[argument.name], found[task.function][parameter.name])
        found[function.name] = widest
    return found


def _traffic(body: Sequence[ir.Stmt], real: set[ir.Stmt], widest: Counter[str]) -> Counter[tuple[str, bool]]:
    """Bits by array and direction. Those of the loops that remain go to `widest` instead."""
    moved: Counter[tuple[str, bool]] = Counter()
    for statement in filter(real.__contains__, body):
        for load in loads(*expressions(statement)):
            moved[load.array.name, False] += 8 * load.type.bytes
        if isinstance(statement, ir.Store):
            moved[statement.array.name, True] += 8 * statement.array.element.bytes
        elif isinstance(statement, ir.If):
            moved += _traffic(statement.then, real, widest) | _traffic(statement.otherwise, real, widest)
        elif isinstance(statement, ir.Loop) and is_unrolled(statement):
            lanes = exact_trips(statement) or 0
            moved.update({key: bits * lanes for key, bits in _traffic(statement.body, real, widest).items()})
        elif isinstance(statement, ir.Loop):
            _note(widest, _traffic(statement.body, real, widest))
    return moved


def _note(widest: Counter[str], moved: Mapping[tuple[str, bool], int]) -> None:
    for (name, _), bits in moved.items():
        widest[name] = max(widest[name], bits)


def _connect(editor: Editor, function: ir.Function, planned: Ports) -> ir.Function:
    """The function with these ports, calling variants of its tasks that have them too."""
    arrays = {old.name: replace(old, memory=memory) for old, memory in planned.items()}

    def load(expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, ir.Load) and expr.array.name in arrays:
            return replace(expr, array=arrays[expr.array.name])
        return expr

    def change(statement: ir.Stmt) -> ir.Body:
        if isinstance(statement, ir.Region):
            return (replace(statement, tasks=tuple(_call(editor, task, arrays) for task in statement.tasks)),)
        if isinstance(statement, ir.Store):
            statement = replace(statement, array=arrays.get(statement.array.name, statement.array))
        return (with_expressions(statement, lambda expr: map_expr(expr, load)),)

    parameters = tuple(arrays.get(parameter.name, parameter) for parameter in function.parameters)
    return replace(function, parameters=parameters, body=rewrite(function.body, change))


def _call(editor: Editor, task: ir.Task, arrays: Mapping[str, ir.Array]) -> ir.Task:
    arguments = tuple(arrays.get(a.name, a) if isinstance(a, ir.Array) else a for a in task.arguments)
    planned: Ports = {}
    local_bundles: dict[str | None, str] = {}
    for parameter, argument in zip(editor.functions[task.function].parameters, arguments, strict=True):
        if isinstance(parameter, ir.Array) and isinstance(argument, ir.Array):
            own, given = parameter.memory, argument.memory
            if isinstance(own, OffChip) and isinstance(given, OffChip):
                bundle = local_bundles.setdefault(given.bundle, f"port{len(local_bundles)}")
                planned[parameter] = replace(given, bundle=bundle, bank=None, same_as=own.same_as, share=None)
    if not planned:
        return task
    key = tuple(planned.values())
    name = editor.variant(task.function, key, lambda callee: _connect(editor, callee, planned))
    return replace(task, function=name, arguments=arguments)
