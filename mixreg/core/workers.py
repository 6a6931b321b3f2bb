"""The parallel map and progress bar that a verb hands down to the layers below it."""

import functools
import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from numbers import Integral
from typing import Any, Self, TypeVar

import joblib

from mixreg.core.blas import one_blas_thread
from mixreg.core.errors import MixregError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

QUIET_SECONDS = 2.0


class Workers:
    """Threads and a progress bar for one call, used as a context manager.

    Inside the context BLAS runs on one thread, so that the answer does not depend on `n_jobs`.
    Outside it, and within a task, `map` is a plain loop.

    Parameters
    ----------
    n_jobs : int, optional
        Threads to use. None or -1 is every core, -2 is all but one.
    progress : bool or "auto"
        "auto" shows a bar on a terminal or in a notebook, once work passes two seconds.
    label : str
        The caption of the bar.
    """

    def __init__(self, n_jobs: int | None = 1, progress: bool | str = False, label: str = ""):
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise MixregError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}.")
        if progress not in (True, False, "auto"):
            raise MixregError(f"progress must be True, False or 'auto', not {progress!r}.")
        jobs = -1 if n_jobs is None else int(n_jobs)
        self.count = jobs if jobs > 0 else max(1, _cores() + 1 + jobs)
        self._is_capped = n_jobs is not None and jobs != -1
        self._label = label
        self._shown = progress is True or (progress == "auto" and _someone_is_watching())
        self._show_from = time.monotonic() + (QUIET_SECONDS if progress == "auto" else 0.0)
        self._total = self._done = 0.0
        self._bar: Any = None
        self._lock = threading.Lock()
        self._pool: ThreadPoolExecutor | None = None
        self._busy = self._cancelled = False
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        self._exits.enter_context(one_blas_thread())
        if self.count > 1:
            self._pool = self._exits.enter_context(ThreadPoolExecutor(self.count - 1, "mixreg"))
        return self

    def __exit__(self, *exception: object) -> None:
        self._exits.close()
        self._pool = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # A task that travels to another process runs there on one thread, silently.
        return Workers, ()

    def map(self, task: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
        """Run `task` on each item, on this process's threads, and keep the order."""
        queue = list(items)
        outcomes: list[Any] = [None] * len(queue)
        pending = iter(range(len(queue)))

        def work() -> None:
            for index in pending:
                self.checkpoint()
                outcomes[index] = task(queue[index])

        if self._pool is None or self._busy or len(queue) < 2:
            work()
        else:
            self._share(work, self._pool, min(self.count, len(queue)))
        return outcomes

    def _share(self, work: Callable[[], None], pool: ThreadPoolExecutor, threads: int) -> None:
        # The calling thread works too. joblib polls every 10 ms, longer than most of our maps.
        self._busy = True
        helpers = [pool.submit(work) for _ in range(threads - 1)]
        try:
            work()
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        except BaseException:
            self._cancelled = True
            raise
        finally:
            self._busy = False

    def spread(self, task: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
        """Run long, independent tasks: on the joblib backend if one is chosen, else as `map`.

        Each finished task advances the progress bar by one step.
        """
        queue = list(items)
        self.expect(len(queue))

        def counted(outcome: Outcome) -> Outcome:
            self.advance()
            return outcome

        backend, jobs = joblib.parallel.get_active_backend(prefer="threads")
        is_cluster = hasattr(backend, "client")
        if self._busy or (getattr(backend, "uses_threads", False) and not is_cluster):
            return self.map(lambda item: counted(task(item)), queue)
        if is_cluster:
            jobs = jobs or -1
        else:
            jobs = backend.effective_n_jobs(jobs or self.count)
            jobs = min(jobs, self.count) if self._is_capped else jobs
        portable: Any = functools.partial(_on_one_thread, task)
        if getattr(backend, "supports_return_generator", False):
            parallel = joblib.Parallel(jobs, return_as="generator")
        else:  # multiprocessing, which cannot pickle the caller's functions by itself either
            parallel = joblib.Parallel(jobs)
            portable = joblib.wrap_non_picklable_objects(portable, keep_wrapper=False)
        return [counted(outcome) for outcome in parallel(map(joblib.delayed(portable), queue))]

    def checkpoint(self) -> None:
        """Stop this thread's task if the call was interrupted. Long loops call this often."""
        if self._cancelled:
            raise KeyboardInterrupt

    def expect(self, steps: float) -> None:
        """Add `steps` to the work that the progress bar stands for."""
        with self._lock:
            self._total += steps

    def advance(self, steps: float = 1) -> None:
        """Record finished work."""
        self.checkpoint()
        with self._lock:
            self._done += steps
            if self._shown and time.monotonic() >= self._show_from:
                self._draw()

    def _draw(self) -> None:
        if self._bar is None:
            from tqdm import tqdm

            layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
            bar = tqdm(desc=self._label, total=1.0, leave=False, bar_format=layout, miniters=0)
            self._bar = self._exits.enter_context(bar)
        self._bar.update(min(1.0, self._done / max(self._total, 1e-9)) - self._bar.n)


def _on_one_thread(task: Callable[[Item], Outcome], item: Item) -> Outcome:
    with one_blas_thread():
        return task(item)


@functools.cache
def _cores() -> int:
    return joblib.cpu_count()


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
