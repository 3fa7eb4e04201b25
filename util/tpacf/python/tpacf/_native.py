"""Calls the compiled library. The structures mirror those of call.hpp."""

from __future__ import annotations

import ctypes
import importlib.util
import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext
from typing import Any, Union

import numpy as np
from numpy.typing import NDArray

from ._offload import offloader
from ._progress import Progress, reporter

# An array must have the type that the library expects. None stands for no argument.
Arguments = dict[str, Union[NDArray[Any], int, str, None]]
Results = dict[str, bytearray]

_Give = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t)


class _Argument(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("data", ctypes.c_void_p), ("bytes", ctypes.c_size_t)]


class _Frame(ctypes.Structure):
    _fields_ = [
        ("arguments", ctypes.POINTER(_Argument)),
        ("argument_count", ctypes.c_size_t),
        ("give", _Give),
        ("done", ctypes.c_double),
        ("cancelled", ctypes.c_size_t),
    ]


def _load() -> ctypes.CDLL:
    spec = importlib.util.find_spec("._library", __package__)
    if spec is None:
        raise ImportError(f"tpacf in {os.path.dirname(__file__)} has not been built: see tpacf(3)")
    return ctypes.CDLL(spec.origin)


_LIBRARY = _load()


def _as_array(value: NDArray[Any] | int | str) -> NDArray[Any]:
    if isinstance(value, str):
        return np.frombuffer(value.encode(errors="replace"), np.uint8)
    if isinstance(value, int):
        return np.array(value, np.uint64)
    return np.require(value, requirements=["C", "A"])


def _run(frame: _Frame, arguments: Arguments) -> Results:
    """It holds all that the library uses, since a second Ctrl-C may leave it running."""
    results: Results = defaultdict(bytearray)
    lost: list[MemoryError] = []

    def take(name: bytes, data: int | None, size: int) -> None:
        try:
            results[name.decode()] += (ctypes.c_char * size).from_address(data or 0)
        except MemoryError as error:  # ctypes would only print it
            lost.append(error)
            frame.cancelled = 1

    with nullcontext() if arguments.get("accelerators") is None else offloader() as socket:
        arguments["socket"] = socket
        arrays = {name.encode(): _as_array(value)
                  for name, value in arguments.items() if value is not None}
        frame.arguments = (_Argument * len(arrays))(
            *(_Argument(name, array.ctypes.data, array.nbytes) for name, array in arrays.items()))
        frame.argument_count = len(arrays)
        frame.give = _Give(take)
        status = _LIBRARY.tpacf_call(ctypes.byref(frame))
        # The frame's hold on `take` is a cycle, which would keep the results until a collection.
        given, results = results, {}
        if lost or status == 2:
            raise MemoryError(f"tpacf ran out of memory in {arguments['function']}")
        if status != 0:
            fault = given["fault"].decode(errors="replace")
            raise ValueError(fault) if status == 1 else RuntimeError(fault)
    return given


def call(function: str, arguments: Arguments, progress: Progress = False) -> Results:
    """Runs one of the library's functions, and gives its results by name. Others are empty.

    It runs in another thread and without the GIL, so that this one can take Ctrl-C.
    """
    frame = _Frame()
    with reporter(progress) as report, ThreadPoolExecutor(1) as executor:
        try:
            future = executor.submit(_run, frame, arguments | {"function": function})
            while wait([future], timeout=0.1).not_done:
                report(frame.done)
        finally:
            frame.cancelled = 1
        results = future.result()
        report(1.0)
    return results
