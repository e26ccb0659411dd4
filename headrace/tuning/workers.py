"""Where trials run: on the local cores, or on the user's executor."""

from __future__ import annotations

import os
import pickle
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, Future
from typing import Any

from headrace.backend_sim.engine.loading import driver
from headrace.frontend.markers import whole_number
from headrace.tuning.trial import Job, Outcome, try_pickled

_MOST_WORKERS = 1024
_WATCH_SECONDS = 0.5


class Workers:
    def __init__(self, executor: Any, count: int | None) -> None:
        import loky  # whose workers do not run the user's script again, as those of `multiprocessing` do

        is_dask_client = hasattr(executor, "get_executor")
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(
                f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}"
            )
        if count is None:
            threads = sum(executor.nthreads().values()) if is_dask_client else 0
            count = min(threads or getattr(executor, "_max_workers", 0) or loky.cpu_count(), _MOST_WORKERS)
        self.count = whole_number(count, "workers", 1, _MOST_WORKERS)
        self._given = executor.get_executor(pure=False) if is_dask_client else executor
        self._pool: Any = None
        self._futures: set[Future[Outcome]] = set()

    def submit(self, job: Job) -> Future[Outcome]:
        sent = pickle.dumps(job, pickle.HIGHEST_PROTOCOL)
        future: Future[Outcome] = (
            self._given.submit(try_pickled, sent) if self._given else self._locally(sent)
        )
        self._futures = {other for other in self._futures if not other.done()} | {future}
        return future

    def _locally(self, sent: bytes) -> Any:
        import loky

        try:
            if self._pool:
                return self._pool.submit(try_pickled, sent)
        except BrokenExecutor:  # a worker died, and took its trial with it
            self.close()
        driver()  # a checkout compiles the timing engine here, and not in every worker
        self._pool = loky.ProcessPoolExecutor(self.count, initializer=_serve, initargs=(os.getpid(),))
        return self._pool.submit(try_pickled, sent)

    def close(self) -> None:
        """Drops the trials under way. The user's executor stays open."""
        if self._pool:
            self._pool.shutdown(kill_workers=True)
        else:
            for future in self._futures:
                future.cancel()
        self._pool, self._futures = None, set()


def _serve(search: int) -> None:
    """Leaves Ctrl-C to the search's process, and ends with it, since one that is killed closes no pool."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(search,), daemon=True).start()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(1)
