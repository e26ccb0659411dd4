"""Matrix products and LU across unlike nodes: on MPI, in one process, or only as a modelled timeline."""

from headrace.cluster.entry import lu, matmul
from headrace.cluster.nodes import Fpga, Node, Processor
from headrace.cluster.ranks import rank
from headrace.cluster.result import ClusterRun, Share
from headrace.cluster.team import RankError
from headrace.cluster.timeline import Span, Timeline

__all__ = [
    "ClusterRun",
    "Fpga",
    "Node",
    "Processor",
    "RankError",
    "Share",
    "Span",
    "Timeline",
    "lu",
    "matmul",
    "rank",
]
