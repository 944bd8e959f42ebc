"""A program that opens HDF5 files on behalf of `isolation`, and answers in plain values.

It never learns a path: it asks for each range of bytes. So it takes no lock, follows no link to
another file, and works for URLs.
"""

import contextlib
import faulthandler
import functools
import io
import os
import pickle
import signal
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

_STEP_BYTES = 8 << 20


def _send(*message: object) -> None:
    pickle.dump(message, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
    sys.stdout.buffer.flush()


def _receive() -> Any:
    return pickle.load(sys.stdin.buffer)


class _Bytes(io.RawIOBase):
    """The file, read through the parent process. Each request resets the watchdog."""

    def __init__(self, size: int, seconds: float) -> None:
        self._size, self._seconds, self._position = size, seconds, 0
        faulthandler.dump_traceback_later(seconds, exit=True)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._position, _STEP_BYTES)
        if count <= 0 or self._position < 0:
            return 0
        faulthandler.cancel_dump_traceback_later()
        _send("read", self._position, count)
        buffer[:count] = _receive()
        faulthandler.dump_traceback_later(self._seconds, exit=True)
        self._position += count
        return count


def _load_library() -> ModuleType:
    """Import it by path, since importing its package would load every format."""
    library = ModuleType("library")
    path = os.path.join(os.path.dirname(__file__), "library.py")
    SourceFileLoader("library", path).exec_module(library)
    return library


def _cap_memory(size: int) -> None:
    with contextlib.suppress(ImportError, ValueError, OSError):  # Not every system supports this.
        import resource

        resource.setrlimit(
            resource.RLIMIT_DATA, (size, resource.getrlimit(resource.RLIMIT_DATA)[1])
        )


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The worker stops when its input closes.
    sys.path[:] = _receive()
    import h5py

    library = _load_library()
    _send("ready")
    while True:
        question, arguments, size, seconds, memory = _receive()
        _cap_memory(memory)
        stream = io.BufferedReader(_Bytes(size, seconds))
        questions: dict[str, Any] = {
            "holds_model": library.holds_model,
            "outline": functools.partial(library.outline, stream),
            "values": library.values,
        }
        try:
            with h5py.File(stream, "r") as root:
                reply = "answer", questions[question](root, *arguments)
        except Exception as error:
            reply = "failure", str(error) or type(error).__name__
        faulthandler.cancel_dump_traceback_later()
        _send(*reply)


if __name__ == "__main__":
    _serve()
