"""What it costs to compile text to x86_64 code, with the cache off."""

from __future__ import annotations

import gc
import multiprocessing
import os
import resource
import time
import tracemalloc
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import irnb
from irnb.codegen.emit.encoder import encoder_for


class Cost(NamedTuple):
    """`cpu` and `wall` are in seconds, once everything has been imported."""

    cpu: float
    wall: float
    peak_megabytes: int


def afresh(texts: Sequence[str], warm_up: str, level: str = "O2", jobs: int = 1) -> Cost:
    """In a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measure, texts, warm_up, level, jobs).result()


def _measure(texts: Sequence[str], warm_up: str, level: str, jobs: int) -> Cost:
    os.environ.update(IRNB_CACHE="0", IRNB_JOBS=str(jobs))
    _compile(warm_up, level)
    encoder_for("x86_64").known.clear()
    cpu = wall = 0.0
    for text in texts:
        gc.collect()
        cpu, wall = cpu - time.process_time(), wall - time.perf_counter()
        _compile(text, level)
        cpu, wall = cpu + time.process_time(), wall + time.perf_counter()
    return Cost(cpu, wall, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)


def allocated_megabytes(text: str, warm_up: str) -> float:
    """The most that Python holds at once for compiling. A process's size is too coarse for a small text."""
    os.environ.update(IRNB_CACHE="0", IRNB_JOBS="1")
    _compile(warm_up, "O2")
    tracemalloc.start()
    try:
        _compile(text, "O2")
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def _compile(text: str, level: str) -> None:
    irnb.compile(irnb.optimize(irnb.parse(text), level))
