"""Worker processes that leave Ctrl-C to the command, and never outlive it."""

import math
import multiprocessing.resource_tracker
import os
import signal
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import TypeVar

import psutil

T = TypeVar("T")

_CAN_BLOCK = hasattr(signal, "pthread_sigmask")  # not on Windows


class Pool:
    """A killed process raises `BrokenExecutor`."""

    def __init__(self, size: int, environment: Mapping[str, str]) -> None:
        from joblib.externals import loky
        from joblib.externals.loky.backend import resource_tracker

        self._executor = loky.ProcessPoolExecutor(
            size, initializer=_settle, initargs=(os.getpid(),), env=dict(environment)
        )
        if _CAN_BLOCK:  # now, since starting either one unblocks signals
            resource_tracker.ensure_running()
            multiprocessing.resource_tracker.ensure_running()

    def submit(self, function: Callable[..., T], *arguments: object) -> Future[T]:
        """A process inherits the blocked signal, so Ctrl-C gives no traceback even while it starts."""
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT}) if _CAN_BLOCK else set()
        try:
            future: Future[T] = self._executor.submit(function, *arguments)
            return future
        finally:
            if _CAN_BLOCK:
                signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)


def thread_share(workers: int) -> dict[str, str]:
    """The environment of one of so many workers."""
    from joblib import cpu_count

    return {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS") or str(max(1, cpu_count() // workers))}


def _settle(parent: int) -> None:
    from joblib.externals.loky import process_executor

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # loky takes 300 MB of growth for a leak and restarts the process. Here it is the weights that are kept.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf

    def end_with_parent() -> None:
        """Or a killed command would leave its workers holding the GPU."""
        try:
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        finally:
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
