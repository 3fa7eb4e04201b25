"""Shows how much of a count is done."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Union

Progress = Union[bool, Callable[[float], object], None]


def _is_watched() -> bool:
    """True on a terminal, and in a notebook."""
    return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)


@contextmanager
def reporter(progress: Progress) -> Iterator[Callable[[float], object]]:
    """The caller's function, or one that writes a line once the work has taken a second."""
    if callable(progress):
        yield progress
        return
    start = time.monotonic()
    shown = False

    def show(done: float) -> None:
        nonlocal shown
        if time.monotonic() - start > 1 and (_is_watched() if progress is None else progress):
            shown = True
            print(f"\rtpacf: {done:4.0%}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if shown:
            print(file=sys.stderr)
