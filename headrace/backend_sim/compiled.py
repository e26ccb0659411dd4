"""A flattened design with machine code for each distinct task.

Optimising takes several times as long as all else from source to result, and a short run never repays it.
So tasks start with quick code, and change to optimised code between two turns, once they have worked enough.
"""

from __future__ import annotations

import ctypes

from headrace.backend_sim import native
from headrace.backend_sim.instances import Flattened, Instance
from headrace.backend_sim.slicing import Cut, Slice
from headrace.backend_sim.values.steps import TaskCode, write_task
from headrace.backend_sim.values.variant import Variant

QUICK_WORK = 1 << 22  # operations
_USUAL_LINES = 4000  # of LLVM; the time to optimise grows as the square of a longer function


class Compiled:
    def __init__(self, flattened: Flattened, only: Slice | None = None) -> None:
        self.flattened, self._only = flattened, only
        variants = {instance: self._variant(instance) for instance in flattened.instances}
        codes = {variant: self._write(variant) for variant in dict.fromkeys(variants.values())}
        self.code: dict[Instance, TaskCode] = {
            instance: codes[variant] for instance, variant in variants.items()
        }
        self._texts = {code.name: code.text for code in codes.values()}
        self.entries = {name: ctypes.c_int64() for name in self._texts}
        self._libraries: list[native.Library] = []  # another thread may still be inside an old one
        known = {
            name: native.known_machine_code(text, native.OPTIMISED) for name, text in self._texts.items()
        }
        longest = max(text.count("\n") for text in self._texts.values())
        self.quick_work_left = 0 if all(known.values()) else QUICK_WORK * (1 + (longest // _USUAL_LINES) ** 2)
        self._load(
            [code or native.machine_code(self._texts[name], native.QUICK) for name, code in known.items()]
        )

    def _variant(self, instance: Instance) -> Variant:
        buffers = len(instance.hands_over) + len(instance.takes_over)
        batches = not (instance.on_cycle or instance.is_lazy or self.flattened.is_lock_step)
        return Variant(
            instance.function, 1 + buffers, tuple(instance.shadows.items()), instance.is_lazy, batches
        )

    def _write(self, variant: Variant) -> TaskCode:
        cut = self._only.cut(variant.function) if self._only else Cut()
        return write_task(variant, self.flattened, cut)

    def _load(self, objects: list[bytes]) -> None:
        library = native.Library(*objects)
        self._libraries.append(library)
        for name, entry in self.entries.items():
            entry.value = library.address(name)

    def count_work(self, work: int) -> None:
        if work >= self.quick_work_left > 0:
            self._load([native.machine_code(text, native.OPTIMISED) for text in self._texts.values()])
        self.quick_work_left = max(self.quick_work_left - work, 0)
