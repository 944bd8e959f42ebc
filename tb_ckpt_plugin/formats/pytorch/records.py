"""Inert stand-ins for a pickle's classes, objects and storages."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Global:
    """A class or function, by name."""

    module: str
    name: str

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"


@dataclass(eq=False, repr=False, slots=True)
class Instance:
    """A recorded call to `maker`, with the state and items that the pickle then set."""

    maker: object
    args: tuple[Any, ...]
    state: Any = None
    items: dict[Any, Any] = field(default_factory=dict)
    elements: list[Any] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.maker.name if isinstance(self.maker, Global) else "object"

    @property
    def module(self) -> str:
        return self.maker.module if isinstance(self.maker, Global) else ""

    @property
    def attributes(self) -> dict[Any, Any]:
        # A class with __slots__ has a pair: its dict, and its slots.
        parts = self.state if isinstance(self.state, tuple) else (self.state,)
        dicts = [part for part in map(as_dict, parts[:2]) if part]
        return dicts[0] | dicts[1] if len(dicts) == 2 else dicts[0] if dicts else {}

    def __str__(self) -> str:
        return f"<{self.kind}>"


@dataclass(eq=False, repr=False, slots=True)
class Persistent:
    """A reference to something outside the pickle."""

    record: Any

    def __str__(self) -> str:
        return "<storage>"


def as_dict(value: object) -> dict[Any, Any]:
    """The items of a dict or of one of its subclasses; none for anything else."""
    if isinstance(value, Instance):
        return value.items
    return value if isinstance(value, dict) else {}
