"""Maximum-likelihood detection for MIMO links. The kernel and its parts are in `device`."""

from headrace.kernels.mimo.decoding import Decoding, SearchLimitError, sphere_decode
from headrace.kernels.mimo.design import SEARCHES
from headrace.kernels.mimo.signals import qam, rayleigh

__all__ = ["SEARCHES", "Decoding", "SearchLimitError", "qam", "rayleigh", "sphere_decode"]
