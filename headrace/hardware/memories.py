"""Loads and stores while a graph is built: what earlier stores are known to have left in each element."""

from __future__ import annotations

import math
from collections import ChainMap, Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from headrace.hardware.addresses import Address, bank_counts, is_off_chip, is_registers
from headrace.hardware.graph import Element, Node, Site
from headrace.hardware.units import WIRE, Unit
from headrace.hardware.values import Values
from headrace.ir.build import const
from headrace.ir.nodes import Array, Const
from headrace.ir.types import Rom

_SMALL_RAM_BITS = 1024  # a bank of no more is taken to be as quick as LUTs


class Cell(NamedTuple):
    """An `Element` that is quick to hash."""

    array: str
    address: Address
    epoch: int


State = ChainMap[str | Cell, Node]
"""The present values of variables and elements. Each open branch writes to a layer of its own."""


class Memories:
    def __init__(self, values: Values) -> None:
        self.values, self.units = values, values.units
        self.overwritten: set[Node] = set()  # stores that nothing can observe
        self._changes: Counter[str] = Counter()
        self._own_changes: dict[str, Counter[Hashable]] = {}  # those that keep a base's elements known
        self._blank_epochs: dict[str, int] = {}
        self._loaded: dict[Cell, list[Node]] = {}
        self._last_stores: dict[Cell, Node] = {}
        self._unobserved: dict[str, dict[Cell, Node]] = {}
        self._registers: dict[str, bool] = {}
        self._small: dict[str, bool] = {}

    def _cell(self, array: Array, address: Address) -> Cell:
        own = self._own_changes.setdefault(array.name, Counter())
        return Cell(array.name, address, self._changes[array.name] - own[address.base])

    def declare(self, array: Array) -> None:
        self._forget(array)
        self._own_changes[array.name] = Counter()
        self._blank_epochs[array.name] = self._changes[array.name]
        self.values.graph.declared.add(array.name)

    def change_counts(self) -> Counter[str]:
        return self._changes.copy()

    def forget_changes(self, *, since: Counter[str]) -> None:
        """For stores that may not have happened."""
        self._changes.update(list(self._changes - since))

    def _forget(self, array: Array) -> None:
        self._changes[array.name] += 1

    def load(self, state: State, array: Array, indices: Sequence[Node], site: Site) -> Node:
        cell = self._cell(array, Address.of([self.values.poly(index) for index in indices]))
        return self._known(state, array, cell, site) or self._load(
            array, cell, self._address_nodes(array, indices), site
        )

    def _known(self, state: State, array: Array, cell: Cell, site: Site) -> Node | None:
        if (stored := state.get(cell)) is not None:
            return stored
        if self._blank_epochs.get(array.name) == cell.epoch:
            return self.values.constant(const(0, array.element))
        if (entry := _table_entry(array, cell.address)) is not None:
            return self.values.constant(entry)
        holds = set(site.condition)
        return next((load for load in self._loaded.get(cell, ()) if holds.issuperset(load.condition)), None)

    def _load(self, array: Array, cell: Cell, address: list[Node], site: Site) -> Node:
        if not is_off_chip(array):  # reading on chip does no harm, so it does not wait for the condition
            site = site._replace(condition=())
        node = self.values.add(self._node(array, cell, address, site, is_store=False), array.element)
        self._loaded.setdefault(cell, []).append(node)
        pending = self._unobserved.get(array.name)
        if pending and next(iter(pending)).address.base != cell.address.base:
            pending.clear()
        return node

    def store(self, state: State, array: Array, indices: Sequence[Node], value: Node, site: Site) -> None:
        cell = self._cell(array, Address.of([self.values.poly(index) for index in indices]))
        operands = [value, *self._address_nodes(array, indices)]
        node = self._last_stores[cell] = self.values.add(
            self._node(array, cell, operands, site, is_store=True)
        )
        pending = self._unobserved.setdefault(array.name, {})
        other = next(iter(pending), cell)
        if (other.epoch, other.address.base) != (cell.epoch, cell.address.base):
            pending.clear()
        if cell in pending and set(pending[cell].condition).issuperset(site.condition):
            self.overwritten.add(pending[cell])
        pending[cell] = node
        self._changes[array.name] += 1
        self._own_changes[array.name][cell.address.base] += 1
        state[cell] = value

    def old_value(self, state: State, cell: Cell, site: Site) -> Node | None:
        """What an element holds on the path that did not store to it, unless that is no longer known."""
        store = self._last_stores[cell]
        array = store.place.array
        if self._cell(array, cell.address) != cell:
            return None
        known = self._known(state, array, cell, site)
        if known is None and is_off_chip(array):
            self._forget(array)
            return None
        return known or self._load(array, cell, store.operands[1:], site)

    def is_blank(self, state: State, cell: Cell) -> bool:
        """Whether nothing has been stored in the element since its array was declared."""
        return cell not in state and self._blank_epochs.get(cell.array) == cell.epoch

    def is_current(self, element: Element) -> bool:
        return self._cell(element.array, element.address).epoch == element.epoch

    def _node(self, array: Array, cell: Cell, operands: list[Node], site: Site, *, is_store: bool) -> Node:
        return Node(
            "store" if is_store else "load",
            self._unit(array, cell.address, is_store),
            operands,
            guards=[value for value, _ in site.condition],
            site=site,
            element=Element(array, cell.address, cell.epoch),
        )

    def _unit(self, array: Array, address: Address, is_store: bool) -> Unit:
        if is_off_chip(array):
            return WIRE  # the port's own nodes come later
        if not self._is_registers(array):
            if self._is_small(array):
                return self.units.small_ram_write if is_store else self.units.small_ram_read
            return self.units.ram_write if is_store else self.units.ram_read
        choices = math.prod(size for size, base in zip(array.fixed_shape, address.base, strict=True) if base)
        return self.units.multiplexer(choices, array.element.bits) if choices > 1 else WIRE

    def _is_registers(self, array: Array) -> bool:
        if array.name not in self._registers:
            self._registers[array.name] = is_registers(array)
        return self._registers[array.name]

    def _is_small(self, array: Array) -> bool:
        if array.name not in self._small:
            bits = array.size * array.element.bits
            self._small[array.name] = bits <= _SMALL_RAM_BITS * math.prod(bank_counts(array))
        return self._small[array.name]

    def _address_nodes(self, array: Array, indices: Sequence[Node]) -> list[Node]:
        """The indices, after the multiply-add that rows need unless their length is a power of two."""
        if len(indices) < 2 or self._is_registers(array):
            return list(indices)
        counts = (1,) * len(indices) if is_off_chip(array) else bank_counts(array)
        rows = [
            index
            for dim, index in enumerate(indices)
            if not index.constant
            and counts[dim] != array.shape[dim]
            and not all(map(_is_shift, array.shape[dim + 1 :], counts[dim + 1 :]))
        ]
        if not rows:
            return list(indices)
        return [self.values.flat_address(rows, array.shape[1:]), *indices]


def _table_entry(array: Array, address: Address) -> Const | None:
    """What a constant table holds at constant indices."""
    if not isinstance(array.memory, Rom) or any(address.base):
        return None
    if not all(0 <= index < size for index, size in zip(address.offsets, array.fixed_shape, strict=True)):
        return None
    entries = np.frombuffer(array.memory.data, array.element.dtype).reshape(array.fixed_shape)
    return const(array.element.from_host(entries[address.offsets]), array.element)


def _is_shift(size: object, banks: int) -> bool:
    """Whether stepping over a dimension of a bank needs no multiplier."""
    return isinstance(size, int) and (size <= 16 * banks or (-(-size // banks)).bit_count() == 1)
