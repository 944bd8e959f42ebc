"""Runs the HDF5 library in another process.

One wrong byte in a file can make that library crash, or loop for ever with the interpreter locked,
and either would take TensorBoard with it. Here it costs only a process, and gives an error.
"""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path
from typing import IO, Any, cast

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged, Incomplete, Unsupported

_MOST_PROCESSES = 4
_MOST_REPEATED_READS = 10_000
#: How the watchdog in `worker` ends its process.
_STALLED = 1
_LOST = (EOFError, pickle.UnpicklingError, BrokenPipeError)


class _Process:
    def __init__(self) -> None:
        self.is_used = False
        try:
            self._popen = subprocess.Popen(
                [sys.executable, str(Path(__file__).with_name("worker.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
        except OSError as error:
            raise CheckpointError(f"could not start Python to read HDF5: {error}") from None
        self._input = cast(IO[bytes], self._popen.stdin)
        self._output = cast(IO[bytes], self._popen.stdout)
        try:
            self.send(sys.path)
            self.receive()
        except _LOST:
            self.end()
            raise Unsupported(f"reading HDF5 needs h5py to work in {sys.executable}") from None

    def send(self, message: object) -> None:
        pickle.dump(message, self._input, pickle.HIGHEST_PROTOCOL)
        self._input.flush()

    def receive(self) -> Any:
        return pickle.load(self._output)

    def end(self) -> int:
        self._popen.kill()
        for pipe in (self._input, self._output):
            with contextlib.suppress(OSError):
                pipe.close()
        return self._popen.wait()


class _Pool:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.idle: list[_Process] = []
        self.turns = threading.Semaphore(_MOST_PROCESSES)

    def take(self) -> _Process:
        with contextlib.suppress(IndexError):
            return self.idle.pop()
        return _Process()

    def close(self) -> None:
        while self.idle:
            self.idle.pop().end()


_pool = _Pool()
atexit.register(_pool.close)
if hasattr(os, "register_at_fork"):  # A forked copy of this process must not share our pipes.
    os.register_at_fork(after_in_child=_pool.forget)


def ask(
    stream: IO[bytes], where: str, question: str, *arguments: object, answer_bytes: int = 0
) -> Any:
    """Call the function of `library` named `question` on the HDF5 file in `stream`."""
    size = stream.seek(0, os.SEEK_END)
    memory = 3 * (limits.DECODED_BYTES + answer_bytes)
    request = question, arguments, size, limits.HDF5_SECONDS, memory
    with _pool.turns:
        process = _pool.take()
        while True:
            try:
                outcome, answer = _converse(process, request, stream, where)
                break
            except _LOST:
                stalled = process.end() == _STALLED
                # An earlier file may have corrupted the process, so a new one tries again.
                if stalled or not process.is_used:
                    fate = "makes no progress" if stalled else "crashes"
                    raise Damaged(f"{where} is damaged: the HDF5 library {fate} on it") from None
                process = _Process()
            except BaseException:
                process.end()
                raise
        process.is_used = True
        _pool.idle.append(process)
    if outcome == "answer":
        return answer
    raise failure(where, answer)


def failure(where: str, cause: str) -> Damaged:
    cause = cause.encode("utf-8", "backslashreplace").decode()
    if "truncated file" in cause:
        return Incomplete(f"{where} is cut short: {cause}")
    return Damaged(f"{where} is damaged: {cause}")


def _converse(
    process: _Process, request: tuple[Any, ...], stream: IO[bytes], where: str
) -> tuple[str, Any]:
    process.send(request)
    # An endless loop that keeps reading would keep resetting the watchdog.
    reads: Counter[int] = Counter()
    while (message := process.receive())[0] == "read":
        _, offset, count = message
        reads[offset] += 1
        if reads[offset] > _MOST_REPEATED_READS:
            raise Damaged(f"{where} is damaged: the HDF5 library reads it over and over")
        stream.seek(offset)
        process.send(stream.read(count))
    return message[0], message[1]
