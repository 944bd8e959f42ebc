"""Lets threads that want the same thing take turns, so that only the first has to read it."""

import functools
import threading
import weakref
from collections.abc import Hashable
from typing import TYPE_CHECKING

_guard = threading.Lock()
_in_use: weakref.WeakValueDictionary[Hashable, threading.Lock] = weakref.WeakValueDictionary()


def lock_for(key: Hashable) -> threading.Lock:
    """The one lock of `key`. It is forgotten when no thread holds it or waits for it."""
    with _guard:
        return _in_use.setdefault(key, threading.Lock())


if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """For a value that is read from files. Before Python 3.12, all instances share one lock,
        so threads that read different checkpoints would wait for each other."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))
