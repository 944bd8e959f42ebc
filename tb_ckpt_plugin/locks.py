"""Lets threads that want the same thing take turns, so that only the first has to read it."""

import threading
import weakref
from collections.abc import Hashable

_guard = threading.Lock()
_in_use: weakref.WeakValueDictionary[Hashable, threading.Lock] = weakref.WeakValueDictionary()


def lock_for(key: Hashable) -> threading.Lock:
    """The one lock of `key`. It is forgotten when no thread holds it or waits for it."""
    with _guard:
        return _in_use.setdefault(key, threading.Lock())
