"""Tasks on local processes, or on any `concurrent.futures.Executor`.

They travel as bytes from cloudpickle, so a pass that was defined in a cell gets there by value.
"""

from __future__ import annotations

import ctypes
import pickle
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from irnb.research.limits import checked_timeout
from irnb.support.diagnostics import Error

_Result = TypeVar("_Result")
_MAX_WORKERS = 8


@dataclass(frozen=True, slots=True)
class Failure:
    """In place of a result: the task raised, took too long, or took its process with it."""

    message: str


class _Overdue(BaseException):
    """No `except Exception` in a user's pass can swallow it."""


class Workers:
    """Without an `executor`, processes of its own, which end with the `with` block."""

    def __init__(
        self, executor: Executor | None, timeout: float, label: str, total: int, progress: bool
    ) -> None:
        from tqdm.auto import tqdm

        if executor is not None and not isinstance(executor, Executor):
            hint = "a Dask client gives one with client.get_executor()"
            raise Error(
                f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}", hint=hint
            )
        self._given, self._timeout, self._total = executor, checked_timeout(timeout), total
        self._own: Executor | None = None
        self._bar = tqdm(total=total, desc=label, disable=not progress, leave=False)

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
        self._dismiss()

    def map(self, tasks: Sequence[Callable[[], _Result]]) -> list[_Result | Failure]:
        import cloudpickle

        try:
            payloads = [cloudpickle.dumps(task) for task in tasks]
        except (pickle.PicklingError, TypeError, RecursionError) as error:
            hint = "does it use a global such as a file, a widget or a module of IR?"
            raise Error(f"a pass cannot be sent to other processes: {error}", hint=hint) from None
        results: dict[int, _Result | Failure] = {}
        lost = self._round(dict(enumerate(payloads)), results)
        # A process that dies takes every pending task with it; alone, only the guilty ones die again.
        for number in lost:
            if self._given is not None or self._round({number: payloads[number]}, results):
                results[number] = Failure("the process that ran it died")
                self._bar.update()
        return [results[number] for number in range(len(tasks))]

    def _round(self, payloads: dict[int, bytes], results: dict[int, _Result | Failure]) -> list[int]:
        futures: dict[Future[bytes], int] = {}
        try:
            for number, payload in payloads.items():
                futures[self._executor().submit(_perform, payload, self._timeout)] = number
        except BrokenExecutor:
            pass
        try:
            for future in as_completed(futures):
                error = future.exception()
                if not isinstance(error, BrokenExecutor):
                    results[futures[future]] = (
                        Failure(describe(error)) if error else pickle.loads(future.result())
                    )
                    self._bar.update()
        except BaseException:
            for future in futures if self._given else ():
                future.cancel()
            raise
        lost = [number for number in payloads if number not in results]
        if lost:
            self._dismiss()
        return lost

    def _executor(self) -> Executor:
        if self._given is not None:
            return self._given
        if self._own is None:
            import loky  # unlike multiprocessing, it does not run a script's main module again

            self._own = loky.ProcessPoolExecutor(
                max(1, min(loky.cpu_count(), _MAX_WORKERS, self._total)),
                initializer=signal.signal,  # Ctrl-C reaches them too, but it is for us to end them
                initargs=(signal.SIGINT, signal.SIG_IGN),
            )
        assert self._own is not None
        return self._own

    def _dismiss(self) -> None:
        if self._own is not None:
            self._own.shutdown(kill_workers=True)  # type: ignore[call-arg]
            self._own = None


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


def _perform(payload: bytes, seconds: float) -> bytes:
    try:
        task = pickle.loads(payload)
        with _alarm(seconds):
            result = task()
    except _Overdue:
        result = Failure(f"it took more than {seconds:g} s")
    except Exception as error:  # noqa: BLE001 - one task's failure must not end a study
        result = Failure(describe(error))
    return pickle.dumps(result)


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """A signal also ends a sleep, but Windows has none for this, and only a main thread gets them."""
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "setitimer"):
        with _watchdog(seconds):
            yield
        return

    def ring(*_: object) -> None:
        raise _Overdue

    previous = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds, 1.0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@contextmanager
def _watchdog(seconds: float) -> Iterator[None]:
    """Another thread has the exception raised in this one, at its next line of Python."""
    ended, lock, ident = threading.Event(), threading.Lock(), ctypes.c_ulong(threading.get_ident())

    def watch() -> None:
        delay = seconds
        while not ended.wait(delay):
            with lock:
                if not ended.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(_Overdue))
            delay = 1.0

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        try:
            with lock:
                ended.set()
        finally:  # the exception may arrive just now
            ended.set()
