"""Runs tpacf-offload, through which the library counts on accelerators."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

PROGRAM = os.path.join(os.path.dirname(__file__), "tpacf-offload")


def engine_list(accelerators: str | Sequence[str]) -> str:
    """The accelerators as the command's --engine takes them."""
    names = [accelerators] if isinstance(accelerators, str) else accelerators
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"accelerators must be names such as 'cpu', and not {accelerators!r}")
    if not names:
        raise ValueError("accelerators is empty: pass None to count in this process")
    if not os.path.lexists(PROGRAM):
        raise RuntimeError(
            "this tpacf cannot offload: pip installs the module without libfabric and SoftHFI's "
            "accelerators. Use the module that comes with SoftHFI, or leave out accelerators")
    return ",".join(names)


@contextmanager
def offloader() -> Iterator[int]:
    """The socket of a new process, which ends with the context."""
    ours, theirs = socket.socketpair()
    with ours:
        # In a session of its own, it and its accelerators do not get the terminal's Ctrl-C.
        with theirs:
            process = subprocess.Popen([PROGRAM], stdin=theirs.fileno(), start_new_session=True)
        try:
            yield ours.fileno()
            # A forked child may hold the socket too, so closing it would not do.
            ours.shutdown(socket.SHUT_RDWR)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
        finally:
            process.wait()
