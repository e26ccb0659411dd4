"""The engine's view of a design: its FIFOs, its memory channels, and each task's sites."""

from __future__ import annotations

import ctypes
from collections import Counter
from dataclasses import dataclass

from headrace.backend_sim import state
from headrace.backend_sim.compiled import Compiled
from headrace.backend_sim.instances import Instance, Names, Origin
from headrace.backend_sim.layout.arena import Arena
from headrace.backend_sim.sites import REQUESTS, Handshake, Use, longest_burst
from headrace.backend_sim.state import LONG_AGO, NEVER, WORD, Channel, Fifo, Kind, Process, Site, address
from headrace.backend_sim.values.code import signed
from headrace.hardware.schedule import Action, Launch
from headrace.ir.nodes import Array, Stream
from headrace.ir.types import MAX_DIMENSION, OffChip
from headrace.passes.widths import power_above

_PING_PONG = 2
_KINDS = {
    Action.GET: Kind.GET,
    Action.TRY_GET: Kind.GET,
    Action.EMPTY: Kind.GET,
    Action.PUT: Kind.PUT,
    Action.TRY_PUT: Kind.PUT,
    Action.FULL: Kind.PUT,
    Action.READ_REQUEST: Kind.READ_REQUEST,
    Action.READ: Kind.READ,
    Action.WRITE_REQUEST: Kind.WRITE_REQUEST,
    Action.WRITE: Kind.WRITE,
    Action.WRITE_RESPONSE: Kind.WRITE_RESPONSE,
}
_WRITES = (Kind.WRITE_REQUEST, Kind.WRITE, Kind.WRITE_RESPONSE)


@dataclass(frozen=True, eq=False)
class TimedStream:
    name: str
    stream: Stream
    launch: Launch
    fifo: Fifo

    def set_depth(self, depth: int) -> None:
        self.fifo.depth, self.fifo.latency = depth, self.launch.latency(self.stream, depth)


class Wiring:
    def __init__(self, compiled: Compiled, arena: Arena, processes: dict[Instance, Process]) -> None:
        self._compiled, self._arena, self._target = compiled, arena, compiled.flattened.design.target
        self.fifos: list[Fifo] = []
        self.streams: dict[Origin, TimedStream] = {}
        self.channels: dict[tuple[str, bool], Channel] = {}  # by bundle, and whether it writes
        self.sites: dict[Instance, list[Site]] = {}
        self.state_words = 1  # the most that `engine.snapshots` writes
        self._always = arena.lasting.words([0])
        self._banks: dict[str | None, state.Bank] = {}
        self._requests: Counter[tuple[str, bool]] = Counter()
        self._starts: dict[Instance, list[tuple[Kind, Fifo]]] = {}
        self._ends: dict[Instance, list[tuple[Kind, Fifo]]] = {}
        self._names = Names()
        for parent in processes:
            for launch in parent.children:
                self._add_region(parent, launch)
        for instance, process in processes.items():
            self._add_sites(instance, process)
        for key, channel in self.channels.items():
            waiting = self._requests[key] + channel.outstanding
            channel.requests, channel.flight = arena.queue(waiting), arena.queue(waiting)
            self.state_words += 16 + 12 * waiting + 2 * channel.burst_beats

    def _fifo(self, depth: int, latency: int, slowest: int = 1) -> Fifo:
        times = power_above(max(slowest, latency) + 1)
        fifo = self._arena.new(Fifo, get_ready=NEVER, depth=depth, latency=latency, last_get=LONG_AGO)
        fifo.put_times, fifo.mask = self._arena.lasting.take(times * WORD), times - 1
        self.fifos.append(fifo)
        self.state_words += 1 + times
        return fifo

    def _add_region(self, parent: Instance, launch: Launch) -> None:
        for stream in launch.region.streams:
            fifo = self._fifo(
                launch.depths[stream], launch.latency(stream), launch.latency(stream, MAX_DIMENSION)
            )
            origin = Origin(parent, stream)
            self.streams[origin] = TimedStream(self._names.within(parent, stream.name), stream, launch, fifo)
        under_way = self._compiled.flattened.lags.get(launch, 0) + 1
        for task, child in parent.children[launch].items():
            self._starts[child] = [(Kind.GET, self._fifo(under_way + 1, int(task in launch.late)))]
            self._ends[child] = [(Kind.PUT, self._fifo(under_way + 1, 0))]
        for writer in parent.children[launch].values():
            for reader in writer.hands_over:
                claimed, filled = self._fifo(_PING_PONG, 0), self._fifo(_PING_PONG, 0)
                self._starts[writer].append((Kind.PUT, claimed))
                self._ends[writer].append((Kind.PUT, filled))
                self._starts[reader].append((Kind.GET, filled))
                self._ends[reader].append((Kind.GET, claimed))

    def _add_sites(self, instance: Instance, process: Process) -> None:
        arena, plan = self._arena, self._compiled.code[instance].sites
        table = (Site * len(plan.all)).from_address(arena.fresh.take(ctypes.sizeof(Site) * len(plan.all)))
        sites = self.sites[instance] = list(table)
        for site, planned in zip(sites, plan.all, strict=True):
            site.ready = self._always
            if isinstance(planned, Use):
                self._connect_use(instance, site, planned)
            else:
                self._connect_handshake(instance, site, planned)

        def mask(flags: list[bool]) -> int:
            bits = sum(flag << number for number, flag in enumerate(flags))
            return arena.lasting.words([signed(bits >> 64 * word) for word in range(plan.words)])

        slots = power_above(max(site.stage for site in sites) + 2)
        process.sites, process.site_count = ctypes.addressof(table), len(sites)
        process.stage_zero = mask([site.stage == 0 for site in sites])
        process.gates = mask([site.bubble > 0 for site in sites])
        process.handshakes = mask([isinstance(planned, Handshake) for planned in plan.all])
        process.future, process.future_mask = arena.fresh.take(slots * plan.words * WORD), slots - 1
        process.scattered = arena.lasting.take(plan.words * WORD)
        process.wake, process.last_busy = address(process, "due"), -1
        self.state_words += 8 + (slots + 1) * plan.words

    def _connect_handshake(self, instance: Instance, site: Site, handshake: Handshake) -> None:
        if handshake.task:
            child = next(
                tasks[handshake.task] for tasks in instance.children.values() if handshake.task in tasks
            )
            if handshake.role == "launch":
                _attach(site, Kind.PUT, self._starts[child][0][1])
            else:
                _attach(site, Kind.GET, self._ends[child][0][1])
        elif instance.task:
            _attach(
                site, *(self._starts if handshake.role == "start" else self._ends)[instance][handshake.number]
            )
        elif handshake.role == "end":
            site.kind = Kind.FINISH

    def _connect_use(self, instance: Instance, site: Site, use: Use) -> None:
        access = use.access
        kind, origin = _KINDS[access.action], instance.origin(access.target)
        site.stage, site.size, site.bubble = access.stage, access.size, use.bubble
        if origin in self.streams:
            _attach(site, kind, self.streams[origin].fifo)
        elif isinstance(origin.symbol, Array):
            memory = origin.symbol.memory
            assert isinstance(memory, OffChip) and memory.bundle
            key = memory.bundle, kind in _WRITES
            channel = self.channels[key] = self.channels.get(key) or self._channel(memory, kind in _WRITES)
            site.kind, site.target = kind, address(channel)
            if access.action not in REQUESTS:
                site.ready = address(channel, "response_ready" if kind is Kind.WRITE_RESPONSE else "ready")
                return
            self._requests[key] += use.in_flight + 2
            if access.burst:
                site.announced = self._arena.queue(use.in_flight + 2)
                self.state_words += 1 + 2 * (use.in_flight + 2)

    def _channel(self, memory: OffChip, writes: bool) -> Channel:
        assert memory.width and memory.burst and memory.outstanding and memory.latency is not None
        arena, beat_bytes = self._arena, memory.width // 8
        channel = arena.new(Channel, writes=writes, ready=0 if writes else NEVER, response_ready=NEVER)
        channel.latency = max(memory.latency, self._target.bank(memory.bank).latency)
        channel.beat_bits, channel.outstanding = beat_bytes.bit_length() - 1, memory.outstanding
        channel.burst_beats, channel.longest_burst = memory.burst, longest_burst(memory)
        if writes:
            channel.departures = arena.fresh.words([LONG_AGO] * 2 * channel.burst_beats)
            channel.endings = arena.fresh.words([LONG_AGO] * channel.outstanding)
        if not self._target.has_ideal_memory:
            channel.bank = address(self._bank(memory.bank))
        return channel

    def _bank(self, name: str | None) -> state.Bank:
        if name not in self._banks:
            limits = self._target.bank(name)
            self._banks[name] = self._arena.new(
                state.Bank,
                ticks_per_byte=round((state.BANK_TICKS << state.RATE_BITS) / limits.bytes_per_cycle),
                least_ticks=round(state.BANK_TICKS * limits.min_cycles),
            )
        return self._banks[name]

    def totals(self) -> list[int]:
        """The addresses of the statistics, which a jump extrapolates."""
        return [
            *(address(site, "stalled") for sites in self.sites.values() for site in sites),
            *(address(timed.fifo, "tokens") for timed in self.streams.values()),
            *(address(channel, "moved") for channel in self.channels.values()),
        ]


def _attach(site: Site, kind: Kind, fifo: Fifo) -> None:
    site.kind, site.target = kind, address(fifo)
    site.ready = address(fifo, "get_ready" if kind is Kind.GET else "put_ready")
