"""Calls the compiled library. The structures mirror those of interface.cpp."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import operator
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, NamedTuple, Union

import numpy as np
from numpy.typing import NDArray

from ._bins import LINES_OF_SIGHT, MODES, Bins
from ._catalog import Catalog
from ._columns import Doubles

Progress = Union[bool, Callable[[float], object], None]
BIN = np.dtype([("pairs", np.int64), ("weight", np.float64), ("angle", np.float64)])
MOST_THREADS = 4096


class Given(NamedTuple):
    """A catalogue, its role as the library numbers them, and its regions as numbers from 0."""

    catalog: Catalog
    role: int = 0
    regions: NDArray[np.uint16] | None = None


class _Span(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("size", ctypes.c_size_t)]


_Give = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t)


class _Call(ctypes.Structure):
    _fields_ = [
        *((name, _Span) for name in "catalogues edges edges2 box planes region_names".split()),
        *((name, ctypes.c_size_t)
          for name in "mode los regions cross_pairs on_sky checks_footprints threads".split()),
        ("give", _Give),
        ("done", ctypes.c_double),
        ("cancelled", ctypes.c_size_t),
    ]


@functools.cache
def _library() -> ctypes.CDLL:
    spec = importlib.util.find_spec("._library", __package__)
    if spec is None:
        raise ImportError(f"tpacf in {os.path.dirname(__file__)} has not been built: see tpacf(3)")
    return ctypes.CDLL(spec.origin)


def _thread_count(threads: int | None) -> int:
    count = len(os.sched_getaffinity(0)) if threads is None else operator.index(threads)
    if not 1 <= count <= MOST_THREADS:
        raise ValueError(f"threads must be from 1 to {MOST_THREADS}, and not {count}")
    return count


@contextmanager
def _reporter(progress: Progress) -> Iterator[Callable[[float], object]]:
    """The caller's function, or one that writes a line once the work has taken a second."""
    if callable(progress):
        yield progress
        return
    wanted = sys.stderr is not None and sys.stderr.isatty() if progress is None else progress
    start = time.monotonic()
    shown = False

    def show(done: float) -> None:
        nonlocal shown
        if wanted and time.monotonic() - start > 1:
            shown = True
            print(f"\rtpacf: {done:4.0%}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if shown:
            print(file=sys.stderr)


def call(
    function: str, given: Sequence[Given], *, bins: Bins | None = None,
    planes: Doubles | None = None, region_names: Sequence[str] = (), threads: int | None = 1,
    progress: Progress = False, **numbers: int,
) -> dict[str, bytearray]:
    """Runs one of the library's functions, and gives its results by name.

    It runs in another thread and without the GIL, so that this one can take Ctrl-C.
    """
    kept: list[NDArray[Any]] = []

    def address(array: NDArray[Any] | None, kind: type, *shape: int) -> int:
        if array is None:
            return 0
        kept.append(np.require(array, kind, ["C", "A"]).reshape(shape or array.shape))
        return kept[-1].ctypes.data

    def span(array: NDArray[Any] | None, kind: type = np.float64) -> _Span:
        return _Span(address(array, kind), 0 if array is None else len(array))

    results: dict[str, bytearray] = defaultdict(bytearray)
    lost: list[MemoryError] = []

    def take(name: bytes, data: int | None, size: int) -> None:
        try:
            results[name.decode()] += (ctypes.c_char * size).from_address(data or 0)
        except MemoryError as error:  # ctypes would only print it
            lost.append(error)

    rows = [
        (address(catalog.xyz, np.float64, len(catalog), 3),
         address(catalog.weights, np.float64, len(catalog)),
         address(regions, np.uint16, len(catalog)), len(catalog), role)
        for catalog, role, regions in given
    ]
    names = (ctypes.c_char_p * len(region_names))(*(name.encode() for name in region_names))
    arguments = _Call(
        catalogues=span(np.array(rows, np.uintp), np.uintp), planes=span(planes),
        region_names=_Span(ctypes.addressof(names), len(names)), threads=_thread_count(threads),
        give=_Give(take), **numbers,
    )
    if bins is not None:
        arguments.edges, arguments.edges2 = span(bins.edges), span(bins.edges2)
        arguments.box, arguments.on_sky = span(bins.box), bins.on_sky
        arguments.mode, arguments.los = MODES.index(bins.mode), LINES_OF_SIGHT.index(bins.los)

    # The thread holds the arrays, since a second Ctrl-C may leave it running.
    def run(_held: object) -> int:
        return int(getattr(_library(), f"tpacf_{function}")(ctypes.byref(arguments)))

    with _reporter(progress) as report, ThreadPoolExecutor(1) as executor:
        try:
            future = executor.submit(run, (kept, names))
            while wait([future], timeout=0.1).not_done:
                report(arguments.done)
        finally:
            arguments.cancelled = 1
        if status := future.result():
            kind = (ValueError, MemoryError, RuntimeError)[status - 1]
            raise kind(results["error"].decode(errors="replace"))
        if lost:
            raise lost[0]
        report(1.0)
    return dict(results)
