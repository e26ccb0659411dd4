"""`hr.tune`: a search of a kernel's loop annotations and compile-time parameters."""

from headrace.tuning.result import Tuning
from headrace.tuning.table import Point, Table
from headrace.tuning.tuner import tune

__all__ = ["Point", "Table", "Tuning", "tune"]
