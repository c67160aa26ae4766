"""Tasks on local processes, or on any `concurrent.futures.Executor`.

They travel as bytes from cloudpickle, so a pass that was defined in a cell gets there by value.
"""

from __future__ import annotations

import math
import pickle
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from dataclasses import dataclass
from typing import Final, TypeVar

from irnb.research.limits import Overdue, checked_timeout, time_limit
from irnb.support.diagnostics import Error

_Result = TypeVar("_Result")
_MAX_WORKERS = 8


@dataclass(frozen=True, slots=True)
class Failure:
    """In place of a result: the task raised, took too long, or took its process with it."""

    message: str


UNFINISHED: Final = Failure("it was stopped before it had finished")


class Workers:
    """Without an `executor`, processes of its own, which end with the `with` block.

    Ctrl-C sets `interrupted`. Then `map` gives `UNFINISHED` for what has not ended; outside `map`, it ends
    the block. Tasks that are timed should run `alone`, one after another.
    """

    def __init__(
        self,
        executor: Executor | None,
        timeout: float,
        label: str,
        total: int,
        progress: bool,
        alone: bool = False,
    ) -> None:
        from tqdm.auto import tqdm

        if executor is not None and not isinstance(executor, Executor):
            hint = "a Dask client gives one with client.get_executor()"
            raise Error(
                f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}", hint=hint
            )
        self._given, self._timeout, self._total = executor, checked_timeout(timeout), total
        self._own: Executor | None = None
        self._most = 1 if alone else _MAX_WORKERS
        self.interrupted = False
        self._bar = tqdm(total=total, desc=label, disable=not progress, leave=False)

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        self._bar.close()
        self._dismiss()
        self.interrupted |= isinstance(error, KeyboardInterrupt)
        return isinstance(error, KeyboardInterrupt)

    def expect(self, total: int) -> None:
        """Say how many tasks there will be in all, if that was not known at first."""
        self._total = self._bar.total = total
        self._bar.refresh()

    def map(self, tasks: Sequence[Callable[[], _Result]], until: float = math.inf) -> list[_Result | Failure]:
        """A task that has not ended when `time.time()` reaches `until` is stopped, and `UNFINISHED`."""
        results: dict[int, _Result | Failure] = {}
        try:
            if not self.interrupted:
                self._perform_all(tasks, results, until)
        except TimeoutError:
            pass
        except KeyboardInterrupt:
            self.interrupted = True
        return [results.get(number, UNFINISHED) for number in range(len(tasks))]

    def _perform_all(
        self, tasks: Sequence[Callable[[], _Result]], results: dict[int, _Result | Failure], until: float
    ) -> None:
        import cloudpickle

        try:
            payloads = [cloudpickle.dumps(task) for task in tasks]
        except (pickle.PicklingError, TypeError, RecursionError) as error:
            hint = "does it use a global such as a file, a widget or a module of IR?"
            raise Error(f"a pass cannot be sent to other processes: {error}", hint=hint) from None
        lost = self._round(dict(enumerate(payloads)), results, until)
        # A process that dies takes every pending task with it; alone, only the guilty ones die again.
        for number in lost:
            if self._given is not None or self._round({number: payloads[number]}, results, until):
                results[number] = Failure("the process that ran it died")
                self._bar.update()

    def _round(
        self, payloads: dict[int, bytes], results: dict[int, _Result | Failure], until: float
    ) -> list[int]:
        futures: dict[Future[bytes], int] = {}
        try:
            for number, payload in payloads.items():
                futures[self._executor().submit(_perform, payload, self._timeout, until)] = number
        except BrokenExecutor:
            pass
        try:
            for future in as_completed(futures, until - time.time() if until < math.inf else None):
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
                max(1, min(loky.cpu_count(), self._most, self._total)),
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


def _perform(payload: bytes, seconds: float, until: float) -> bytes:
    try:
        task = pickle.loads(payload)
        with time_limit(max(min(seconds, until - time.time()), 0.001)):
            result = task()
    except Overdue:
        result = UNFINISHED if time.time() >= until else Failure(f"it took more than {seconds:g} s")
    except Exception as error:  # noqa: BLE001 - one task's failure must not end a study
        result = Failure(describe(error))
    return pickle.dumps(result)
