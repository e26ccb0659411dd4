"""Gives an array that is updated in place a second buffer for its new values, and so a second bank.

The host merges the two, as it does the parts of compute units. So the kernel may not read those values.
"""

from __future__ import annotations

from collections.abc import Sequence

from headrace.ir import nodes as ir
from headrace.ir.graph import buffer_name
from headrace.ir.names import mentions
from headrace.ir.types import OffChip, Share
from headrace.ir.walk import statements
from headrace.passes.editing import ports
from headrace.passes.interleave.sites import Site
from headrace.passes.memory.sharing import Sharing
from headrace.passes.options import Options
from headrace.passes.outlining import Outliner

_OVERLOAD = 1.5  # of one bank, from which a further port pays


def result_ports(
    outliner: Outliner, loop: ir.Loop, sites: Sequence[Site], lanes: int, options: Options
) -> dict[ir.Array, ir.Array]:
    """For each such array, the port that its stores take. No load among `sites` sees a store."""
    target, found = options.target, {}
    if not (options.optimize and target.device.memories):
        return {}
    swept = {(site.target, site.is_write) for site in sites if site.loop}
    for array in ports(outliner.function):
        banks = 2 * lanes * array.element.bytes * target.clock_mhz / 1000 / target.device.memories[0].gb_per_s
        is_updated = {(array, False), (array, True)} <= swept and array.memory == OffChip()
        if is_updated and banks > _OVERLOAD and _is_only_use(outliner, loop, array):
            found[array] = outliner.port(array, "result", OffChip(share=Share("result", 0, 1)))
    return found


def _is_only_use(outliner: Outliner, loop: ir.Loop, array: ir.Array) -> bool:
    """Whether the loop runs once, in the kernel itself or in its units, and nothing else uses the buffer."""
    program, function = outliner.program, outliner.function
    if not _is_confined(function, loop, buffer_name(array)):
        return False
    sharing = Sharing(program)
    for caller, region, task in sharing.calls():
        for name in (
            buffer_name(a) for key, a in sharing.bindings(task) if key == (function.name, array.name)
        ):
            users = [t for t in region.tasks if any(buffer_name(a) == name for _, a in sharing.bindings(t))]
            are_units = all(user.function == function.name and user.race_free for user in users)
            if caller is not program.top or not are_units or not _is_confined(caller, region, name):
                return False
    return True


def _is_confined(function: ir.Function, holder: ir.Stmt, buffer: str) -> bool:
    others = statements([statement for statement in function.body if statement is not holder])
    used = {symbol for statement in others for symbol in mentions(statement)}
    return holder in function.body and all(buffer_name(p) != buffer or p not in used for p in ports(function))
