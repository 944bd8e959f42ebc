"""Keeps Python's garbage collector out of work that makes many objects and no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

#: It still runs after this many new objects, so other threads' garbage cannot pile up.
_OBJECTS = 1_000_000


@contextmanager
def collector_paused() -> Iterator[None]:
    """It would walk those objects again and again. This affects every thread."""
    usual, *older = gc.get_threshold()
    if not 0 < usual < _OBJECTS:  # Zero means that it is switched off.
        yield
        return
    gc.set_threshold(_OBJECTS, *older)
    try:
        yield
    finally:
        gc.set_threshold(usual, *older)
