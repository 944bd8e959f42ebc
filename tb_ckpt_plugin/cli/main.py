"""Runs one command. Nothing heavy is imported until the arguments are known to be good."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from tb_ckpt_plugin.cli import terminal
from tb_ckpt_plugin.cli.arguments import parse
from tb_ckpt_plugin.errors import CheckpointError

COULD_NOT = 2
#: As a shell reports a process ended by SIGINT or SIGPIPE.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(words: Sequence[str] | None = None) -> int:
    arguments = parse(words)
    try:
        status: int = import_module(f"tb_ckpt_plugin.cli.{arguments.command}").run(arguments)
    except terminal.Finished:
        return 0
    except CheckpointError as error:
        if arguments.json:
            terminal.write_json({"error": {"code": error.code, "message": str(error)}})
        terminal.warn(f"tb-ckpt: {error}")
        return COULD_NOT
    return status


def run() -> None:
    # Scans have their own threads, and starting OpenBLAS's slows every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and long lists of variables make many objects and no garbage.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = main()
        print(end="", flush=True)
    except KeyboardInterrupt:
        # A shell stops a loop only if its command died by the signal.
        if os.name == "posix":
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        status = _INTERRUPTED
    except BrokenPipeError:
        status = _PIPE_CLOSED
    except OSError as error:  # Our own reads raise CheckpointError, so this is the output.
        terminal.warn(f"tb-ckpt: cannot write: {error.strerror}")
        status = COULD_NOT
    # An orderly exit would wait for reads under way, and try a failed output again, aloud.
    os._exit(status)
